{{- if .Values.bucket.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-bucket
  labels: {{- include "platformd.labels" . | nindent 4 }}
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
{{ include "platformd.binding" (list . "platformd-bucket") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: platformd-bucket
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "platformd.labels" . | nindent 4 }}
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
{{ include "platformd.binding" (list . "platformd-bucket" .Release.Namespace) }}
{{- end }}
