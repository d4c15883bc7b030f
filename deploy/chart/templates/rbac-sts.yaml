{{- if .Values.sts.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-sts
  labels: {{- include "platformd.labels" . | nindent 4 }}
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
  {{- if include "platformd.autoRevoke" . }}
  # To notice that an account is deleted, or that a grant may be gone.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [list, watch]
  {{- end }}
---
{{ include "platformd.binding" (list . "platformd-sts") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: platformd-sts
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
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
---
{{ include "platformd.binding" (list . "platformd-sts" .Release.Namespace) }}
{{- end }}
