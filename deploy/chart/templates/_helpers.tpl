{{- define "platformd.labels" -}}
app.kubernetes.io/name: platformd
{{- end }}

{{/* Annotations that stop Helm, Flux and Argo CD from deleting an object. */}}
{{- define "platformd.keep" -}}
helm.sh/resource-policy: keep
kustomize.toolkit.fluxcd.io/prune: disabled
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}

{{- define "platformd.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/*
Binds a role to the daemon's ServiceAccount. Takes (list $ NAME) for a ClusterRole,
and (list $ NAME NAMESPACE) for a Role.
*/}}
{{- define "platformd.binding" -}}
{{- $kind := ternary "Role" "ClusterRole" (eq (len .) 3) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ index . 1 }}
  {{- if eq $kind "Role" }}
  namespace: {{ index . 2 | quote }}
  {{- end }}
  labels: {{- include "platformd.labels" (first .) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ index . 1 }}
subjects:
  - kind: ServiceAccount
    name: platformd
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/*
The server's defaults for a policy's matchConstraints. That field is applied as a whole, so leaving them out
would make a second tool, such as kubectl after Helm, conflict with the first.
*/}}
{{- define "platformd.matchDefaults" -}}
matchPolicy: Equivalent
namespaceSelector: {}
objectSelector: {}
{{- end }}

{{/* Not empty unless sts.autoRevoke is false. `helm upgrade --reuse-values` from an older chart leaves the value out. */}}
{{- define "platformd.autoRevoke" -}}
{{- if ne (toString .Values.sts.autoRevoke) "false" }}true{{ end -}}
{{- end }}
