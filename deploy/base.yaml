# Generated from deploy/chart. DO NOT EDIT.
---
apiVersion: v1
kind: Namespace
metadata:
  name: "platformd-system"
  labels:
    app.kubernetes.io/name: platformd
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false

---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
  name: modules.platformd.dev
spec:
  group: platformd.dev
  names:
    kind: Module
    listKind: ModuleList
    plural: modules
    singular: module
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.readyReplicas
      name: Up
      type: integer
    - jsonPath: .status.display.asked
      name: Asked
      type: string
    - jsonPath: .status.display.provisioned
      name: Provisioned
      type: string
    - jsonPath: .status.display.used
      name: Used
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Module reports the state of the object store. The daemon creates
          it; it has no spec.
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
          status:
            description: Status is written by the daemon alone.
            properties:
              askedBytes:
                description: AskedBytes is the sum of the sizes of all buckets.
                format: int64
                type: integer
              cluster:
                description: Cluster is the stored state from which every change of
                  the store resumes.
                properties:
                  format:
                    description: Format is the version of this record. A daemon leaves
                      a store alone whose format is newer than its own.
                    format: int32
                    type: integer
                  members:
                    description: Members are the Garage nodes, including those that
                      are joining or leaving.
                    items:
                      description: Member is one Garage node, with its claim, its
                        StatefulSet and its pod.
                      properties:
                        name:
                          description: Name is that of the claim and of the StatefulSet.
                          type: string
                        nodeID:
                          description: NodeID is Garage's id of the node. It is kept
                            on the volume, so another id means that the data is gone.
                          type: string
                        phase:
                          description: Phase is how far the member has come.
                          enum:
                          - Joining
                          - CopyingMetadata
                          - CopyingBlocks
                          - Active
                          - Draining
                          - Leaving
                          - Lost
                          type: string
                        slot:
                          description: Slot says which copy of the data this is, from
                            0 to 2. A replacement has the slot of the member that
                            it replaces.
                          format: int32
                          type: integer
                        storageClass:
                          description: StorageClass is that of the claim.
                          type: string
                        volume:
                          description: Volume is the PersistentVolume that holds the
                            data.
                          type: string
                      required:
                      - name
                      - phase
                      - slot
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  namespace:
                    description: Namespace is where the store's claims and pods are.
                    type: string
                  nextIndex:
                    description: NextIndex numbers the next member. Names are never
                      used twice.
                    format: int32
                    type: integer
                  replicationFactor:
                    description: 'ReplicationFactor is the one that Garage runs with:
                      1 or 3.'
                    format: int32
                    type: integer
                  revision:
                    description: Revision rises with every change, so that the newest
                      of several copies can be told.
                    format: int64
                    type: integer
                  shrink:
                    description: Shrink is set while three replicas are to become
                      one.
                    properties:
                      gaveUp:
                        description: GaveUp says why it ended with all three replicas
                          kept. It is empty until then.
                        type: string
                      startedAt:
                        description: StartedAt is when it began.
                        format: date-time
                        type: string
                      timeout:
                        description: Timeout is how long it may take.
                        type: string
                    required:
                    - startedAt
                    - timeout
                    type: object
                type: object
              conditions:
                description: Conditions are StorageReady, CapacityReady, ReplicationReady,
                  MigrationReady, PlacementReady, IntegrityReady and their sum, Ready.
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
              display:
                description: Display repeats the byte counts in short form for kubectl's
                  columns.
                properties:
                  asked:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Asked is askedBytes.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  provisioned:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Provisioned is provisionedBytes.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  used:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Used is usedBytes.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                type: object
              integrity:
                description: Integrity says for each member when its data was last
                  checked, and what is damaged.
                items:
                  description: MemberIntegrity says how safe the data on one member
                    is. It stays as it is while the member does not answer.
                  properties:
                    corruptBlocks:
                      description: CorruptBlocks had wrong content, are needed by
                        an object, and are not repaired yet.
                      format: int64
                      type: integer
                    corruptionsFound:
                      description: CorruptionsFound counts the corrupt blocks that
                        were ever found on this volume, repaired or not.
                      format: int64
                      type: integer
                    lastScrubTime:
                      description: LastScrubTime is when the member last finished
                        checking all of its blocks.
                      format: date-time
                      type: string
                    lastSnapshotTime:
                      description: LastSnapshotTime is when the newest snapshot of
                        the metadata was taken.
                      format: date-time
                      type: string
                    metadataDamage:
                      description: MetadataDamage says what is wrong with the member's
                        database.
                      type: string
                    metadataDamageTime:
                      description: MetadataDamageTime is when that was found.
                      format: date-time
                      type: string
                    missingBlocks:
                      description: MissingBlocks are gone from the volume, are needed
                        by an object, and are not repaired yet.
                      format: int64
                      type: integer
                    name:
                      description: Name is the member's.
                      type: string
                    scrubDeadline:
                      description: ScrubDeadline is when the next scrub counts as
                        late.
                      format: date-time
                      type: string
                    scrubbing:
                      description: Scrubbing is set while a scrub runs.
                      type: boolean
                    snapshotProblem:
                      description: SnapshotProblem says why the last snapshot failed.
                      type: string
                    unchecked:
                      description: Unchecked is set if the pod's helper image is too
                        old to check its data.
                      type: boolean
                    waitingBlocks:
                      description: WaitingBlocks are in the queue to be fetched, checked
                        or freed. Those that have not failed count in whole hundreds.
                      format: int64
                      type: integer
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              provisionedBytes:
                description: ProvisionedBytes is the capacity of the smallest replica
                  volume.
                format: int64
                type: integer
              readyReplicas:
                description: ReadyReplicas is how many of those copies are complete
                  and reachable.
                format: int32
                type: integer
              replicas:
                description: Replicas is how many copies of each object the store
                  keeps.
                format: int32
                type: integer
              retained:
                description: Retained lists the buckets that have data and no SystemBucket,
                  up to 200. They count towards askedBytes.
                items:
                  description: RetainedBucket is a bucket that has outlived its SystemBucket.
                  properties:
                    bucketID:
                      description: BucketID is the store's id of the bucket.
                      type: string
                    bucketName:
                      description: BucketName is the bucket's name in S3.
                      type: string
                    deleting:
                      description: Deleting is true while the bucket is being purged.
                      type: boolean
                    quotaBytes:
                      description: QuotaBytes is the size that the store keeps room
                        for.
                      format: int64
                      type: integer
                    usedBytes:
                      description: UsedBytes is the total size of the objects.
                      format: int64
                      type: integer
                  required:
                  - bucketID
                  - bucketName
                  - quotaBytes
                  - usedBytes
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              usedBytes:
                description: |-
                  UsedBytes is the use of the fullest replica volume, to within a thousandth of its capacity.
                  It is absent when the volumes are not filesystems of their own.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
  name: systembuckets.storage.deckhouse.io
