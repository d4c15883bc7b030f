package catalog

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/internal/naming"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/status"
)

// Observation is what one reconcile has learnt about a SystemBucket.
type Observation struct {
	Allocation Allocation
	// Stored is the bucket in Garage. It is nil if there is none, or Garage was not asked.
	Stored *Entry
	// UnfilteredRules is nil if the bucket's lifecycle rules were not read.
	UnfilteredRules *int32
	// Endpoint is the store's S3 URL, and empty until its Service exists.
	Endpoint string
	// Ready is the condition BucketReady.
	Ready metav1.Condition
	// Connection is the condition ConnectionReady.
	Connection metav1.Condition
}

func provisioned() metav1.Condition {
	return status.True(v1alpha1.ConditionBucketReady, v1alpha1.ReasonProvisioned, "The bucket exists, with its quotas and keys.")
}

func notReady(reason, message string) metav1.Condition {
	return status.False(v1alpha1.ConditionBucketReady, reason, message)
}

// StoreNotReady returns the condition BucketReady while the store cannot be asked. A refusal that does not depend on
// the store is reported all the same.
func StoreNotReady(allocation Allocation, storeReason string) metav1.Condition {
	// Only the store knows who holds a name.
	if allocation.IsRefused() && allocation.Reason != v1alpha1.ReasonNameTaken {
		return notReady(allocation.Reason, allocation.Message)
	}
	return notReady(v1alpha1.ReasonWaitingForStore, fmt.Sprintf("The store is not ready (%s); see `kubectl get module/system-s3`.", storeReason))
}

// CreationFailed returns the condition BucketReady after an error, for a SystemBucket that has never had a bucket.
func CreationFailed() metav1.Condition {
	return notReady(v1alpha1.ReasonWaitingForStore, "The store did not make the bucket; the daemon tries again, and its log says why.")
}

// WithStatus returns a copy of b with the status that follows from an observation.
func WithStatus(b *v1alpha1.SystemBucket, observed Observation, now time.Time) *v1alpha1.SystemBucket {
	b = b.DeepCopy()
	s := &b.Status
	if observed.Stored != nil {
		setStoredFields(b, observed)
	}
	// A bucket that has been refused from the start has no quota, whatever someone else has written here.
	if s.BucketID == "" {
		s.QuotaBytes = 0
		s.QuotaObjects = 0
	}
	switch {
	case observed.Connection.Status == metav1.ConditionTrue:
		s.ConnectionRef = &v1alpha1.ConnectionRef{Name: b.ConnectionName()}
	case observed.Connection.Reason == v1alpha1.ReasonConfigMapTaken:
		s.ConnectionRef = nil
	}
	s.RefusedSize = ""
	if observed.Allocation.TooLarge != nil {
		s.RefusedSize = b.Spec.Size
	}
	setConditions(b, now, observed.Ready, observed.Connection, sizeCondition(b, observed.Allocation))
	return b
}

// setStoredFields sets the fields that are read back from Garage.
func setStoredFields(b *v1alpha1.SystemBucket, observed Observation) {
	s := &b.Status
	stored := observed.Stored
	s.BucketID = stored.ID.String()
	s.BucketName = b.BucketName()
	s.Endpoint = observed.Endpoint
	s.UsedBytes = stored.Bytes
	s.Objects = stored.Objects
	s.DropsLeadingSlashes = !naming.IsExact(stored.ID, stored.Aliases)
	if observed.UnfilteredRules != nil {
		s.UnfilteredLifecycleRules = observed.UnfilteredRules
	}
	// The quotas of a refused bucket have not been corrected. One that was changed by hand must not reach the status,
	// because heldQuota trusts a quota on which Garage and the status agree.
	if observed.Ready.Status == metav1.ConditionTrue {
		s.QuotaBytes = stored.Quota()
		s.QuotaObjects = ptr.Deref(stored.Quotas.MaxObjects, 0)
	}
}

func sizeCondition(b *v1alpha1.SystemBucket, allocation Allocation) metav1.Condition {
	const condition = v1alpha1.ConditionSizeUpToDate
	switch {
	case allocation.TooLarge != nil:
		return status.False(condition, v1alpha1.ReasonQuotaPending, allocation.tooLargeMessage(b.Spec.Size))
	case b.Status.QuotaBytes == 0 || b.Status.QuotaBytes < parseSize(b.Spec.Size):
		return status.False(condition, v1alpha1.ReasonQuotaPending, "The quota is set once the bucket is ready.")
	default:
		return status.True(condition, v1alpha1.ReasonApplied, "The store enforces the size.")
	}
}

// WithDeletionPostponed returns a copy of b whose status says that its deletion waits for the store.
func WithDeletionPostponed(b *v1alpha1.SystemBucket, now time.Time) *v1alpha1.SystemBucket {
	b = b.DeepCopy()
	setConditions(b, now, notReady(v1alpha1.ReasonDeleting, "The deletion waits for the store; see `kubectl get module/system-s3`."))
	return b
}

// WithDeletionProgress returns a copy of b whose status says what is left to delete.
func WithDeletionProgress(b *v1alpha1.SystemBucket, left Entry, now time.Time) *v1alpha1.SystemBucket {
	b = b.DeepCopy()
	b.Status.UsedBytes = left.Bytes
	b.Status.Objects = left.Objects
	setConditions(b, now, notReady(v1alpha1.ReasonDeleting, fmt.Sprintf("Keys are cut off, and %d objects are left to delete.", left.Objects)))
	return b
}

// setConditions also sets what follows from them: the condition Ready and the phase.
func setConditions(b *v1alpha1.SystemBucket, now time.Time, conditions ...metav1.Condition) {
	s := &b.Status
	set := func(condition metav1.Condition) {
		condition.LastTransitionTime = metav1.NewTime(now) // It is used only if the condition's status changes.
		status.Set(&s.Conditions, b.Generation, condition)
	}
	for _, condition := range conditions {
		set(condition)
	}
	ready := status.Summarize(s.Conditions, v1alpha1.ConditionBucketReady, v1alpha1.ConditionConnectionReady)
	set(ready)
	s.Phase = phaseOf(ready)
	s.ObservedGeneration = b.Generation
}

func phaseOf(ready metav1.Condition) v1alpha1.Phase {
	switch ready.Reason {
	case status.Ready:
		return v1alpha1.PhaseReady
	case v1alpha1.ReasonWaitingForStore:
		return v1alpha1.PhasePending
	case v1alpha1.ReasonDeleting, v1alpha1.ReasonBucketMissing:
		return v1alpha1.PhaseInProgress
	default:
		return v1alpha1.PhaseError
	}
}
