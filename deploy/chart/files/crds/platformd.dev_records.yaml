---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: records.platformd.dev
spec:
  group: platformd.dev
  names:
    categories:
    - platformd
    kind: Record
    listKind: RecordList
    plural: records
    singular: record
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.run
      name: Run
      type: string
    - jsonPath: .spec.target.kind
      name: Kind
      type: string
    - jsonPath: .spec.target.name
      name: Object
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.keptUntil
      name: Kept until
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Record is the pipeline's memory of one object. It is written
          before the object and removed after it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is all that healing and teardown need to know.
            properties:
              adopt:
                description: Adopt allows the object to exist already.
                type: boolean
              children:
                description: Children lists the ids that this resource took over from
                  the Run.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              dependsOn:
                description: DependsOn lists the ids that are removed after this one.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              flows:
                description: Flows are labelled edges for drawing.
                items:
                  description: Flow is a labelled edge to another resource.
                  properties:
                    label:
                      description: Label is the text on the edge.
                      type: string
                    to:
                      description: To is the id at which the edge ends.
                      type: string
                  required:
                  - to
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              id:
                description: ID is the resource's id within the Run.
                minLength: 1
                type: string
              keep:
                description: Keep is how long the resource outlives its declaration.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$
                type: string
              keptUntil:
                description: KeptUntil is set when keeping starts. Deleting the Record
                  ends it early.
                format: date-time
                type: string
              kubeconfigSecret:
                description: KubeconfigSecret names the Secret that leads to the object's
                  cluster. Without it the object is in this cluster.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: the connection cannot be changed
                  rule: self == oldSelf
              launched:
                description: |-
                  Launched is set before a Job with a TTL is applied, to the revision and this Record's UID. Such a Job vanishes when
                  it is done, and must not be taken for one that never ran.
                type: string
              manifest:
                description: Manifest is what is applied. It never holds a Secret's
                  values.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              mark:
                description: Mark is a random word that the object carries too. Unlike
                  a UID, it survives a restore from backup.
                maxLength: 64
                minLength: 1
                type: string
              parent:
                description: Parent is the id of the owner. Without one, the Run owns
                  the resource.
                type: string
              reconcileEvery:
                description: ReconcileEvery is the longest time between drift checks.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$
                type: string
              reportOnly:
                description: ReportOnly forbids making a deleted object again.
                type: boolean
              run:
                description: Run is the name of the Run in this namespace.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: the run cannot be changed
                  rule: self == oldSelf
              serviceAccountName:
                description: ServiceAccountName is the account as which the daemon
                  acts. A Run ignores Records of any other account.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: the account cannot be changed
                  rule: self == oldSelf
              source:
                description: Source is a digest of the declaration from which the
                  manifest came.
                type: string
              target:
                description: Target identifies the object.
                properties:
                  apiVersion:
                    description: APIVersion is the object's group and version.
                    type: string
                  kind:
                    description: Kind is the object's kind.
                    type: string
                  name:
                    description: Name is the object's name.
                    minLength: 1
                    type: string
                  namespace:
                    description: Namespace is empty for a cluster-scoped object.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
            required:
            - id
            - mark
            - run
            - serviceAccountName
            - target
            type: object
            x-kubernetes-validations:
            - message: the connection cannot be changed
              rule: has(self.kubeconfigSecret) == has(oldSelf.kubeconfigSecret)
          status:
            description: Status is how far the object has come.
            properties:
              adopted:
                description: Adopted says that the object existed before the Record.
                type: boolean
              applied:
                description: Applied is a digest of the manifest that was last applied.
                type: string
              appliedFields:
                description: |-
                  AppliedFields names the fields that the last apply set, after a version such as "v1:". An edit that drops one of
                  them removes it from the object, whoever has written it since.
                type: string
              conditions:
                description: Conditions holds Ready.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deadline:
                description: Deadline is when the current phase gives up.
                format: date-time
                type: string
              failures:
                description: Failures counts the calls that have failed in a row.
                format: int32
                type: integer
              fields:
                description: Fields is a digest of the set of fields that the last
                  apply owned. Whoever changes a field takes it out of that set.
                type: string
              finished:
                description: Finished says that the object is a Job that has completed
                  and that its TTL removes.
                type: boolean
              objectConditions:
                description: ObjectConditions are the object's conditions as last
                  seen while it converged.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              orphaned:
                description: Orphaned says that the object could not be removed and
                  was left behind.
                type: boolean
              phase:
                description: Phase is Converging, Ready, Degraded, Failing, Failed
                  or Removing.
                type: string
              revision:
                description: Revision is a digest of the declaration and manifest
                  to which the phase applies.
                type: string
              runningAt:
                description: RunningAt is a resourceVersion at which such a Job existed.
                  A watch from there shows how it ended.
                type: string
              uid:
                description: UID is the object's UID. An object with another one is
                  neither changed nor deleted.
                type: string
              untouched:
                description: Untouched says that no object of this Record exists,
                  so teardown needs no access to its cluster.
                type: boolean
              wasReady:
                description: WasReady says that the object has been ready, so that
                  a failure does not delete it.
                type: boolean
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.run
    served: true
    storage: true
    subresources:
      status: {}
