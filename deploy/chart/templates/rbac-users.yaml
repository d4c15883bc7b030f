{{- /* Labels that add a role to Kubernetes's own view, edit or admin. Takes the toggle and the least of those roles. */}}
{{- define "platformd.aggregate" -}}
{{- if index . 0 }}
rbac.authorization.k8s.io/aggregate-to-{{ index . 1 }}: "true"
{{- end }}
{{- end }}

{{- if .Values.pipeline.enabled }}
---
# For people. Nothing is bound to the roles of this file, and none is part of view, edit or admin unless a value says so.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-runs-view
  labels: {{- include "platformd.labels" . | nindent 4 }}
    {{- with include "platformd.aggregate" (list .Values.pipeline.aggregateRoles "view") }}{{ trim . | nindent 4 }}{{ end }}
rules:
  - apiGroups: [platformd.dev]
    resources: [runs, records]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-runs-edit
  labels: {{- include "platformd.labels" . | nindent 4 }}
    {{- with include "platformd.aggregate" (list .Values.pipeline.aggregateRoles "edit") }}{{ trim . | nindent 4 }}{{ end }}
rules:
  - apiGroups: [platformd.dev]
    resources: [runs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [platformd.dev]
    resources: [records]
    verbs: [get, list, watch, delete]
{{- end }}
{{- if .Values.autoexpand.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-autoexpand-view
  labels: {{- include "platformd.labels" . | nindent 4 }}
    {{- with include "platformd.aggregate" (list .Values.autoexpand.aggregateRoles "view") }}{{ trim . | nindent 4 }}{{ end }}
rules:
  - apiGroups: [wavek8s.com]
    resources: [wavepvcautoexpansions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platformd-autoexpand-edit
  labels: {{- include "platformd.labels" . | nindent 4 }}
    {{- with include "platformd.aggregate" (list .Values.autoexpand.aggregateRoles "edit") }}{{ trim . | nindent 4 }}{{ end }}
rules:
  - apiGroups: [wavek8s.com]
    resources: [wavepvcautoexpansions]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
