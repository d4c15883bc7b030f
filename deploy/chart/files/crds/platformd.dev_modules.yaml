---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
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
