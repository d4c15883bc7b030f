{{- if and .Values.autoexpand.enabled (eq .Values.autoexpand.usageSource "kubelet") }}
# A kubelet can use any token that it is shown. So the daemon shows it one of this account, which may only read stats.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: platformd-kubelet-stats
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "platformd.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-kubelet-stats
  labels: {{- include "platformd.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes/stats]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platformd-kubelet-stats
  labels: {{- include "platformd.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: platformd-kubelet-stats
subjects:
  - kind: ServiceAccount
    name: platformd-kubelet-stats
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: platformd-autoexpand
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "platformd.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [platformd-kubelet-stats]
    verbs: [create]
---
{{ include "platformd.binding" (list . "platformd-autoexpand" .Release.Namespace) }}
{{- end }}
