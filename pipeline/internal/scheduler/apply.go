// Package scheduler decides the order among the resources of a Run: which may be applied, which must be gone before
// which, and which are kept. It does no I/O, and the time is an input.
//
// There is no global order for applying. Each resource asks BlockerOf whenever one of its dependencies changes.
package scheduler

import (
	"slices"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// Outcome is how a resource looks to those that depend on it.
type Outcome int

// The outcomes of a dependency.
const (
	// Pending is not ready, or has yet to reconcile a change.
	Pending Outcome = iota
	Ready
	// Failed has failed, waits for one that has, or is not declared at all.
	Failed
)

// Dependency is one of the resources that another depends on.
type Dependency struct {
	ID      string
	Outcome Outcome
}

// Blocker says why a resource must wait.
type Blocker struct {
	Phase           v1alpha1.RecordPhase
	Reason, Message string
}

// BlockerOf returns nil if a resource with these dependencies may be applied. A failed dependency is named before a pending
// one, since waiting is then of no use.
func BlockerOf(dependencies []Dependency) *Blocker {
	for _, dependency := range slices.Backward(dependencies) {
		if dependency.Outcome == Failed {
			return &Blocker{v1alpha1.RecordPending, v1alpha1.ReasonDependencyFailed, "it depends on " + dependency.ID + ", which has failed"}
		}
	}
	for _, dependency := range dependencies {
		if dependency.Outcome == Pending {
			return &Blocker{v1alpha1.RecordPending, v1alpha1.ReasonDependencyPending, "it waits for " + dependency.ID}
		}
	}
	return nil
}

// Interest is the change of a dependency for which a dependent must be reconciled again.
type Interest int

// The results of InterestIn.
const (
	InNothing Interest = iota
	// InOutcome waits for the dependency to become ready, to fail, or to get a new try.
	InOutcome
	// InObject has read values from the dependency's object, and must follow them.
	InObject
)

// InterestIn says what a dependent that has just seen this outcome must hear of. readsObject says that its manifest
// refers to the dependency's object.
func InterestIn(outcome Outcome, readsObject bool) Interest {
	switch {
	case outcome != Ready:
		return InOutcome
	case readsObject:
		return InObject
	}
	return InNothing
}

// Change is what a reconcile of a dependency has found.
type Change struct {
	IsReady, FailedChanged, ObjectChanged bool
}

// IsMetBy reports whether a dependent with this interest must be reconciled again.
func (i Interest) IsMetBy(change Change) bool {
	switch i {
	case InOutcome:
		return change.IsReady || change.FailedChanged
	case InObject:
		return change.ObjectChanged
	}
	return false
}