spec:
  group: storage.deckhouse.io
  names:
    kind: SystemBucket
    listKind: SystemBucketList
    plural: systembuckets
    shortNames:
    - sb
    singular: systembucket
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.bucketName
      name: Bucket
      type: string
    - jsonPath: .spec.size
      name: Size
      type: string
    - description: Bytes stored
      jsonPath: .status.usedBytes
      name: Used
      type: integer
    - jsonPath: .status.objects
      name: Objects
      type: integer
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - description: Most bytes that the store accepts
      jsonPath: .status.quotaBytes
      name: Byte-Limit
      priority: 1
      type: integer
    - description: Most objects that the store accepts
      jsonPath: .status.quotaObjects
      name: Object-Limit
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          SystemBucket is an S3 bucket with quotas. Workloads reach it with temporary keys, which they get in exchange for a
          ServiceAccount token. Deleting it deletes every object in it, unless it has the annotation platformd.dev/retain: "true".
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
            default: {}
            description: Spec names and sizes the bucket.
            properties:
              bucketName:
                description: BucketName is the bucket's name in S3. The default is
                  <namespace>-<name>. It is fixed at creation.
                maxLength: 63
                minLength: 3
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              size:
                default: 1Gi
                description: |-
                  Size is the quota in bytes, such as 10Gi. The bucket also holds at most one object for every 64 KiB of it.
                  It can be raised, which grows the store's volumes, but not lowered.
                maxLength: 32
                pattern: ^[0-9]+(\.[0-9]+)?(E|P|T|G|M|k|Ei|Pi|Ti|Gi|Mi|Ki)?$
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .bucketName
              message: bucketName cannot be changed, added or removed; create another
                SystemBucket
              rule: has(self.bucketName) == has(oldSelf.bucketName) && (!has(self.bucketName)
                || self.bucketName == oldSelf.bucketName)
          status:
            description: Status is the bucket as the store reports it.
            properties:
              bucketID:
                description: BucketID is the store's id of the bucket. Keys are bound
                  to it.
                type: string
              bucketName:
                description: BucketName is the bucket's name in S3.
                type: string
              conditions:
                description: Conditions are BucketReady, ConnectionReady, their aggregate
                  Ready, and SizeUpToDate.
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
              connectionRef:
                description: ConnectionRef names the ConfigMap, in this namespace,
                  that tells clients how to connect.
                properties:
                  name:
                    description: Name is the ConfigMap's name.
                    type: string
                required:
                - name
                type: object
              dropsLeadingSlashes:
                description: DropsLeadingSlashes is set on a bucket of the first release,
                  in which the names /x and x are one object.
                type: boolean
              endpoint:
                description: Endpoint is the S3 URL inside the cluster.
                type: string
              objects:
                description: Objects is the number of objects.
                format: int64
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              phase:
                description: Phase sums up the conditions in one word.
                enum:
                - Pending
                - InProgress
                - Ready
                - Error
                type: string
              quotaBytes:
                description: QuotaBytes is the byte quota that the store enforces.
                format: int64
                type: integer
              quotaObjects:
                description: QuotaObjects is the object quota that the store enforces.
                format: int64
                type: integer
              refusedSize:
                description: |-
                  RefusedSize repeats spec.size while the store refuses it as too large. Only then may the size be lowered, as far
                  as quotaBytes.
                maxLength: 32
                type: string
              unfilteredLifecycleRules:
                description: |-
                  UnfilteredLifecycleRules is the number of lifecycle rules that expire objects and have no filter, and so are for
                  the whole bucket. It is absent until the rules have been read.
                format: int32
                type: integer
              usedBytes:
                description: UsedBytes is the total size of the objects.
                format: int64
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.size
          message: size cannot be lowered; only a size that was refused as too large
            may go back, as far as status.quotaBytes
          rule: '!quantity(self.spec.size).isLessThan(quantity(oldSelf.spec.size))
            || (has(oldSelf.status) && has(oldSelf.status.refusedSize) && oldSelf.status.refusedSize
            == oldSelf.spec.size && (!has(oldSelf.status.quotaBytes) || !quantity(self.spec.size).sub(oldSelf.status.quotaBytes).isLessThan(quantity(''0''))))'
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
  name: wavepvcautoexpansions.wavek8s.com
