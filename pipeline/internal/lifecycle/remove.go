package lifecycle

import (
	"cmp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// StartRemoval enters the phase Removing. A Failing resource is already waiting for its object to go, and keeps its deadline.
func StartRemoval(p Progress, removalTimeout time.Duration, now time.Time) Progress {
	if p.Status.Phase == v1alpha1.RecordRemoving {
		return p
	}
	if p.Status.Phase != v1alpha1.RecordFailing {
		p.setDeadline(now, removalTimeout)
	}
	p.Retries = 0
	p.setPhase(now, v1alpha1.RecordRemoving, v1alpha1.ReasonRemoving, "")
	return p
}

// AwaitRemoval records what a removal waits for, and returns the time until the next try.
func AwaitRemoval(p Progress, waitingFor string, now time.Time) (Progress, time.Duration) {
	p.Retries++
	p.setPhase(now, v1alpha1.RecordRemoving, v1alpha1.ReasonRemoving, waitingFor)
	return p, min(backoff(p.Retries, 100*time.Millisecond, 5*time.Second), p.timeLeft(now))
}

// RecordDeleted forgets the Record, so that a new declaration of the same object starts afresh.
func RecordDeleted(p Progress) Progress {
	p.Record = nil
	p.Status = v1alpha1.RecordStatus{}
	return p
}

// HasObjectToRemove reports whether removal needs the object's cluster at all.
func HasObjectToRemove(p Progress) bool { return !p.Status.Untouched && !p.Status.Orphaned }

// DeleteInput is what DecideDelete needs.
type DeleteInput struct {
	Progress Progress
	// Live is the object that has the target's name, or nil.
	Live *Object
	// JustDeleted says that this reconcile has already sent a delete.
	JustDeleted bool
}

// DeleteAction is what is done to the live object of a resource that is removed, or that has failed.
type DeleteAction int

// The actions of a DeleteDecision.
const (
	// DeleteNothing finds no object of ours.
	DeleteNothing DeleteAction = iota
	// DeleteObject deletes the live object by its UID. RestartRemovalTimeout follows, and another decision.
	DeleteObject
	// DeleteAwait finds that the object is on its way out.
	DeleteAwait
	// DeleteRelease takes the Run's label and annotation off an adopted object. ForgetObject follows.
	DeleteRelease
	// DeleteSpare leaves the object of a failed resource in place after all.
	DeleteSpare
)

// DeleteDecision is the result of DecideDelete.
type DeleteDecision struct {
	Action DeleteAction
	Next   Progress
}

// DecideDelete says whether the live object is ours to delete.
func DecideDelete(in DeleteInput) DeleteDecision {
	p := in.Progress
	whose := ownershipOf(p.Record, p.Status.UID, in.Live)
	switch {
	case !whose.isOurs():
		return DeleteDecision{Action: DeleteNothing, Next: ForgetObject(p)}
	case whose == inherited && p.Status.Phase == v1alpha1.RecordFailing:
		// The resource failed before it could see that its object is a restored one, which counts as having been ready.
		p.Status.UID = in.Live.GetUID()
		p.Status.WasReady = true
		return DeleteDecision{Action: DeleteSpare, Next: p}
	case isAdopted(p, in.Live):
		return DeleteDecision{Action: DeleteRelease, Next: p}
	case in.JustDeleted || isBeingDeleted(in.Live):
		return DeleteDecision{Action: DeleteAwait, Next: p}
	}
	return DeleteDecision{Action: DeleteObject, Next: p}
}

// ForgetObject notes that no object of the Record is left.
func ForgetObject(p Progress) Progress {
	p.Status.Untouched = true
	p.Status.UID = ""
	p.Status.Applied = ""
	p.Status.Fields = ""
	p.Status.AppliedFields = ""
	p.Status.Adopted = false
	p.Status.WasReady = false
	return p
}

// ReleasedEvent reports that DeleteRelease has succeeded.
func ReleasedEvent(target v1alpha1.Target) *Event {
	return normalEvent(v1alpha1.EventReleased, "%s had been adopted, and is left in place", target)
}

// RestartRemovalTimeout gives the object its full time to go.
func RestartRemovalTimeout(p Progress, removalTimeout time.Duration, now time.Time) Progress {
	p.setDeadline(now, removalTimeout)
	return p
}

// MayGoWithNamespace reports whether a refusal could come from the deletion of the Run's namespace. That takes the
// account's rights away first, and then deletes the object anyway.
func MayGoWithNamespace(p Progress, err error) bool {
	isInRunsNamespace := p.Record.Spec.KubeconfigSecret == "" && p.target().Namespace == p.Record.Namespace
	return isInRunsNamespace && apierrors.IsForbidden(err)
}

// RemovalInput is what DecideRemoval needs.
type RemovalInput struct {
	Progress Progress
	// Last is the last decision about the object, and Live that object. Neither counts if Err is set.
	Last DeleteAction
	Live *Object
	// Err is the error of reading, deleting or releasing the object.
	Err error
	// GoesWithNamespace says that MayGoWithNamespace holds, and that the namespace is indeed being deleted.
	GoesWithNamespace bool
	// UnreachableFor is how long the Run's removals have been failing in the object's cluster.
	UnreachableFor time.Duration
	RemovalTimeout time.Duration
	Now            time.Time
}

// RemovalDecision is the result of DecideRemoval. Its zero value says that the object is dealt with.
type RemovalDecision struct {
	// WaitingFor says why the object is still there.
	WaitingFor string
	// GiveUp asks for Orphan, but only if the Record can be read. If it cannot, the Run's own cluster has an outage, which
	// must not make an orphan: RestartRemovalTimeout follows instead.
	GiveUp bool
}

// DecideRemoval says whether the removal of an object is done, must wait, or has waited long enough.
func DecideRemoval(in RemovalInput) RemovalDecision {
	var waitingFor string
	switch {
	case in.GoesWithNamespace:
		return RemovalDecision{}
	case in.Err != nil:
		waitingFor = "it cannot be removed: " + in.Err.Error()
	case in.Last == DeleteAwait:
		waitingFor = "it is held by the finalizers " + cmp.Or(strings.Join(in.Live.GetFinalizers(), ", "), "of its own kind")
	default:
		return RemovalDecision{}
	}
	isOverdue := in.Progress.timeLeft(in.Now) == 0 || in.UnreachableFor >= in.RemovalTimeout
	return RemovalDecision{WaitingFor: waitingFor, GiveUp: isOverdue}
}

// Orphan leaves the object behind, and says so.
func Orphan(p Progress, waitingFor string, removalTimeout time.Duration) (Progress, *Event) {
	p.Status.Orphaned = true
	return p, warningEvent(v1alpha1.EventOrphaned, "%s is left behind after %s: %s; delete it yourself", p.target(), removalTimeout, waitingFor)
}
