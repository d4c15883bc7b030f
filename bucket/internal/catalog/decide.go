package catalog

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/v1alpha1"
)

// RetryInterval is the wait for something that ends by itself: a node catching up, or an earlier deletion.
const RetryInterval = time.Second

// Input is what a reconcile has gathered about a SystemBucket that is not being deleted.
type Input struct {
	Bucket     *v1alpha1.SystemBucket
	Allocation Allocation
	// Own is the bucket that has the SystemBucket's owner alias, or nil.
	Own *Entry
	// StoreCaughtUp is set if the node that was asked knows all that its peers know.
	StoreCaughtUp bool
	// MissingSince is when an earlier reconcile first found the bucket missing, or zero.
	MissingSince time.Time
	// RecreateAfter is how long a bucket that once existed must stay missing before an empty one is made.
	RecreateAfter time.Duration
	Now           time.Time
}

// Action is what a reconcile does in Garage.
type Action string

// Only Create, Adopt and Update change anything in Garage.
const (
	// Refuse reports why the SystemBucket cannot be used.
	Refuse Action = "Refuse"
	// Retry starts again, because the allocation was made from another version of the SystemBucket.
	Retry Action = "Retry"
	// AwaitPurge waits for the purge loop to finish deleting an earlier bucket of this SystemBucket.
	AwaitPurge Action = "AwaitPurge"
	// AwaitStore waits until Garage's "no such bucket" can be trusted.
	AwaitStore Action = "AwaitStore"
	// Keep leaves a bucket that has not been read yet as the status describes it.
	Keep Action = "Keep"
	// Create makes the bucket, and gives it its quotas, keys and name.
	Create Action = "Create"
	// Adopt is Update for a bucket that the status does not name: a retained one, or one from before a restore or a crash.
	Adopt Action = "Adopt"
	// Update corrects the bucket's quotas, keys and name where they differ.
	Update Action = "Update"
)

// Decision is the next step for a SystemBucket.
type Decision struct {
	Action Action
	// Ready is the condition BucketReady once the action has succeeded.
	Ready metav1.Condition
	// Stored, if set, is the bucket whose usage is reported although the SystemBucket is refused.
	Stored *Entry
	// RequeueAfter, if set, is when to reconcile again.
	RequeueAfter time.Duration
	// MissingSince, if set, is when the bucket was first found missing. Keep it until the bucket exists again.
	MissingSince time.Time
}

// Decide returns the next step for a SystemBucket that is not being deleted.
func Decide(in Input) Decision {
	b := in.Bucket
	switch {
	case in.Allocation.IsRefused():
		return refuse(in)
	case in.Allocation.Quota == 0:
		return Decision{Action: Retry}
	case in.Own == nil:
		return decideCreation(in)
	case in.Own.IsDeleting():
		return Decision{
			Action:       AwaitPurge,
			Ready:        notReady(v1alpha1.ReasonDeleting, "The deletion of an earlier bucket of this name finishes first."),
			RequeueAfter: RetryInterval,
		}
	case !in.Own.IsRead() && in.Allocation.Quota == b.Status.QuotaBytes:
		return Decision{Action: Keep, Ready: provisioned()}
	case !in.Own.isReportedBy(b):
		return Decision{Action: Adopt, Ready: provisioned()}
	default:
		return Decision{Action: Update, Ready: provisioned()}
	}
}

func refuse(in Input) Decision {
	d := Decision{Action: Refuse, Ready: notReady(in.Allocation.Reason, in.Allocation.Message)}
	if in.Own != nil && in.Own.IsRead() && in.Own.isReportedBy(in.Bucket) {
		d.Stored = in.Own
	}
	return d
}

// decideCreation guards against making an empty bucket while the real one exists. It believes "no such bucket" only
// from a node that has caught up, and of a bucket that once existed, only if that still holds after RecreateAfter.
func decideCreation(in Input) Decision {
	if !in.StoreCaughtUp {
		return Decision{
			Action:       AwaitStore,
			Ready:        notReady(v1alpha1.ReasonWaitingForStore, "The store has just started, and may not know all of its buckets yet."),
			RequeueAfter: RetryInterval,
		}
	}
	if in.Bucket.Status.BucketID == "" {
		return Decision{Action: Create, Ready: provisioned()}
	}
	since := in.MissingSince
	if since.IsZero() {
		since = in.Now
	}
	left := in.RecreateAfter - in.Now.Sub(since)
	if left <= 0 {
		return Decision{Action: Create, Ready: provisioned(), MissingSince: since}
	}
	message := fmt.Sprintf("The store no longer has this bucket. If that still holds after %s, an empty one is made.", in.RecreateAfter)
	return Decision{Action: AwaitStore, Ready: notReady(v1alpha1.ReasonBucketMissing, message), RequeueAfter: left, MissingSince: since}
}