spec:
  group: wavek8s.com
  names:
    categories:
    - platformd
    kind: WavePvcAutoExpansion
    listKind: WavePvcAutoExpansionList
    plural: wavepvcautoexpansions
    shortNames:
    - autoexpand
    singular: wavepvcautoexpansion
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.target
      name: Target
      type: string
    - jsonPath: .status.usagePercentage
      name: Used%
      type: integer
    - jsonPath: .spec.thresholdPercentage
      name: Threshold
      type: number
    - jsonPath: .status.capacity
      name: Capacity
      type: string
    - jsonPath: .status.request
      name: Request
      priority: 1
      type: string
    - jsonPath: .status.timeToFull
      name: Full In
      priority: 1
      type: string
    - jsonPath: .status.growthCount
      name: Growths
      type: integer
    - jsonPath: .status.lastGrowthTime
      name: Last Growth
      priority: 1
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: WavePvcAutoExpansion grows PersistentVolumeClaims before they
          fill.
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
            description: Spec says which claims grow, when, and by how much.
            properties:
              cooldown:
                description: Cooldown is the least time between two growths of a claim,
                  such as 6h.
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 30m or 6h
                  rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(h|m|s|ms)){1,4}$')
              dryRun:
                description: DryRun reports what would happen and changes no claim.
                type: boolean
              enabled:
                default: true
                description: Enabled pauses the policy when it is false.
                type: boolean
              expansionPercentage:
                description: |-
                  ExpansionPercentage is the share of its request that a growth adds to a claim: 50 takes 10Gi to 15Gi.
                  Set either this or expansionSizeByte.
                type: number
              expansionSizeByte:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  ExpansionSizeByte is what a growth adds to a claim, in bytes or as a quantity such as 5Gi.
                  Set either this or expansionPercentage.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: the exponent is too large
                  rule: type(self) == int || !self.matches('[eE][-+]?[0-9]{3}')
              inodeThresholdPercentage:
                description: |-
                  InodeThresholdPercentage also grows a claim when this share of its inodes is in use, for as
                  long as growing adds inodes.
                maximum: 100
                minimum: 1
                type: number
              leadTime:
                description: LeadTime grows a claim below the threshold if, at its
                  recent rate, it will be full within this time, such as 30m.
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 30m or 6h
                  rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(h|m|s|ms)){1,4}$')
              maxCapacityBytes:
                anyOf:
                - type: integer
                - type: string
                description: MaxCapacityBytes is the largest request that is ever
                  made, in bytes or as a quantity such as 100Gi.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: the exponent is too large
                  rule: type(self) == int || !self.matches('[eE][-+]?[0-9]{3}')
              targetRef:
                description: TargetRef picks the claims, in the policy's own namespace.
                properties:
                  kind:
                    description: |-
                      Kind is PersistentVolumeClaim unless set. A StatefulSet stands for all of its claims, present
                      and future, and those of one template grow together.
                    enum:
                    - PersistentVolumeClaim
                    - StatefulSet
                    type: string
                  name:
                    description: Name is the name of the claim or StatefulSet.
                    maxLength: 253
                    minLength: 1
                    type: string
                  selector:
                    description: Selector, in place of a name, picks all claims with
                      these labels, present and future. Each grows by itself.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
                x-kubernetes-validations:
                - message: set exactly one of name and selector
                  rule: has(self.name) != has(self.selector)
                - message: a selector picks claims; give a StatefulSet by name
                  rule: '!has(self.selector) || !has(self.kind) || self.kind != ''StatefulSet'''
              thresholdPercentage:
                description: ThresholdPercentage is the share of the filesystem in
                  use at or above which a claim grows. 80 means 80%.
                maximum: 100
                minimum: 0
                type: number
            required:
            - targetRef
            - thresholdPercentage
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status says how full the claims are, and why they are or
              are not growing.
            properties:
              capacity:
                anyOf:
                - type: integer
                - type: string
                description: Capacity is the size that the claim has got.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              claimCount:
                description: ClaimCount is how many claims the target covers.
                format: int32
                type: integer
              claims:
                description: Claims describes each claim. Of more than 50, those that
                  most need attention are listed.
                items:
                  description: ClaimStatus is the state of one claim.
                  properties:
                    capacity:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Capacity is the size that the claim has got.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    inodeUsagePercentage:
                      description: InodeUsagePercentage is the share of inodes in
                        use, if the policy has a threshold for them and they are counted.
                      format: int32
                      type: integer
                    message:
                      description: Message says it in a sentence.
                      type: string
                    name:
                      description: Name is the claim's name.
                      type: string
                    nextRequest:
                      anyOf:
                      - type: integer
                      - type: string
                      description: NextRequest is what the next growth would ask for.
                        It is absent at the ceiling.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    reason:
                      description: Reason says in a word why the claim is or is not
                        growing.
                      type: string
                    request:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Request is the size that the claim asks for.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    resizingSince:
                      description: ResizingSince is when the resize that is under
                        way began.
                      format: date-time
                      type: string
                    timeToFull:
                      description: TimeToFull is roughly how long the free space lasts
                        at the recent rate. It is absent beyond a week.
                      type: string
                    usagePercentage:
                      description: UsagePercentage is the share of the filesystem
                        in use, to within 1. It is absent when unknown.
                      format: int32
                      type: integer
                  required:
                  - message
                  - name
                  - reason
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              conditions:
                description: Conditions holds Ready, and one condition for each problem
                  or state that holds now.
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
              growthCount:
                description: GrowthCount is how often the claims have grown, in all.
                format: int64
                type: integer
              lastGrowthTime:
                description: LastGrowthTime is when one of the claims last grew.
                format: date-time
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status answers; -1 until there is one.
                format: int64
                type: integer
              request:
                anyOf:
                - type: integer
                - type: string
                description: Request is the size that the claim asks for.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              target:
                description: Target is targetRef in a few words.
                type: string
              timeToFull:
                description: TimeToFull is roughly how long the free space lasts at
                  the recent rate. It is absent beyond a week.
                type: string
              usagePercentage:
                description: UsagePercentage is the share of the filesystem in use,
                  to within 1. It is absent when unknown.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-bucket-namespace
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  failurePolicy: Fail
  # Only creation is checked, so that a bucket can still be deleted after its namespace loses the label.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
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
# Keys are minted for status.bucketID, so whoever sets it can reach any bucket. status.quotaBytes and status.refusedSize
# say how far a quota may go back. They are reserved for those who can read the root secret, and so could do all that anyway.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-bucket-id
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [storage.deckhouse.io]
        apiVersions: ["*"]
        resources: [systembuckets/status]
        operations: [UPDATE]
        scope: "*"
  validations:
    - expression: >-
        object.?status.?bucketID.orValue('') == oldObject.?status.?bucketID.orValue('') ||
        authorizer.group('').resource('secrets').namespace('platformd-system').name('system-s3-root').check('get').allowed()
      message: status.bucketID is set by platformd
      reason: Forbidden
    - expression: >-
        object.?status.?quotaBytes.orValue(0) == oldObject.?status.?quotaBytes.orValue(0) &&
        object.?status.?refusedSize.orValue('') == oldObject.?status.?refusedSize.orValue('') ||
        authorizer.group('').resource('secrets').namespace('platformd-system').name('system-s3-root').check('get').allowed()
      message: status.quotaBytes and status.refusedSize are set by platformd; to change the quota, raise spec.size
      reason: Forbidden
