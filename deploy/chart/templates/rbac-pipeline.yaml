{{- define "platformd.pipeline.impersonate" -}}
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [impersonate]
{{- end }}

{{- if .Values.pipeline.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-pipeline
  labels: {{- include "platformd.labels" . | nindent 4 }}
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
  {{- if not .Values.pipeline.namespaces }}
  {{- include "platformd.pipeline.impersonate" . | nindent 2 }}
  {{- end }}
---
{{ include "platformd.binding" (list . "platformd-pipeline") }}
{{- range .Values.pipeline.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: platformd-pipeline
  namespace: {{ . | quote }}
  labels: {{- include "platformd.labels" $ | nindent 4 }}
rules: {{- include "platformd.pipeline.impersonate" $ | nindent 2 }}
---
{{ include "platformd.binding" (list $ "platformd-pipeline" .) }}
{{- end }}
---
# What a Go program needs to drive its own Runs. Bind it with a RoleBinding in their namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-pipeline-program
  labels: {{- include "platformd.labels" . | nindent 4 }}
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
{{- end }}
