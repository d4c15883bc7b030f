{{- /* `helm upgrade --reuse-values` from an older chart leaves the value out, which range takes for empty. */}}
{{- range $key, $backup := .Values.backups }}
{{- if not (and $.Values.bucket.enabled $.Values.sts.enabled) }}{{ fail "backups need bucket.enabled and sts.enabled" }}{{ end }}
{{- if not (or .endpoint .region) }}{{ fail (printf "set backups.%s.endpoint, or for AWS backups.%[1]s.region" $key) }}{{ end }}
{{- $name := printf "platformd-backup-%s" $key }}
{{- $namespace := first (splitList "/" .bucket) }}
{{- $bucket := last (splitList "/" .bucket) }}
{{- $labels := dict "app.kubernetes.io/name" "platformd-backup" "platformd.dev/backup" $key }}
{{- $connection := ternary (printf "%s-s3-connection" $bucket) (printf "%s.%s-s3-copy" $namespace $bucket) (eq $namespace $.Release.Namespace) }}
---
# The account may read one bucket, and nothing in Kubernetes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
rules:
  - apiGroups: [storage.deckhouse.io]
    resources: [systembuckets/read]
    resourceNames: [{{ $bucket | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
  annotations:
    platformd.dev/backup-of: {{ .bucket | quote }}
    platformd.dev/late-after: {{ .lateAfter | default "36h" | quote }}
spec:
  schedule: {{ .schedule | default "0 3 * * *" | quote }}
  {{- with .timeZone }}
  timeZone: {{ . | quote }}
  {{- end }}
  suspend: {{ .suspend | default false }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels: {{- toYaml $labels | nindent 12 }}
        spec:
          restartPolicy: Never
          serviceAccountName: {{ $name }}
          enableServiceLinks: false
          securityContext: {{- toYaml $.Values.podSecurityContext | nindent 12 }}
          containers:
            - name: backup
              image: {{ include "platformd.image" $ | quote }}
              imagePullPolicy: {{ $.Values.image.pullPolicy }}
              {{- $args := list "bucket" "backup" $bucket (print "--namespace=" $namespace) (print "--to=" .to) }}
              {{- with .endpoint }}{{ $args = append $args (print "--endpoint=" .) }}{{ end }}
              {{- with .region }}{{ $args = append $args (print "--region=" .) }}{{ end }}
              args: {{- concat $args (.extraArgs | default list) | toYaml | nindent 16 }}
              envFrom: [{configMapRef: {name: {{ $connection | quote }}}}]
              env:
                - {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /var/run/s3/token}
                - {name: AWS_CA_BUNDLE, value: /var/run/s3/ca.crt}
                {{- range $variable, $optional := dict "BACKUP_ACCESS_KEY_ID" false "BACKUP_SECRET_ACCESS_KEY" false "BACKUP_SESSION_TOKEN" true "BACKUP_CA_CERT" true }}
                - name: {{ $variable }}
                  valueFrom: {secretKeyRef: {name: {{ $backup.secretName | quote }}, key: {{ $variable }}, optional: {{ $optional }}}}
                {{- end }}
                {{- with .extraEnv }}
                {{- toYaml . | nindent 16 }}
                {{- end }}
              volumeMounts: [{name: s3, mountPath: /var/run/s3, readOnly: true}]
              terminationMessagePolicy: FallbackToLogsOnError
              resources: {{- .resources | default (dict "requests" (dict "cpu" "100m" "memory" "256Mi")) | toYaml | nindent 16 }}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
          volumes:
            - name: s3
              projected:
                sources:
                  - serviceAccountToken: {path: token, audience: system-s3-sts}
                  - configMap: {name: {{ $connection | quote }}, items: [{key: S3_CA_CERT, path: ca.crt}]}
          {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
          {{- with get $.Values $field }}
          {{- dict $field . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
{{- end }}

{{- /* Backups of one bucket share the copy of its connection. */}}
{{- $accounts := dict }}
{{- range $key, $backup := .Values.backups }}
{{- if not (hasPrefix (print $.Release.Namespace "/") .bucket) }}
{{- $_ := set $accounts .bucket (append (get $accounts .bucket | default list) (print "platformd-backup-" $key)) }}
{{- end }}
{{- end }}
{{- range $bucket, $names := $accounts }}
---
# The daemon fills this.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-s3-copy" (replace "/" "." $bucket) | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: platformd-backup
    platformd.dev/connection-copy: v1
  annotations:
    platformd.dev/service-accounts: {{ join "," $names | quote }}
{{- end }}

{{- if and .Values.backups .Values.networkPolicy.enabled }}
{{- range $server, $port := dict "platformd" 8443 "system-s3" 3900 }}
---
# Backups reach STS and S3 whatever networkPolicy.consumersFrom says.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $server }}-from-backups
  namespace: {{ $.Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: platformd-backup}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: {{ $server }}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ $port }}}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: platformd-backup}
{{- end }}
{{- end }}