---
# The Module's status is the store's record. It decides which claims are made and released, how many replicas there are,
# and which bucket `platformd bucket purge` deletes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-bucket-module
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [platformd.dev]
        apiVersions: ["*"]
        resources: [modules/status]
        operations: [UPDATE]
        scope: "*"
  validations:
    - expression: >-
        authorizer.group('').resource('secrets').namespace('platformd-system').name('system-s3-root').check('get').allowed()
      message: the status of a Module is set by platformd; to change the store, use its chart values or `platformd bucket store`
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: platformd-bucket-namespace
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  policyName: platformd-bucket-namespace
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: platformd-bucket-id
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  policyName: platformd-bucket-id
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: platformd-bucket-module
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  policyName: platformd-bucket-module
  validationActions: [Deny]

---
# The daemon acts as the account that a Run or Record names, so its author must be able to do the same.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-pipeline-author
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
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
    - expression: variables.account != 'system:serviceaccount:platformd-system:platformd'
      message: a Run cannot act as platformd's own ServiceAccount; name another in spec.serviceAccountName
      reason: Forbidden
    # The daemon passes by name: it must finish a teardown after a namespace has taken its RoleBinding along.
    - expression: >-
        request.userInfo.username in [variables.account, 'system:serviceaccount:platformd-system:platformd'] ||
        authorizer.group('').resource('serviceaccounts').namespace(request.namespace)
        .name(object.spec.serviceAccountName).check('impersonate').allowed()
      messageExpression: >-
        request.userInfo.username + ' must be the ServiceAccount ' + request.namespace + '/' +
        object.spec.serviceAccountName + ' or have the right to impersonate it'
      message: the author must be the ServiceAccount or have the right to impersonate it
      reason: Forbidden
