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
        platformd.dev/config: aa2404754b27a19f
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
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchExpressions:
              - key: platformd.dev/slot
                operator: NotIn
                values:
                - "1"
              matchLabels:
                app.kubernetes.io/name: system-s3
            topologyKey: kubernetes.io/hostname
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
        - --floor=1073741824
        - --shutdown-delay=5s
        command:
        - /tools/platformd
        - replica
        env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        image: dxflrs/garage:v2.2.0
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
        resources: {}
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
      initContainers:
      - args:
        - replica
        - install
        - /tools/platformd
        image: platformd:dev
        name: install
        resources: {}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tools
          name: tools
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 35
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
