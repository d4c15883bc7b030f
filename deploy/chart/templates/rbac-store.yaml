{{- if .Values.bucket.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-store
  labels: {{- include "platformd.labels" . | nindent 4 }}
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
{{ include "platformd.binding" (list . "platformd-store") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: platformd-store
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "platformd.labels" . | nindent 4 }}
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
{{ include "platformd.binding" (list . "platformd-store" .Release.Namespace) }}
{{- end }}
