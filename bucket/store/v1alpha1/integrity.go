package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionIntegrityReady is false while a member has damaged data.
const ConditionIntegrityReady = "IntegrityReady"

// Reasons of IntegrityReady.
const (
	ReasonNoDamageFound = "NoDamageFound"
	ReasonRepairing     = "Repairing"
	ReasonObjectsLost   = "ObjectsLost"
)

// ReasonMetadataDamaged is a reason of IntegrityReady while the store can mend that, and of StorageReady when it cannot.
const ReasonMetadataDamaged = "MetadataDamaged"

// MemberIntegrity says how safe the data on one member is. It stays as it is while the member does not answer.
type MemberIntegrity struct {
	// Name is the member's.
	Name string `json:"name"`
	// Unchecked is set if the pod's helper image is too old to check its data.
	// +optional
	Unchecked bool `json:"unchecked,omitempty"`

	// LastScrubTime is when the member last finished checking all of its blocks.
	// +optional
	LastScrubTime *metav1.Time `json:"lastScrubTime,omitempty"`
	// ScrubDeadline is when the next scrub counts as late.
	// +optional
	ScrubDeadline *metav1.Time `json:"scrubDeadline,omitempty"`
	// Scrubbing is set while a scrub runs.
	// +optional
	Scrubbing bool `json:"scrubbing,omitempty"`

	// CorruptBlocks had wrong content, are needed by an object, and are not repaired yet.
	// +optional
	CorruptBlocks int64 `json:"corruptBlocks"`
	// MissingBlocks are gone from the volume, are needed by an object, and are not repaired yet.
	// +optional
	MissingBlocks int64 `json:"missingBlocks"`
	// WaitingBlocks are in the queue to be fetched, checked or freed. Those that have not failed count in whole hundreds.
	// +optional
	WaitingBlocks int64 `json:"waitingBlocks"`
	// CorruptionsFound counts the corrupt blocks that were ever found on this volume, repaired or not.
	// +optional
	CorruptionsFound int64 `json:"corruptionsFound"`

	// LastSnapshotTime is when the newest snapshot of the metadata was taken.
	// +optional
	LastSnapshotTime *metav1.Time `json:"lastSnapshotTime,omitempty"`
	// SnapshotProblem says why the last snapshot failed.
	// +optional
	SnapshotProblem string `json:"snapshotProblem,omitempty"`
	// MetadataDamage says what is wrong with the member's database.
	// +optional
	MetadataDamage string `json:"metadataDamage,omitempty"`
	// MetadataDamageTime is when that was found.
	// +optional
	MetadataDamageTime *metav1.Time `json:"metadataDamageTime,omitempty"`
}
