package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SystemBucket is an S3 bucket with quotas. Workloads reach it with temporary keys, which they get in exchange for a
// ServiceAccount token. Deleting it deletes every object in it, unless it has the annotation platformd.dev/retain: "true".
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=sb
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Bucket",type=string,JSONPath=`.status.bucketName`
// +kubebuilder:printcolumn:name="Size",type=string,JSONPath=`.spec.size`
// +kubebuilder:printcolumn:name="Used",type=integer,JSONPath=`.status.usedBytes`,description="Bytes stored"
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.status.objects`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Byte-Limit",type=integer,JSONPath=`.status.quotaBytes`,description="Most bytes that the store accepts",priority=1
// +kubebuilder:printcolumn:name="Object-Limit",type=integer,JSONPath=`.status.quotaObjects`,description="Most objects that the store accepts",priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="!quantity(self.spec.size).isLessThan(quantity(oldSelf.spec.size)) || (has(oldSelf.status) && has(oldSelf.status.refusedSize) && oldSelf.status.refusedSize == oldSelf.spec.size && (!has(oldSelf.status.quotaBytes) || !quantity(self.spec.size).sub(oldSelf.status.quotaBytes).isLessThan(quantity('0'))))",message="size cannot be lowered; only a size that was refused as too large may go back, as far as status.quotaBytes",fieldPath=".spec.size"
type SystemBucket struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names and sizes the bucket.
	// +kubebuilder:default={}
	// +optional
	Spec SystemBucketSpec `json:"spec"`
	// Status is the bucket as the store reports it.
	// +optional
	Status SystemBucketStatus `json:"status,omitzero"`
}

// SystemBucketSpec names and sizes a bucket.
//
// +kubebuilder:validation:XValidation:rule="has(self.bucketName) == has(oldSelf.bucketName) && (!has(self.bucketName) || self.bucketName == oldSelf.bucketName)",message="bucketName cannot be changed, added or removed; create another SystemBucket",fieldPath=".bucketName"
type SystemBucketSpec struct {
	// BucketName is the bucket's name in S3. The default is <namespace>-<name>. It is fixed at creation.
	// +kubebuilder:validation:MinLength=3
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	BucketName string `json:"bucketName,omitempty"`

	// Size is the quota in bytes, such as 10Gi. The bucket also holds at most one object for every 64 KiB of it.
	// It can be raised, which grows the store's volumes, but not lowered.
	// +kubebuilder:default="1Gi"
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^[0-9]+(\.[0-9]+)?(E|P|T|G|M|k|Ei|Pi|Ti|Gi|Mi|Ki)?$`
	// +optional
	Size string `json:"size,omitempty"`
}

// SystemBucketStatus is a bucket as the store reports it.
type SystemBucketStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Phase sums up the conditions in one word.
	// +optional
	Phase Phase `json:"phase,omitempty"`
	// BucketName is the bucket's name in S3.
	// +optional
	BucketName string `json:"bucketName,omitempty"`
	// BucketID is the store's id of the bucket. Keys are bound to it.
	// +optional
	BucketID string `json:"bucketID,omitempty"`
	// Endpoint is the S3 URL inside the cluster.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`
	// ConnectionRef names the ConfigMap, in this namespace, that tells clients how to connect.
	// +optional
	ConnectionRef *ConnectionRef `json:"connectionRef,omitempty"`
	// QuotaBytes is the byte quota that the store enforces.
	// +optional
	QuotaBytes int64 `json:"quotaBytes,omitempty"`
	// QuotaObjects is the object quota that the store enforces.
	// +optional
	QuotaObjects int64 `json:"quotaObjects,omitempty"`
	// RefusedSize repeats spec.size while the store refuses it as too large. Only then may the size be lowered, as far
	// as quotaBytes.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	RefusedSize string `json:"refusedSize,omitempty"`
	// UsedBytes is the total size of the objects.
	// +optional
	UsedBytes int64 `json:"usedBytes"`
	// Objects is the number of objects.
	// +optional
	Objects int64 `json:"objects"`
	// UnfilteredLifecycleRules is the number of lifecycle rules that expire objects and have no filter, and so are for
	// the whole bucket. It is absent until the rules have been read.
	// +optional
	UnfilteredLifecycleRules *int32 `json:"unfilteredLifecycleRules,omitempty"`
	// DropsLeadingSlashes is set on a bucket of the first release, in which the names /x and x are one object.
	// +optional
	DropsLeadingSlashes bool `json:"dropsLeadingSlashes,omitempty"`
	// Conditions are BucketReady, ConnectionReady, their aggregate Ready, and SizeUpToDate.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ConnectionRef names a bucket's connection ConfigMap.
type ConnectionRef struct {
	// Name is the ConfigMap's name.
	Name string `json:"name"`
}

// Phase sums up a bucket's conditions.
//
// +kubebuilder:validation:Enum=Pending;InProgress;Ready;Error
type Phase string

// The phases of a bucket.
const (
	PhasePending    Phase = "Pending"    // It waits for the store.
	PhaseInProgress Phase = "InProgress" // It is being made, checked or deleted.
	PhaseReady      Phase = "Ready"      // Keys are issued for it.
	PhaseError      Phase = "Error"      // It needs a person; the conditions say what for.
)

// SystemBucketList is a list of SystemBuckets.
//
// +kubebuilder:object:root=true
type SystemBucketList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SystemBucket `json:"items"`
}
