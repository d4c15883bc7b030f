---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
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
