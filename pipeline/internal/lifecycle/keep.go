package lifecycle

import (
	"time"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// KeepAction is what is done about a resource that has outlived its declaration. Package scheduler says which do.
type KeepAction int

// The results of DecideKeep.
const (
	// KeepNothing finds no Record, so there is nothing to keep.
	KeepNothing KeepAction = iota
	// KeepExpire starts the removal.
	KeepExpire
	// KeepStart is KeepHeal for a Record that does not say yet that it is kept. KeptEvent follows.
	KeepStart
	// KeepHeal reconciles the manifest that the Record holds.
	KeepHeal
)

// DecideKeep says what to do about a resource that is kept until the given time.
func DecideKeep(p Progress, until, now time.Time) KeepAction {
	switch {
	case p.Record == nil:
		return KeepNothing
	case !now.Before(until):
		return KeepExpire
	case p.Record.Spec.KeptUntil == nil:
		return KeepStart
	}
	return KeepHeal
}

// KeptEvent reports that keeping has started.
func KeptEvent(p Progress, until time.Time) *Event {
	return normalEvent(v1alpha1.EventKept, "%s is kept until %s", p.target(), until.UTC().Format(time.RFC3339))
}
