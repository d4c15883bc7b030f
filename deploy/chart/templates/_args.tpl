{{/* The daemon's arguments, as a YAML list. A flag whose value is empty keeps its default. */}}
{{- define "platformd.args" -}}
{{- $parts := list -}}
{{- range list "bucket" "sts" "autoexpand" "pipeline" -}}
  {{- if (get $.Values .).enabled }}{{ $parts = append $parts . }}{{ end -}}
{{- end -}}
{{- if not $parts -}}
  {{- fail "every part is off: set one of bucket.enabled, sts.enabled, autoexpand.enabled and pipeline.enabled" -}}
{{- end -}}

{{- $flags := dict "namespace" .Release.Namespace "log-format" .Values.log.format "log-level" .Values.log.level -}}

{{- if or .Values.bucket.enabled .Values.sts.enabled -}}
  {{- $_ := set $flags "sts-endpoint" .Values.sts.endpoint -}}
{{- end -}}
{{- if .Values.sts.enabled -}}
  {{- $_ := set $flags "max-live-keys" (int .Values.sts.maxLiveKeys) -}}
  {{- $_ := set $flags "max-live-keys-ceiling" (int .Values.sts.maxLiveKeysCeiling) -}}
  {{- if not (include "platformd.autoRevoke" .) }}{{ $_ := set $flags "auto-revoke" "false" }}{{ end -}}
{{- end -}}

{{- if .Values.bucket.enabled }}{{ with .Values.store -}}
  {{- $pod := deepCopy .pod -}}
  {{- with $.Values.imagePullSecrets }}{{ $pod = merge $pod (dict "imagePullSecrets" .) }}{{ end -}}
  {{- $flags = merge $flags (dict
    "s3-endpoint" .endpoint
    "store-assigned-user" .assignedUser
    "store-class" .class
    "store-floor" .floor
    "store-helper-image" (.helperImage | default (include "platformd.image" $))
    "store-image" .image
    "store-max-size" .maxSize
    "store-pod" (ternary "" (toJson $pod) (empty $pod))
    "store-replace-after" (ternary "" (toString .replaceAfter) (kindIs "invalid" .replaceAfter))
    "store-replicas" (int .replicas)
    "store-reserve" .reserve
    "store-resize-wait" .resizeWait
    "store-rpc-timeout" .rpcTimeout
    "store-scrub-interval" .scrubInterval
    "store-shrink-timeout" .shrinkTimeout
    "store-snapshot-interval" .snapshotInterval
    "store-spread" .spread
    "store-step" .step
  ) -}}
{{- end }}{{ end -}}

{{- with .Values.autoexpand }}{{ if .enabled -}}
  {{- if and (eq .usageSource "prometheus") (not .prometheus.url) -}}
    {{- fail "autoexpand.usageSource is prometheus: set autoexpand.prometheus.url" -}}
  {{- end -}}
  {{- $flags = merge $flags (dict
    "kubelet-insecure-tls" .kubeletInsecureTLS
    "prometheus-selector" .prometheus.selector
    "prometheus-url" .prometheus.url
    "usage-interval" .usageInterval
    "usage-source" .usageSource
  ) -}}
{{- end }}{{ end -}}

{{- if .Values.pipeline.enabled -}}
  {{- $_ := set $flags "pipeline-namespaces" (join "," .Values.pipeline.namespaces) -}}
{{- end -}}

{{- $args := prepend $parts "run" -}}
{{- range $name, $value := $flags -}}
  {{- if $value }}{{ $args = append $args (printf "--%s=%v" $name $value) }}{{ end -}}
{{- end -}}
{{- concat $args .Values.extraArgs | toYaml -}}
{{- end }}
