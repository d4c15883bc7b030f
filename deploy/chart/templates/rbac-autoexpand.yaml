{{- if .Values.autoexpand.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-autoexpand
  labels: {{- include "platformd.labels" . | nindent 4 }}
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
  {{- if ne .Values.autoexpand.usageSource "prometheus" }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  {{- end }}
  {{- if eq .Values.autoexpand.usageSource "proxy" }}
  - apiGroups: [""]
    resources: [nodes/proxy]
    verbs: [get]
  {{- end }}
---
{{ include "platformd.binding" (list . "platformd-autoexpand") }}
{{- end }}
