{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor.enabled }}
{{- $services := dict "platformd" 8080 }}
{{- if .Values.bucket.enabled }}{{ $_ := set $services "system-s3" 3902 }}{{ end }}
{{- range $name, $port := $services }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "platformd.labels" $ | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: {{ $name }}}
  ports: [{name: http, port: {{ $port }}}]
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: platformd
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "platformd.labels" . | fromYaml) $monitoring.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "platformd.labels" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: http
      interval: {{ $monitoring.serviceMonitor.interval }}
      # The label namespace is that of the bucket or policy, not of the daemon.
      honorLabels: true
{{- end }}
{{- if $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: platformd
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "platformd.labels" . | fromYaml) $monitoring.alerts.labels | toYaml | nindent 4 }}
{{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- if not (or .Values.bucket.enabled .Values.autoexpand.enabled .Values.pipeline.enabled) }}
  {{- /* STS by itself takes no Lease, so no replica ever leads. */}}
  {{- range $group := $alerts.groups }}
    {{- $rules := list }}
    {{- range $group.rules }}{{ if ne .alert "PlatformdNoLeader" }}{{ $rules = append $rules . }}{{ end }}{{ end }}
    {{- $_ := set $group "rules" $rules }}
  {{- end }}
{{- end }}
spec: {{- toYaml $alerts | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: platformd-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "platformd.labels" . | fromYaml) $monitoring.dashboard.labels | toYaml | nindent 4 }}
data:
  platformd.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
