{{- if .Values.bucket.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-bucket-namespace
  labels: {{- include "platformd.labels" . | nindent 4 }}
  annotations: {{- include "platformd.keep" . | nindent 4 }}
spec:
  failurePolicy: Fail
  # Only creation is checked, so that a bucket can still be deleted after its namespace loses the label.
  matchConstraints:
    {{- include "platformd.matchDefaults" . | nindent 4 }}
    resourceRules:
      - apiGroups: [storage.deckhouse.io]
        apiVersions: ["*"]
        resources: [systembuckets]
        operations: [CREATE]
        scope: "*"
  validations:
    - expression: >-
        has(namespaceObject.metadata.labels) && 'heritage' in namespaceObject.metadata.labels &&
        namespaceObject.metadata.labels['heritage'] == 'deckhouse'
      messageExpression: >-
        'a SystemBucket needs a namespace labelled heritage=deckhouse; to allow it here, run: kubectl label namespace ' +
        request.namespace + ' heritage=deckhouse'
      message: a SystemBucket needs a namespace labelled heritage=deckhouse
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: platformd-bucket-namespace
  labels: {{- include "platformd.labels" . | nindent 4 }}
  annotations: {{- include "platformd.keep" . | nindent 4 }}
spec:
  policyName: platformd-bucket-namespace
  validationActions: [Deny]
---
{{- $readsRootSecret := printf "authorizer.group('').resource('secrets').namespace('%s').name('system-s3-root').check('get').allowed()" .Release.Namespace }}
# Keys are minted for status.bucketID, so whoever sets it can reach any bucket. status.quotaBytes and status.refusedSize
# say how far a quota may go back. They are reserved for those who can read the root secret, and so could do all that anyway.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-bucket-id
  labels: {{- include "platformd.labels" . | nindent 4 }}
  annotations: {{- include "platformd.keep" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "platformd.matchDefaults" . | nindent 4 }}
    resourceRules:
      - apiGroups: [storage.deckhouse.io]
        apiVersions: ["*"]
        resources: [systembuckets/status]
        operations: [UPDATE]
        scope: "*"
  validations:
    - expression: >-
        object.?status.?bucketID.orValue('') == oldObject.?status.?bucketID.orValue('') ||
        {{ $readsRootSecret }}
      message: status.bucketID is set by platformd
      reason: Forbidden
    - expression: >-
        object.?status.?quotaBytes.orValue(0) == oldObject.?status.?quotaBytes.orValue(0) &&
        object.?status.?refusedSize.orValue('') == oldObject.?status.?refusedSize.orValue('') ||
        {{ $readsRootSecret }}
      message: status.quotaBytes and status.refusedSize are set by platformd; to change the quota, raise spec.size
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: platformd-bucket-id
  labels: {{- include "platformd.labels" . | nindent 4 }}
  annotations: {{- include "platformd.keep" . | nindent 4 }}
spec:
  policyName: platformd-bucket-id
  validationActions: [Deny]
---
# The Module's status is the store's record. It decides which claims are made and released, how many replicas there are,
# and which bucket `platformd bucket purge` deletes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-bucket-module
  labels: {{- include "platformd.labels" . | nindent 4 }}
  annotations: {{- include "platformd.keep" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "platformd.matchDefaults" . | nindent 4 }}
    resourceRules:
      - apiGroups: [platformd.dev]
        apiVersions: ["*"]
        resources: [modules/status]
        operations: [UPDATE]
        scope: "*"
  validations:
    - expression: >-
        {{ $readsRootSecret }}
      message: the status of a Module is set by platformd; to change the store, use its chart values or `platformd bucket store`
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: platformd-bucket-module
  labels: {{- include "platformd.labels" . | nindent 4 }}
  annotations: {{- include "platformd.keep" . | nindent 4 }}
spec:
  policyName: platformd-bucket-module
  validationActions: [Deny]
{{- end }}
