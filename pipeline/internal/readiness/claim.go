package readiness

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/platformd/platformd/pipeline/internal/manifest"
)

// A claim whose class binds only for a consumer stays Pending until a pod uses it, and that pod may be waiting for the
// claim. So it counts as ready, but only on evidence: a claim of a misspelt class looks just the same.

// PendingClaim is what could be found out about a Pending claim that names a class.
type PendingClaim struct {
	Class string
	// Mode is the class's binding mode, unless ClassErr says why that is not known.
	Mode     storagev1.VolumeBindingMode
	ClassErr error
	// HasNode says that the scheduler has placed a consumer.
	HasNode bool
	// Events are the claim's. They are read only when reading the class is forbidden.
	Events []corev1.Event
}

// IsPendingClaim reports whether an object is a Pending claim that names a class. Its Input then needs a Claim.
func IsPendingClaim(live *unstructured.Unstructured) bool {
	return manifest.IsClaim(live) && classOf(live) != "" && manifest.StringAt(live.Object, "status", "phase") == string(corev1.ClaimPending)
}

// PendingClaimOf fills in what the claim itself says.
func PendingClaimOf(live *unstructured.Unstructured) *PendingClaim {
	return &PendingClaim{Class: classOf(live), HasNode: live.GetAnnotations()["volume.kubernetes.io/selected-node"] != ""}
}

func classOf(claim *unstructured.Unstructured) string {
	return manifest.StringAt(claim.Object, "spec", "storageClassName")
}

// missing says what is missing, or "" if the claim only waits for its consumer.
func (c PendingClaim) missing() string {
	switch {
	case c.ClassErr == nil && c.Mode == storagev1.VolumeBindingWaitForFirstConsumer:
		return ""
	case c.ClassErr == nil:
		return "it is not bound yet"
	case apierrors.IsNotFound(c.ClassErr):
		return fmt.Sprintf("its StorageClass %s does not exist; check the spelling, or create it", c.Class)
	case !apierrors.IsForbidden(c.ClassErr):
		return fmt.Sprintf("its StorageClass %s cannot be read: %v", c.Class, c.ClassErr)
	case c.HasNode:
		return ""
	}
	switch event := lastBindingEvent(c.Events); event.Reason {
	case "":
		return fmt.Sprintf("it is not bound, and nothing shows yet that its StorageClass %s waits for a consumer; "+
			"if it does, let the account get storageclasses or list events", c.Class)
	case provisioningFailed:
		return "it is not bound: " + event.Message
	}
	return ""
}

// The reasons of the events by which Kubernetes's volume binder says why a claim is Pending.
const (
	waitForFirstConsumer = "WaitForFirstConsumer"
	waitForPodScheduled  = "WaitForPodScheduled"
	provisioningFailed   = "ProvisioningFailed"
)

func lastBindingEvent(events []corev1.Event) (last corev1.Event) {
	var lastSeen time.Time
	for _, event := range events {
		isAboutBinding := slices.Contains([]string{waitForFirstConsumer, waitForPodScheduled, provisioningFailed}, event.Reason)
		if isAboutBinding && !event.LastTimestamp.Time.Before(lastSeen) {
			last = event
			lastSeen = event.LastTimestamp.Time
		}
	}
	return last
}
