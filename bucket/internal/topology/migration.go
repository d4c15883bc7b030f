package topology

import (
	"slices"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// A migration is a change that the operator asks for and that moves data. To add one:
//
//  1. Add what asks for it to Desired or ObservedState, and fill that in in bucket/store.
//  2. Add a function that begins it to beginMigration. One that replaces a member, as relocating it would, only calls
//     addMember for its slot: statemachine.go then fills the new member and retires the old one. Any other also needs
//     steps of its own in the function advance.
//  3. Add a Migration and detect it in CurrentMigration. Give it a reason in bucket/store/v1alpha1/conditions.go, a message
//     in bucket/internal/storestatus/migration.go, and rows in docs/store.md and docs/troubleshooting.md.
//  4. Add rows to migration_test.go. In the model test, add an event that asks for it unless one does, and list its states
//     in mustReach. A refused migration counts as being at rest there; see asAsked.
//
// Lowering the replication factor takes more. A write needs only two replicas, so writes must stop before the one that stays
// is proven (resync.go). FactorFor, nextLayout and fillEmptySlots assume that the factor only rises, and prepareVolume in
// bucket/replica refuses a lower one. Garage exits when it meets another factor, so restart.go must stop the others first.

// beginMigration starts at most one migration, and only in a store that is healthy and up to date.
func (s *stateMachine) beginMigration() {
	rollingOut := slices.ContainsFunc(s.record.Members, s.observed.IsOutdated)
	if !s.observed.IsStable(s.record) || rollingOut || s.desired.Class == "" {
		return
	}
	// In order of precedence. Adding replicas comes first, because it makes the other migrations safer.
	for _, begin := range []func() (began bool){s.beginAddingReplicas, s.beginChangingClass} {
		if begin() {
			return
		}
	}
}

func (s *stateMachine) beginAddingReplicas() (began bool) {
	for slot := s.record.ReplicationFactor; slot < s.desired.Replicas; slot++ {
		s.addMember(slot)
	}
	return s.desired.Replicas > s.record.ReplicationFactor
}

// beginChangingClass replaces one member. The next follows when the store is stable again.
func (s *stateMachine) beginChangingClass() (began bool) {
	for _, m := range s.record.Members {
		if m.StorageClass != s.desired.Class {
			s.addMember(m.Slot)
			return true
		}
	}
	return false
}

// Migration is a change that is under way, waits to begin, or is refused.
type Migration int

const (
	// NoMigration means that the store is as the flags ask, or has no data to move.
	NoMigration Migration = iota
	// RefusedFewerReplicas means that three replicas are asked to become one.
	RefusedFewerReplicas
	// RefusedNoClass means that no claim can be made.
	RefusedNoClass
	// AddingReplicas means that one replica becomes three.
	AddingReplicas
	// ChangingClass means that some member is in another StorageClass than the desired one.
	ChangingClass
	// RollingOut means that pods restart for a new configuration. It moves no data, but holds the others back.
	RollingOut
)

// CurrentMigration returns the change to report on the Module.
func CurrentMigration(in Input) Migration {
	record, desired := in.Record, in.Desired
	inOtherClass := func(m v1alpha1.Member) bool { return m.StorageClass != desired.Class && !IsLost(m) }
	switch {
	case !HasData(record):
		return NoMigration
	case desired.Replicas < record.ReplicationFactor:
		return RefusedFewerReplicas
	case desired.ClassProblem != "":
		return RefusedNoClass
	// The record has the new factor as soon as the two new members begin to fill.
	case desired.Replicas > record.ReplicationFactor || Count(record.Members, IsFilling) > 1:
		return AddingReplicas
	case slices.ContainsFunc(record.Members, inOtherClass):
		return ChangingClass
	case slices.ContainsFunc(Filter(record.Members, HasRole), in.Observed.IsOutdated):
		return RollingOut
	}
	return NoMigration
}
