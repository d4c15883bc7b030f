package lifecycle

import (
	"time"

	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// NeedsRead reports whether the object must be read before DecideApply. A first apply saves that request: it is a create,
// which fails if anything has the name.
func NeedsRead(p Progress) bool {
	return !p.Status.Untouched || p.Record.Spec.Adopt || p.Retries > 0
}

// ApplyInput is what DecideApply needs.
type ApplyInput struct {
	Progress Progress
	Policy   Policy
	Desired  manifest.Manifest
	// Live is the object that has the target's name, or nil.
	Live *Object
	// Deleted is the last object of that name as it was when it was deleted, if that is known.
	Deleted *Object
	Now     time.Time
}

// ApplyAction is what is done to make the object match its manifest.
type ApplyAction int

// The actions of an ApplyDecision.
const (
	// ApplyNothing finds the object as it should be, or beyond changing. Its readiness is checked next.
	ApplyNothing ApplyAction = iota
	ApplyCreate
	ApplyUpdate
	ApplyAdopt
	// ApplyRefuse ends the reconcile with the decision's Err.
	ApplyRefuse
	// ApplyFinished finds that a Job has completed and that its TTL has removed it. There is nothing left to check.
	ApplyFinished
)

// ApplyDecision is the result of DecideApply.
type ApplyDecision struct {
	Action ApplyAction
	Next   Progress
	Err    error
	Event  *Event
}

func refuse(p Progress, err error) ApplyDecision {
	return ApplyDecision{Action: ApplyRefuse, Next: p, Err: err}
}

// DecideApply says whether to create, update or adopt the object, or to leave it alone.
func DecideApply(in ApplyInput) ApplyDecision {
	p := in.Progress
	whose := ownershipOf(p.Record, p.Status.UID, in.Live)
	switch {
	case whose == absent:
		return decideCreate(in)
	case whose.isOurs():
		return decideUpdate(in, whose)
	case isBeingDeleted(in.Live):
		return refuse(p, transientError("someone else's %s is being deleted", p.target()))
	case whose == unowned && p.Record.Spec.Adopt && in.Desired.Object != nil:
		return ApplyDecision{Action: ApplyAdopt, Next: p, Event: normalEvent(v1alpha1.EventAdopted, "adopted %s", p.target())}
	}
	return refuse(p, notOursError(whose, p.target(), in.Live))
}

// decideCreate creates an absent object, unless it is meant to stay away.
func decideCreate(in ApplyInput) ApplyDecision {
	p := in.Progress
	if manifest.ExpiresWhenDone(in.Desired.Stored) {
		switch outcomeOfAbsentJob(in) {
		case jobCompleted:
			return ApplyDecision{Action: ApplyFinished, Next: jobFinished(in)}
		case jobNotSeenToComplete:
			return refuse(p, terminalError(v1alpha1.ReasonFailed,
				"%s has gone, and was not seen to complete; it is not run again until its declaration changes", p.target()))
		}
	}
	wasApplied := p.Status.Applied == in.Desired.Digest
	switch {
	case in.Desired.Object == nil:
		return refuse(p, terminalError(v1alpha1.ReasonMissing, "%s is missing, and its values are stored nowhere; make it again yourself", p.target()))
	case p.Record.Spec.ReportOnly && p.Status.WasReady && wasApplied:
		return refuse(p, terminalError(v1alpha1.ReasonMissing, "%s is missing, and drift is only reported", p.target()))
	}
	if p.Status.UID != "" && !p.IsConverging() {
		p.setPhase(in.Now, v1alpha1.RecordDegraded, v1alpha1.ReasonMissing, "it was deleted and is being made again")
	}
	p.Status.UID = ""
	p.Status.Finished = false
	decision := ApplyDecision{Action: ApplyCreate, Next: p}
	if wasApplied {
		decision.Event = normalEvent(v1alpha1.EventHealed, "%s had been deleted and was made again", p.target())
	}
	return decision
}

// decideUpdate records the live object as ours, and updates it if the manifest has changed.
func decideUpdate(in ApplyInput, whose ownership) ApplyDecision {
	p := in.Progress
	p.Status.UID = in.Live.GetUID()
	p.Status.Untouched = false
	p.Status.Adopted = isAdopted(p, in.Live)
	if whose == inherited {
		p.Status.WasReady = true // It may hold data from before the restore, so a failure must not delete it.
	}
	switch {
	case in.Desired.Object == nil || isBeingDeleted(in.Live):
		return ApplyDecision{Action: ApplyNothing, Next: p}
	case whose == ours && resumesWithOtherSecretValues(in):
		return refuse(p, ErrChanged)
	case p.Status.Applied == in.Desired.Digest:
		return ApplyDecision{Action: ApplyNothing, Next: p}
	}
	return ApplyDecision{Action: ApplyUpdate, Next: p}
}

// resumesWithOtherSecretValues reports whether a restarted program declares other values than its Secret holds. No digest
// covers those values, so only the live Secret can show it.
func resumesWithOtherSecretValues(in ApplyInput) bool {
	isResuming := in.Policy.Final && !in.Progress.Attached
	return isResuming && manifest.IsSecret(in.Live.GroupVersionKind()) && !manifest.HoldsValuesOf(in.Live, in.Desired.Object)
}

// Attach notes that live is the declared object. If it is the successor of a replaced one, the timeout starts.
func Attach(p Progress, live *Object, policy Policy, now time.Time) Progress {
	if p.isReplacing() && !isBeingDeleted(live) {
		p.setDeadline(now, policy.Timeout)
	}
	p.Attached = true
	return p
}

func isBeingDeleted(live *Object) bool { return live.GetDeletionTimestamp() != nil }
