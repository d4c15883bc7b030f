package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StoreName is the name of the Module that describes the object store.
const StoreName = "system-s3"

// Module reports the state of the object store. The daemon creates it; it has no spec.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Up",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Asked",type=string,JSONPath=`.status.display.asked`
// +kubebuilder:printcolumn:name="Provisioned",type=string,JSONPath=`.status.display.provisioned`
// +kubebuilder:printcolumn:name="Used",type=string,JSONPath=`.status.display.used`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Module struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Status is written by the daemon alone.
	// +optional
	Status ModuleStatus `json:"status,omitzero"`
}

// ModuleList is a list of Modules.
//
// +kubebuilder:object:root=true
type ModuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Module `json:"items"`
}

// ModuleStatus is the state of the object store.
type ModuleStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Replicas is how many copies of each object the store keeps.
	// +optional
	Replicas int32 `json:"replicas"`
	// ReadyReplicas is how many of those copies are complete and reachable.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// AskedBytes is the sum of the sizes of all buckets.
	// +optional
	AskedBytes int64 `json:"askedBytes"`
	// ProvisionedBytes is the capacity of the smallest replica volume.
	// +optional
	ProvisionedBytes int64 `json:"provisionedBytes"`
	// UsedBytes is the use of the fullest replica volume, to within a thousandth of its capacity.
	// It is absent when the volumes are not filesystems of their own.
	// +optional
	UsedBytes *int64 `json:"usedBytes,omitempty"`
	// Display repeats the byte counts in short form for kubectl's columns.
	// +optional
	Display Display `json:"display,omitzero"`
	// Retained lists the buckets that have data and no SystemBucket, up to 200. They count towards askedBytes.
	// +listType=atomic
	// +optional
	Retained []RetainedBucket `json:"retained,omitempty"`
	// Integrity says for each member when its data was last checked, and what is damaged.
	// +listType=map
	// +listMapKey=name
	// +optional
	Integrity []MemberIntegrity `json:"integrity,omitempty"`

	// Cluster is the stored state from which every change of the store resumes.
	// +optional
	Cluster Cluster `json:"cluster,omitzero"`
	// Conditions are StorageReady, CapacityReady, ReplicationReady, MigrationReady, PlacementReady, IntegrityReady and their sum, Ready.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RetainedBucket is a bucket that has outlived its SystemBucket.
type RetainedBucket struct {
	// BucketName is the bucket's name in S3.
	BucketName string `json:"bucketName"`
	// BucketID is the store's id of the bucket.
	BucketID string `json:"bucketID"`
	// QuotaBytes is the size that the store keeps room for.
	QuotaBytes int64 `json:"quotaBytes"`
	// UsedBytes is the total size of the objects.
	UsedBytes int64 `json:"usedBytes"`
	// Deleting is true while the bucket is being purged.
	// +optional
	Deleting bool `json:"deleting,omitempty"`
}

// PurgePrefix starts the annotations by which `platformd bucket purge` asks the daemon to delete a retained bucket.
const PurgePrefix = "purge.platformd.dev/"

// PurgeAnnotation is the annotation that asks for one bucket. Its value is the whole id.
func PurgeAnnotation(bucketID string) string { return PurgePrefix + bucketID[:min(len(bucketID), 32)] }

// Display holds byte counts rounded for people.
type Display struct {
	// Asked is askedBytes.
	// +optional
	Asked *resource.Quantity `json:"asked,omitempty"`
	// Provisioned is provisionedBytes.
	// +optional
	Provisioned *resource.Quantity `json:"provisioned,omitempty"`
	// Used is usedBytes.
	// +optional
	Used *resource.Quantity `json:"used,omitempty"`
}

// ClusterFormat is the version of Cluster that this build reads and writes. Older versions are upgraded in
// OpenRecord, in bucket/internal/topology.
const ClusterFormat = 1

