# Generated from deploy/chart. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-autoexpand
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [wavek8s.com]
    resources: [wavepvcautoexpansions]
    verbs: [list, watch]
  - apiGroups: [wavek8s.com]
    resources: [wavepvcautoexpansions/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platformd-autoexpand
  labels:
    app.kubernetes.io/name: platformd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: platformd-autoexpand
subjects:
  - kind: ServiceAccount
    name: platformd
    namespace: "platformd-system"

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-bucket
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [storage.deckhouse.io]
    resources: [systembuckets]
    verbs: [get, list, watch, patch]
  - apiGroups: [storage.deckhouse.io]
    resources: [systembuckets/status, systembuckets/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [systembuckets.storage.deckhouse.io]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platformd-bucket
  labels:
    app.kubernetes.io/name: platformd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: platformd-bucket
subjects:
  - kind: ServiceAccount
    name: platformd
    namespace: "platformd-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: platformd-bucket
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [system-s3-root, system-s3-ca]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [system-s3-ca]
    verbs: [update]
  # To report when each scheduled backup last succeeded.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: platformd-bucket
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: platformd-bucket
subjects:
  - kind: ServiceAccount
    name: platformd
    namespace: "platformd-system"

---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: platformd
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platformd
  labels:
    app.kubernetes.io/name: platformd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: platformd
subjects:
  - kind: ServiceAccount
    name: platformd
    namespace: "platformd-system"

---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: platformd
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [platformd]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: platformd
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: platformd
subjects:
  - kind: ServiceAccount
    name: platformd
    namespace: "platformd-system"
---
# A kubelet can use any token that it is shown. So the daemon shows it one of this account, which may only read stats.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: platformd-kubelet-stats
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-kubelet-stats
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [""]
    resources: [nodes/stats]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platformd-kubelet-stats
  labels:
    app.kubernetes.io/name: platformd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: platformd-kubelet-stats
subjects:
  - kind: ServiceAccount
    name: platformd-kubelet-stats
    namespace: "platformd-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: platformd-autoexpand
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [platformd-kubelet-stats]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: platformd-autoexpand
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: platformd-autoexpand
subjects:
  - kind: ServiceAccount
    name: platformd
    namespace: "platformd-system"

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-pipeline
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [platformd-pipeline-author, platformd-pipeline-secrets, platformd-pipeline-run-leases]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [runs.platformd.dev, records.platformd.dev]
    verbs: [get]
  # A namespace that is being deleted takes its RoleBindings first, which must not hold up the teardown in it.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # A Pending claim is ready if its class waits for a consumer, and few of the Runs' accounts may read classes.
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get]
  # These stay cluster-wide when namespaces are listed. A Role goes with its namespace, and the daemon must still be able
  # to release its finalizers there.
  - apiGroups: [platformd.dev]
    resources: [runs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [platformd.dev]
    resources: [records]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [platformd.dev]
    resources: [runs/status, records/status]
    verbs: [patch]
  # The policy platformd-pipeline-leases limits these writes to the Leases of Runs.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
---
# What a Go program needs to drive its own Runs. Bind it with a RoleBinding in their namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-pipeline-program
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [platformd.dev]
    resources: [runs, records]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [platformd.dev]
    resources: [runs/status, records/status]
    verbs: [patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
  # A claim's events show whether it only waits for its first consumer.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list]

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platformd-pipeline
  labels:
    app.kubernetes.io/name: platformd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: platformd-pipeline
subjects:
  - kind: ServiceAccount
    name: platformd
    namespace: "platformd-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-store
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [platformd.dev]
    resources: [modules]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [platformd.dev]
    resources: [modules/status]
    verbs: [update]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platformd-store
  labels:
    app.kubernetes.io/name: platformd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: platformd-store
subjects:
  - kind: ServiceAccount
    name: platformd
    namespace: "platformd-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: platformd-store
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [system-s3-tls]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: platformd-store
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: platformd-store
subjects:
  - kind: ServiceAccount
    name: platformd
    namespace: "platformd-system"

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-sts
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [storage.deckhouse.io]
    resources: [systembuckets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To take back the keys of pods that have ended, when a bucket is at its limit.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # To notice that an account is deleted, or that a grant may be gone.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platformd-sts
  labels:
    app.kubernetes.io/name: platformd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: platformd-sts
subjects:
  - kind: ServiceAccount
    name: platformd
    namespace: "platformd-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: platformd-sts
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [system-s3-root, system-s3-ca]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: platformd-sts
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: platformd-sts
subjects:
  - kind: ServiceAccount
    name: platformd
    namespace: "platformd-system"

---
# For people. Nothing is bound to the roles of this file, and none is part of view, edit or admin unless a value says so.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-runs-view
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [platformd.dev]
    resources: [runs, records]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-runs-edit
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [platformd.dev]
    resources: [runs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [platformd.dev]
    resources: [records]
    verbs: [get, list, watch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-autoexpand-view
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [wavek8s.com]
    resources: [wavepvcautoexpansions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-autoexpand-edit
  labels:
    app.kubernetes.io/name: platformd
rules:
  - apiGroups: [wavek8s.com]
    resources: [wavepvcautoexpansions]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]

---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: platformd
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: platformd

---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: platformd
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: platformd
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: platformd
    spec:
      serviceAccountName: platformd
      # Service links would add PLATFORMD_* variables, which the daemon reads as flags.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: platformd
          image: "localhost/platformd:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - bucket
            - sts
            - autoexpand
            - pipeline
            - --log-format=text
            - --log-level=info
            - --max-live-keys=50
            - --max-live-keys-ceiling=500
            - --namespace=platformd-system
            - --store-floor=1Gi
            - --store-helper-image=localhost/platformd:0.2.0
            - --store-image=dxflrs/garage:v2.2.0
            - --store-max-size=1Ti
            - --store-replace-after=30m
            - --store-replicas=1
            - --store-reserve=2Gi
            - --store-resize-wait=15m
            - --store-rpc-timeout=4s
            - --store-scrub-interval=168h
            - --store-shrink-timeout=10m
            - --store-snapshot-interval=6h
            - --store-spread=required
            - --store-step=5Gi
            - --usage-interval=30s
            - --usage-source=kubelet
          ports:
            - {name: http, containerPort: 8080}
            - {name: sts, containerPort: 8443}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Keeps STS answering until every node has stopped routing to this pod.
          lifecycle:
            preStop:
              sleep: {seconds: 2}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: platformd
---
apiVersion: v1
kind: Service
metadata:
  name: system-s3-sts
  namespace: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
spec:
  selector:
    app.kubernetes.io/name: platformd
  ports:
    - {name: https, port: 443, targetPort: sts}

