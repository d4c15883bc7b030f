package bucket

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/internal/naming"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/status"
)

// describe returns b with the status that a pass has found.
func describe(b *v1alpha1.SystemBucket, found finding, connection metav1.Condition, endpoint string) *v1alpha1.SystemBucket {
	b = b.DeepCopy()
	s := &b.Status
	if e := found.stored; e != nil {
		s.BucketID, s.BucketName, s.Endpoint = e.ID.String(), b.BucketName(), endpoint
		s.UsedBytes, s.Objects = e.Bytes, e.Objects
		s.DropsLeadingSlashes = !naming.IsExact(e.ID, e.Aliases)
		s.UnfilteredLifecycleRules = cmp.Or(found.unfilteredRules, s.UnfilteredLifecycleRules)
		// A quota that was changed by hand must not become the one to restore.
		if found.ready.Status == metav1.ConditionTrue {
			s.QuotaBytes, s.QuotaObjects = e.quota(), ptr.Deref(e.Quotas.MaxObjects, 0)
		}
	}
	// A bucket that has been refused from the start has no quota, whatever someone else has written here.
	if s.BucketID == "" {
		s.QuotaBytes, s.QuotaObjects = 0, 0
	}
	switch {
	case connection.Status == metav1.ConditionTrue:
		s.ConnectionRef = &v1alpha1.ConnectionRef{Name: b.ConnectionName()}
	case connection.Reason == v1alpha1.ReasonConfigMapTaken:
		s.ConnectionRef = nil
	}

	size := status.True(v1alpha1.ConditionSizeUpToDate, v1alpha1.ReasonApplied, "The store enforces the size.")
	s.RefusedSize = ""
	switch {
	case found.tooLarge != nil:
		s.RefusedSize = b.Spec.Size
		size = status.False(v1alpha1.ConditionSizeUpToDate, v1alpha1.ReasonQuotaPending, found.sizeMessage(b.Spec.Size))
	case s.QuotaBytes == 0 || s.QuotaBytes < sizeOf(b):
		size = status.False(v1alpha1.ConditionSizeUpToDate, v1alpha1.ReasonQuotaPending, "The quota is set once the bucket is ready.")
	}
	setConditions(b, found.ready, connection, size)
	return b
}

func sizeOf(b *v1alpha1.SystemBucket) int64 {
	quantity, _ := resource.ParseQuantity(b.Spec.Size) // allot reports a size that does not parse.
	return growth.Bytes(quantity)
}

func setConditions(b *v1alpha1.SystemBucket, conditions ...metav1.Condition) {
	s := &b.Status
	s.ObservedGeneration = b.Generation
	status.Set(&s.Conditions, b.Generation, conditions...)
	ready := status.Summarize(s.Conditions, v1alpha1.ConditionBucketReady, v1alpha1.ConditionConnectionReady)
	status.Set(&s.Conditions, b.Generation, ready)
	switch ready.Reason {
	case status.Ready:
		s.Phase = v1alpha1.PhaseReady
	case v1alpha1.ReasonWaitingForStore:
		s.Phase = v1alpha1.PhasePending
	case v1alpha1.ReasonDeleting, v1alpha1.ReasonBucketMissing:
		s.Phase = v1alpha1.PhaseInProgress
	default:
		s.Phase = v1alpha1.PhaseError
	}
}
