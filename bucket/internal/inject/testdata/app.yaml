# The shop, as a person keeps it.

apiVersion: v1
kind:    Service   # untouched, spaces and all
metadata: {name: shop}
spec:
  ports: [{port: 80}]
--- # the workload
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels: &labels
    app: shop

spec:
  # One is enough.
  replicas: 1
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: shop
      containers:
      - name: php
        image: "php:8" # pinned by the team
        ports:
        - containerPort: 9000
        env:
        # Where uploads go.
        - name: UPLOADS
          value: s3://$(S3_BUCKET)/uploads
        - name: AWS_REGION
          value: 'eu-west-1'

      # Runs beside it.
      - name: cron
        image: busybox
        env: [] # none so far
        args:
        - |
          # not a comment

          echo yes
      volumes:
      - name: files
        configMap: {name: files, defaultMode: 0644}
# The end.