// Cluster says which Garage nodes exist, where their data is, and how far each has come.
type Cluster struct {
	// Format is the version of this record. A daemon leaves a store alone whose format is newer than its own.
	// +optional
	Format int32 `json:"format,omitempty"`
	// Revision rises with every change, so that the newest of several copies can be told.
	// +optional
	Revision int64 `json:"revision,omitempty"`
	// Namespace is where the store's claims and pods are.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// ReplicationFactor is the one that Garage runs with: 1 or 3.
	// +optional
	ReplicationFactor int32 `json:"replicationFactor,omitempty"`
	// NextIndex numbers the next member. Names are never used twice.
	// +optional
	NextIndex int32 `json:"nextIndex,omitempty"`
	// Members are the Garage nodes, including those that are joining or leaving.
	// +listType=map
	// +listMapKey=name
	// +optional
	Members []Member `json:"members,omitempty"`
	// Shrink is set while three replicas are to become one.
	// +optional
	Shrink *Shrink `json:"shrink,omitempty"`
}

// Shrink is an attempt to make one replica of three. Writes are refused while it lasts.
type Shrink struct {
	// StartedAt is when it began.
	StartedAt metav1.Time `json:"startedAt"`
	// Timeout is how long it may take.
	Timeout metav1.Duration `json:"timeout"`
	// GaveUp says why it ended with all three replicas kept. It is empty until then.
	// +optional
	GaveUp string `json:"gaveUp,omitempty"`
}

// Member is one Garage node, with its claim, its StatefulSet and its pod.
type Member struct {
	// Name is that of the claim and of the StatefulSet.
	Name string `json:"name"`
	// Slot says which copy of the data this is, from 0 to 2. A replacement has the slot of the member that it replaces.
	Slot int32 `json:"slot"`
	// Phase is how far the member has come.
	Phase MemberPhase `json:"phase"`
	// StorageClass is that of the claim.
	// +optional
	StorageClass string `json:"storageClass,omitempty"`
	// Volume is the PersistentVolume that holds the data.
	// +optional
	Volume string `json:"volume,omitempty"`
	// NodeID is Garage's id of the node. It is kept on the volume, so another id means that the data is gone.
	// +optional
	NodeID string `json:"nodeID,omitempty"`
}

// MemberPhase is a step in a member's life.
//
// +kubebuilder:validation:Enum=Joining;CopyingMetadata;CopyingBlocks;Active;Draining;Leaving;Lost
type MemberPhase string

const (
	// MemberJoining has no role and no data yet.
	MemberJoining MemberPhase = "Joining"
	// MemberCopyingMetadata has a role and takes new writes, but must not answer clients yet.
	MemberCopyingMetadata MemberPhase = "CopyingMetadata"
	// MemberCopyingBlocks knows every object and answers clients, and still fetches object data from its peers.
	MemberCopyingBlocks MemberPhase = "CopyingBlocks"
	// MemberActive holds a whole copy.
	MemberActive MemberPhase = "Active"
	// MemberDraining hands its data to its replacement.
	MemberDraining MemberPhase = "Draining"
	// MemberLeaving has been replaced, and is being stopped and released.
	MemberLeaving MemberPhase = "Leaving"
	// MemberLost has been given up with its data. It stays listed, with its volume's name, until its replacement is whole.
	MemberLost MemberPhase = "Lost"
)

// The annotations by which `platformd bucket store` tells the daemon that a loss is accepted. Their value is the
// revision of the cluster record that the operator saw, so that one left behind cannot apply to a later loss.
const (
	// AnnotationReset asks for an empty store.
	AnnotationReset = "platformd.dev/reset"
	// AnnotationRebuild asks to fill the lost replicas from those that remain.
	AnnotationRebuild = "platformd.dev/rebuild"
)

// ReplacePrefix starts the annotations by which `platformd bucket store replace` asks for a new member. The name of the old
// one follows it.
const ReplacePrefix = "replace.platformd.dev/"

// The values of such an annotation.
const (
	// ReplaceByMoving keeps the old member until the new one has all its data.
	ReplaceByMoving = "move"
	// ReplaceByGivingUp takes the old member for lost, unless it answers.
	ReplaceByGivingUp = "give-up"
)

// TaintRetire, on a node, moves a member whose volume is tied to it elsewhere.
const TaintRetire = "platformd.dev/retire"
