package lifecycle

import (
	"strings"
	"time"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// FailureInput is what DecideFailure needs.
type FailureInput struct {
	Progress Progress
	Policy   Policy
	Failure  *Failure
	Now      time.Time
}

// FailureDecision is the result of DecideFailure.
type FailureDecision struct {
	Next Progress
	// CleanUp says that Next is Failing and not yet Failed: the object is removed, and CleanedUp follows.
	CleanUp bool
	Event   *Event
}

// DecideFailure ends a declaration. An object that it created and that was never ready is deleted first: its provider
// might otherwise finish building it, with nobody left to delete it. Any other object may hold data, and stays.
func DecideFailure(in FailureInput) FailureDecision {
	p := in.Progress
	text := in.Failure.message
	if last := p.Status.ObjectConditions; last != "" && !strings.Contains(text, last) {
		text += "; last conditions: " + last
	}
	event := warningEvent(v1alpha1.EventFailed, "%s", text)
	p.Cause = in.Failure.cause
	if p.Status.WasReady || p.Status.Adopted || p.Status.Untouched {
		p.Status.Deadline = nil
		p.setPhase(in.Now, v1alpha1.RecordFailed, in.Failure.reason, text)
		return FailureDecision{Next: p, Event: event}
	}
	p.setDeadline(in.Now, in.Policy.RemovalTimeout)
	p.setPhase(in.Now, v1alpha1.RecordFailing, in.Failure.reason, text)
	return FailureDecision{Next: p, CleanUp: true, Event: event}
}

// CleanUpWait is the time until a Failing resource checks again whether its object has gone.
func CleanUpWait(p Progress, policy Policy, now time.Time) time.Duration {
	return min(policy.PollInterval, p.timeLeft(now))
}

// CleanedUp goes from Failing to Failed, with the same reason.
func CleanedUp(p Progress, now time.Time) Progress {
	failure := StateOf(p.Status)
	if p.Status.Orphaned {
		failure.Message += "; its object is orphaned"
	}
	p.Status.Deadline = nil
	p.setPhase(now, v1alpha1.RecordFailed, failure.Reason, failure.Message)
	return p
}
