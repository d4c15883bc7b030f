---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: runs.platformd.dev
spec:
  group: platformd.dev
  names:
    categories:
    - platformd
    kind: Run
    listKind: RunList
    plural: runs
    singular: run
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.resources.ready
      name: Ready
      type: integer
    - jsonPath: .status.resources.total
      name: Total
      type: integer
    - jsonPath: .status.blockers[0].id
      name: Blocker
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Run is a set of Kubernetes objects that are applied in order,
          healed and removed together.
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
            description: Spec says what the Run holds, and as whom.
            properties:
              params:
                description: Params are values that manifests read as ${params.NAME}.
                  They are stored in the clear.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              program:
                description: Program is set by the Go library on the Runs that it
                  drives.
                properties:
                  abandonAfter:
                    description: AbandonAfter is how long the daemon waits for a silent
                      program before it tears the Run down. The default is 15m.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$
                    type: string
                  ended:
                    description: Ended is set, for good, when teardown starts. It
                      is in the spec so that a restore from backup keeps it.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: a Run that has ended cannot start again
                  rule: '!has(oldSelf.ended) || !oldSelf.ended || (has(self.ended)
                    && self.ended)'
              resources:
                description: Resources are the objects that the Run holds.
                items:
                  description: Resource declares one object.
                  properties:
                    adopt:
                      description: Adopt allows the object to exist already. An adopted
                        object is released, never deleted.
                      type: boolean
                    dependsOn:
                      description: DependsOn lists the ids that must be ready first
                        and that are removed later. References add to it.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    drift:
                      description: 'Drift is Missing (the default: make a deleted
                        object again), Fields (also undo edits) or Report (repair
                        nothing).'
                      enum:
                      - Missing
                      - Fields
                      - Report
                      type: string
                    driftedWhen:
                      description: DriftedWhen is CEL over desired and live that says
                        whether the object has drifted.
                      type: string
                    failedWhen:
                      description: FailedWhen is CEL over live. If it is true while
                        the resource converges, the resource fails and is not retried.
                      type: string
                    flows:
                      description: Flows are labelled edges for drawing. They order
                        nothing.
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
                      description: ID is how other resources refer to this one. It
                        defaults to the name.
                      maxLength: 253
                      type: string
                    keep:
                      description: Keep is how long the resource, its children and
                        what they depend on stay after the Run has ended or dropped
                        it.
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$
                      type: string
                    kubeconfigSecret:
                      description: KubeconfigSecret names a Secret in the Run's namespace
                        whose kubeconfig leads to the object's cluster.
                      maxLength: 253
                      type: string
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels go on the Record, not on the object.
                      type: object
                    manifest:
                      description: Manifest is the object. Its strings may hold ${params...},
                        ${resources...} and, in a Secret's data, ${secrets...}.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is the object's metadata.name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    parent:
                      description: Parent is the id of the resource that owns this
                        one. A child is removed before its parent and kept with it.
                      type: string
                    pollInterval:
                      description: PollInterval is the longest time between checks
                        while the resource is not ready. The default is 5s.
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$
                      type: string
                    readyWhen:
                      description: ReadyWhen is CEL over live that replaces the default
                        readiness check. A missing field means not yet.
                      type: string
                    reconcileEvery:
                      description: ReconcileEvery is the longest time between checks
                        of readiness and drift once it is ready. The default is 30s.
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$
                      type: string
                    replace:
                      description: Replace allows deleting the object and making it
                        anew when an edit changes an immutable field.
                      type: boolean
                    timeout:
                      description: Timeout limits converging. The default is 20m.
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$
                      type: string
                    validate:
                      description: Validate is CEL over desired. Unless it is true,
                        nothing is written.
                      type: string
                  required:
                  - manifest
                  - name
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              serviceAccountName:
                description: |-
                  ServiceAccountName is the account, in the Run's namespace, as which the daemon reads and writes every object.
                  The Run's author must be that account or be allowed to impersonate it.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: the account cannot be changed; make a new Run
                  rule: self == oldSelf
              ttl:
                description: TTL is how long after its creation the Run removes its
                  resources. The Run itself stays, as Expired.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(ns|us|µs|ms|s|m|h)){1,3}$
                type: string
            required:
            - serviceAccountName
            type: object
            x-kubernetes-validations:
            - message: a Run cannot change between YAML and a Go program; use another
                name
              rule: has(self.program) == has(oldSelf.program)
            - message: a program's Run takes neither resources nor ttl
              rule: '!has(self.program) || !(has(self.resources) || has(self.ttl))'
          status:
            default:
              observedGeneration: -1
            description: Status counts the resources and names the first few that
              block.
            properties:
              blockers:
                description: Blockers are the first few resources that hold the Run
                  up, causes before their effects.
                items:
                  description: Blocker is a resource that holds its Run up.
                  properties:
                    id:
                      description: ID is the resource's id.
                      type: string
                    message:
                      description: Message is the cause in full.
                      type: string
                    phase:
                      description: Phase is the resource's phase.
                      type: string
                    reason:
                      description: Reason is the cause in one word.
                      type: string
                  required:
                  - id
                  - phase
                  - reason
                  type: object
                maxItems: 5
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Conditions holds Ready, and Stalled while only an edit
                  can help.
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
              lastValidPlan:
                description: |-
                  LastValidPlan is set only while the spec is invalid. It holds the params and resources that go on meanwhile,
                  compressed, after a version such as "v1:".
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              phase:
                description: Phase is Progressing, Ready, Failed, Invalid, Ending,
                  Kept or Expired.
                type: string
              resources:
                description: Resources counts the resources by state.
                properties:
                  failed:
                    description: Failed is how many of them have failed.
                    format: int32
                    type: integer
                  kept:
                    description: Kept is how many resources outlive their declaration.
                    format: int32
                    type: integer
                  ready:
                    description: Ready is how many of them are ready.
                    format: int32
                    type: integer
                  removing:
                    description: Removing is how many resources are on their way out.
                    format: int32
                    type: integer
                  total:
                    description: Total is the number of declared resources.
                    format: int32
                    type: integer
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'a Run''s name is a label value: use at most 63 characters'
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
