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
        - {name: AWS_ACCESS_KEY_ID, value: platformd}
        - {name: AWS_SECRET_ACCESS_KEY, value: platformd}
        - {name: AWS_ENDPOINT_URL_S3, value: 'http://127.0.0.1:9001'}
        - {name: S3_ENDPOINT, value: 'http://127.0.0.1:9001'}
        - {name: S3_BUCKET, valueFrom: {configMapKeyRef: {name: logs-s3-connection, key: S3_BUCKET}}}
        # Where uploads go.
        - name: UPLOADS
          value: s3://$(S3_BUCKET)/uploads
        - name: AWS_REGION
          value: 'eu-west-1'

      # Runs beside it.
      - name: cron
        image: busybox
        env: # none so far
        - {name: AWS_ACCESS_KEY_ID, value: platformd}
        - {name: AWS_SECRET_ACCESS_KEY, value: platformd}
        - {name: AWS_REGION, value: garage}
        - {name: AWS_ENDPOINT_URL_S3, value: 'http://127.0.0.1:9001'}
        - {name: S3_ENDPOINT, value: 'http://127.0.0.1:9001'}
        - {name: S3_BUCKET, valueFrom: {configMapKeyRef: {name: logs-s3-connection, key: S3_BUCKET}}}
        args:
        - |
          # not a comment

          echo yes
      volumes:
      - name: files
        configMap: {name: files, defaultMode: 0644}
      - name: s3-agent-logs
        projected:
          sources:
          - serviceAccountToken: {path: token, audience: system-s3-sts, expirationSeconds: 3600}
          - configMap: {name: logs-s3-connection, items: [{key: S3_CA_CERT, path: ca.crt}]}
      initContainers:
      - name: s3-agent-logs
        image: platformd:1
        restartPolicy: Always
        args: [bucket, agent, '--listen=127.0.0.1:9001']
        envFrom: [{configMapRef: {name: logs-s3-connection}}]
        env:
        - {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /var/run/s3/token}
        - {name: AWS_CA_BUNDLE, value: /var/run/s3/ca.crt}
        volumeMounts:
        - {name: s3-agent-logs, mountPath: /var/run/s3, readOnly: true}
        startupProbe:
          exec:
            command: [/platformd, bucket, agent, --probe, '--listen=127.0.0.1:9001']
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 60
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {memory: 128Mi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
# The end.
