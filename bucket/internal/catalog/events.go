package catalog

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
)

// Event is a Kubernetes event about a SystemBucket.
type Event struct{ Type, Reason, Message string }

// Events returns what to announce once the status of after has replaced that of before.
func Events(before, after *v1alpha1.SystemBucket) []Event {
	var events []Event
	if before.Status.QuotaBytes != 0 && after.Status.QuotaBytes > before.Status.QuotaBytes {
		events = append(events, Event{corev1.EventTypeNormal, "QuotaRaised", "The quota is now " + growth.Format(after.Status.QuotaBytes) + "."})
	}

	previous := meta.FindStatusCondition(before.Status.Conditions, v1alpha1.ConditionReady)
	ready := meta.FindStatusCondition(after.Status.Conditions, v1alpha1.ConditionReady)
	reasonChanged := previous == nil || previous.Reason != ready.Reason
	sizeNewlyRefused := after.Status.RefusedSize != "" && after.Status.RefusedSize != before.Status.RefusedSize
	bucketIsNew := before.Status.BucketID != after.Status.BucketID
	switch {
	case !reasonChanged && sizeNewlyRefused:
		size := meta.FindStatusCondition(after.Status.Conditions, v1alpha1.ConditionSizeUpToDate)
		events = append(events, Event{corev1.EventTypeWarning, size.Reason, size.Message})
	case reasonChanged && after.Status.Phase == v1alpha1.PhaseError:
		events = append(events, Event{corev1.EventTypeWarning, ready.Reason, ready.Message})
	case reasonChanged && after.Status.Phase == v1alpha1.PhaseReady && bucketIsNew:
		events = append(events, Event{corev1.EventTypeNormal, v1alpha1.ReasonProvisioned, "Bucket " + after.Status.BucketName + " is ready."})
	}
	return events
}
