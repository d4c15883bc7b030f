package lifecycle

import (
	"cmp"
	"time"

	"github.com/platformd/platformd/pipeline/internal/readiness"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// The rules that say whether an object of some kind is ready are in package readiness. This file turns their answer into
// a phase.

// NoteConditions records the conditions of a converging object. The Event is nil unless they have changed.
func NoteConditions(p Progress, live *Object) (Progress, *Event) {
	conditions := readiness.ConditionsOf(live)
	if len(conditions) == 0 {
		return p, nil
	}
	text := conditions.String()
	if text == p.Status.ObjectConditions {
		return p, nil
	}
	p.Status.ObjectConditions = text
	return p, &Event{Reason: v1alpha1.EventConditions, Message: text, Warning: conditions.HasProblem()}
}

// IsTerminating reports whether a deletion makes the object not ready, whatever a check would say. A Job that its TTL is
// removing stays ready.
func IsTerminating(p Progress, live *Object) bool { return isBeingDeleted(live) && !p.Status.Finished }

// ReadinessInput is what DecideReadiness needs.
type ReadinessInput struct {
	Progress Progress
	// Missing says what the object lacks, or is "" if it is ready.
	Missing string
	Drift   DriftDecision
	Now     time.Time
}

// DecideReadiness sets the phase of a resource whose object exists. One that has been ready is Degraded and not
// Converging when it stops being so, and has no deadline.
func DecideReadiness(in ReadinessInput) Progress {
	p := in.Progress
	switch {
	case in.Drift.Reason == v1alpha1.ReasonFieldFight:
		p.setPhase(in.Now, v1alpha1.RecordDegraded, in.Drift.Reason, in.Drift.Message)
	case in.Missing == "":
		p.Status.WasReady = true
		p.Status.Deadline = nil
		p.Status.ObjectConditions = ""
		p.setPhase(in.Now, v1alpha1.RecordReady, cmp.Or(in.Drift.Reason, v1alpha1.ReasonReady), in.Drift.Message)
	case !p.IsConverging():
		p.setPhase(in.Now, v1alpha1.RecordDegraded, v1alpha1.ReasonNotReady, in.Missing)
	case p.Status.ObjectConditions != "":
		p.setPhase(in.Now, v1alpha1.RecordConverging, v1alpha1.ReasonNotReady, in.Missing+": "+p.Status.ObjectConditions)
	default:
		p.setPhase(in.Now, v1alpha1.RecordConverging, v1alpha1.ReasonNotReady, in.Missing)
	}
	return p
}
