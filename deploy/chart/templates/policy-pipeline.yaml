{{- define "platformd.pipeline.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ index . 1 }}
  labels: {{- include "platformd.labels" (first .) | nindent 4 }}
  annotations: {{- include "platformd.keep" (first .) | nindent 4 }}
spec:
  policyName: {{ index . 1 }}
  validationActions: [Deny]
{{- end }}

{{- if .Values.pipeline.enabled }}
{{- $daemon := printf "system:serviceaccount:%s:platformd" .Release.Namespace | squote }}
# The daemon acts as the account that a Run or Record names, so its author must be able to do the same.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-pipeline-author
  labels: {{- include "platformd.labels" . | nindent 4 }}
  annotations: {{- include "platformd.keep" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "platformd.matchDefaults" . | nindent 4 }}
    resourceRules:
      - apiGroups: [platformd.dev]
        apiVersions: ["*"]
        resources: [runs, runs/status, records, records/status]
        operations: [CREATE, UPDATE]
        scope: "*"
  matchConditions:
    # The garbage collector edits metadata. The generation moves with every change of the spec.
    - name: more-than-metadata
      expression: >-
        request.operation == 'CREATE' || request.?subResource.orValue('') == 'status' ||
        object.metadata.generation != oldObject.metadata.generation
  variables:
    - name: account
      expression: "'system:serviceaccount:' + request.namespace + ':' + object.spec.serviceAccountName"
  validations:
    - expression: variables.account != {{ $daemon }}
      message: a Run cannot act as platformd's own ServiceAccount; name another in spec.serviceAccountName
      reason: Forbidden
    # The daemon passes by name: it must finish a teardown after a namespace has taken its RoleBinding along.
    - expression: >-
        request.userInfo.username in [variables.account, {{ $daemon }}] ||
        authorizer.group('').resource('serviceaccounts').namespace(request.namespace)
        .name(object.spec.serviceAccountName).check('impersonate').allowed()
      messageExpression: >-
        request.userInfo.username + ' must be the ServiceAccount ' + request.namespace + '/' +
        object.spec.serviceAccountName + ' or have the right to impersonate it'
      message: the author must be the ServiceAccount or have the right to impersonate it
      reason: Forbidden
---
{{ include "platformd.pipeline.policyBinding" (list . "platformd-pipeline-author") }}
---
# The garbage collector deletes an object whose owners are absent, and the daemon then tears its resources down. Anyone
# who may patch can write metadata, so owners are set at creation only. Removing one passes: the collector does that.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-pipeline-owners
  labels: {{- include "platformd.labels" . | nindent 4 }}
  annotations: {{- include "platformd.keep" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "platformd.matchDefaults" . | nindent 4 }}
    resourceRules:
      - apiGroups: [platformd.dev]
        apiVersions: ["*"]
        resources: [runs, records]
        operations: [UPDATE]
        scope: "*"
  validations:
    - expression: >-
        dyn(object.metadata).?ownerReferences.orValue([]).all(owner,
          dyn(oldObject.metadata).?ownerReferences.orValue([]).exists(old,
            old.uid == owner.uid && old.name == owner.name && old.kind == owner.kind && old.apiVersion == owner.apiVersion))
      message: >-
        an owner cannot be added to a Run or Record that exists, since its absence would delete the resources;
        set metadata.ownerReferences when the Run is created
      reason: Forbidden
---
{{ include "platformd.pipeline.policyBinding" (list . "platformd-pipeline-owners") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-pipeline-secrets
  labels: {{- include "platformd.labels" . | nindent 4 }}
  annotations: {{- include "platformd.keep" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "platformd.matchDefaults" . | nindent 4 }}
    resourceRules:
      - apiGroups: [platformd.dev]
        apiVersions: ["*"]
        resources: [runs, records]
        operations: [CREATE, UPDATE]
        scope: "*"
  matchConditions:
    - name: more-than-metadata
      expression: request.operation == 'CREATE' || object.metadata.generation != oldObject.metadata.generation
  variables:
    - name: spec
      expression: dyn(object.spec)
    - name: manifests
      expression: >-
        has(variables.spec.resources) ? variables.spec.resources.map(r, r.manifest) :
        has(variables.spec.manifest) ? [variables.spec.manifest] : []
  validations:
    - expression: >-
        variables.manifests.all(m,
          !has(m.kind) || m.kind != 'Secret' || (has(m.apiVersion) && m.apiVersion != 'v1') ||
          ['data', 'stringData'].all(field, !(field in m) || m[field] == null || (type(m[field]) == map &&
            m[field].all(key, type(m[field][key]) == string &&
              m[field][key].matches(r'^$|(^|[^$])[$][{]\s*(secrets|resources)[.\[]')))))
      message: >-
        a Secret's values cannot be written into a Run or Record; put them in a Secret of their own and refer to them
        as ${secrets.NAME.KEY}
      reason: Forbidden
---
{{ include "platformd.pipeline.policyBinding" (list . "platformd-pipeline-secrets") }}
---
# RBAC cannot grant a right by prefix, and the Leases of nodes and of other controllers are none of the daemon's business.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-pipeline-leases
  labels: {{- include "platformd.labels" . | nindent 4 }}
  annotations: {{- include "platformd.keep" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "platformd.matchDefaults" . | nindent 4 }}
    resourceRules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: ["*"]
        resources: [leases]
        operations: [CREATE, UPDATE, DELETE]
        scope: "*"
  matchConditions:
    - name: the-daemon-away-from-home
      expression: request.userInfo.username == {{ $daemon }} && request.namespace != {{ .Release.Namespace | squote }}
  validations:
    - expression: "(object == null ? oldObject : object).metadata.name.startsWith('platformd-run-')"
      message: platformd writes only the Leases of Runs
      reason: Forbidden
---
{{ include "platformd.pipeline.policyBinding" (list . "platformd-pipeline-leases") }}
---
# Taking a program's Lease stops the program, and the daemon then tears its Run down. Every controller that elects a
# leader may write Leases, so these few need the right that ends a Run anyway.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-pipeline-run-leases
  labels: {{- include "platformd.labels" . | nindent 4 }}
  annotations: {{- include "platformd.keep" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "platformd.matchDefaults" . | nindent 4 }}
    resourceRules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: ["*"]
        resources: [leases]
        operations: [CREATE, UPDATE, DELETE]
        scope: "*"
  matchConditions:
    - name: the-lease-of-a-run
      expression: "(object == null ? oldObject : object).metadata.name.startsWith('platformd-run-')"
  variables:
    - name: run
      expression: "(object == null ? oldObject : object).metadata.name.substring(size('platformd-run-'))"
  validations:
    - expression: >-
        authorizer.group('platformd.dev').resource('runs').namespace(request.namespace)
        .name(variables.run).check('delete').allowed()
      message: >-
        a Lease named platformd-run-NAME belongs to the Run NAME, and writing it needs the right to delete that Run;
        bind the ClusterRole platformd-pipeline-program, or use another name
      reason: Forbidden
---
{{ include "platformd.pipeline.policyBinding" (list . "platformd-pipeline-run-leases") }}
{{- end }}