---
# The garbage collector deletes an object whose owners are absent, and the daemon then tears its resources down. Anyone
# who may patch can write metadata, so owners are set at creation only. Removing one passes: the collector does that.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-pipeline-owners
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-pipeline-secrets
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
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
# RBAC cannot grant a right by prefix, and the Leases of nodes and of other controllers are none of the daemon's business.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-pipeline-leases
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: ["*"]
        resources: [leases]
        operations: [CREATE, UPDATE, DELETE]
        scope: "*"
  matchConditions:
    - name: the-daemon-away-from-home
      expression: request.userInfo.username == 'system:serviceaccount:platformd-system:platformd' && request.namespace != 'platformd-system'
  validations:
    - expression: "(object == null ? oldObject : object).metadata.name.startsWith('platformd-run-')"
      message: platformd writes only the Leases of Runs
      reason: Forbidden
---
# Taking a program's Lease stops the program, and the daemon then tears its Run down. Every controller that elects a
# leader may write Leases, so these few need the right that ends a Run anyway.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: platformd-pipeline-run-leases
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: platformd-pipeline-author
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  policyName: platformd-pipeline-author
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: platformd-pipeline-owners
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  policyName: platformd-pipeline-owners
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: platformd-pipeline-secrets
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  policyName: platformd-pipeline-secrets
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: platformd-pipeline-leases
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  policyName: platformd-pipeline-leases
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: platformd-pipeline-run-leases
  labels:
    app.kubernetes.io/name: platformd
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  policyName: platformd-pipeline-run-leases
  validationActions: [Deny]

