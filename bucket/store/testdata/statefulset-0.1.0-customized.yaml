metadata:
  labels:
    app.kubernetes.io/managed-by: platformd
    app.kubernetes.io/name: system-s3
    platformd.dev/member: system-s3-4
    platformd.dev/slot: "1"
  name: system-s3-4
spec:
  podManagementPolicy: Parallel
  replicas: 1
  revisionHistoryLimit: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: system-s3
      platformd.dev/member: system-s3-4
  serviceName: system-s3
  template:
    metadata:
      annotations:
        platformd.dev/config: bc25f5eda666392b
        platformd.dev/replication-factor: "3"
        platformd.dev/root: fingerprint
      labels:
        app.kubernetes.io/managed-by: platformd
        app.kubernetes.io/name: system-s3
        platformd.dev/member: system-s3-4
        platformd.dev/serving: "true"
        platformd.dev/slot: "1"
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: pool
                operator: Exists
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchExpressions:
                - key: platformd.dev/slot
                  operator: NotIn
                  values:
                  - "1"
                matchLabels:
                  app.kubernetes.io/name: system-s3
              topologyKey: zone
            weight: 100
      automountServiceAccountToken: false
      containers:
      - args:
        - --address=$(POD_IP)
        - --garage=/garage
        - --data=/data
        - --scratch=/scratch
        - --tls=/tls
        - --root=/root-secret/root
        - --replication-factor=3
        - --floor=536870912
        - --shutdown-delay=9s
        command:
        - /tools/platformd
        - replica
        env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        image: garage:2
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 10
          timeoutSeconds: 3
        name: garage
        ports:
        - containerPort: 3900
          name: s3
        - containerPort: 3901
          name: rpc
        - containerPort: 3902
          name: http
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: http
          periodSeconds: 1
          timeoutSeconds: 3
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 500m
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /tools
          name: tools
          readOnly: true
        - mountPath: /data
          name: data
        - mountPath: /scratch
          name: scratch
        - mountPath: /tls
          name: tls
          readOnly: true
        - mountPath: /root-secret
          name: root
          readOnly: true
      enableServiceLinks: false
      imagePullSecrets:
      - name: pull
      initContainers:
      - args:
        - replica
        - install
        - /tools/platformd
        image: platformd:0.1.0
        name: install
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 500m
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tools
          name: tools
      nodeSelector:
        disk: ssd
      priorityClassName: high
      securityContext:
        fsGroup: 1000
        runAsUser: 1000
      terminationGracePeriodSeconds: 39
      tolerations:
      - key: storage
        operator: Exists
      volumes:
      - emptyDir: {}
        name: tools
      - name: data
        persistentVolumeClaim:
          claimName: system-s3-4
      - emptyDir: {}
        name: scratch
      - name: tls
        secret:
          defaultMode: 288
          secretName: system-s3-tls
      - name: root
        secret:
          defaultMode: 288
          secretName: system-s3-root
  updateStrategy:
    type: OnDelete
status:
  availableReplicas: 0
  replicas: 0
