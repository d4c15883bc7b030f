package topology

import (
	"slices"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// A migration is a change that the operator asks for and that moves data. To add one:
//
//  1. Add what asks for it to Desired or ObservedState, and fill that in in bucket/store.
//  2. If it replaces a member, add a MoveCause in move.go: statemachine.go then fills the new member and retires the old
//     one. Any other needs a function that begins it in beginMigration, and steps of its own in advance, as shrink.go has.
//  3. Add a Migration and detect it in CurrentMigration. Give it a reason in bucket/store/v1alpha1/conditions.go, a message
//     in bucket/internal/storestatus/migration.go, and rows in docs/store.md and docs/troubleshooting.md.
//  4. Add rows to migration_test.go. In the model test, add an event that asks for it unless one does, and list its states
//     in mustReach.

// beginMigration starts at most one migration, and only in a store that is healthy and up to date.
func (s *stateMachine) beginMigration() {
	if !s.observed.IsStable(s.record) || s.isRollingOut() {
		return
	}
	// In order of precedence. More replicas make a move safer, and fewer leave less to move.
	for _, begin := range []func() (began bool){s.beginAddingReplicas, s.beginShrink, s.beginMove} {
		if begin() {
			return
		}
	}
}

func (s *stateMachine) mayAddReplicas() bool {
	return s.desired.Replicas > s.record.ReplicationFactor && s.mayRestartKeeper()
}

func (s *stateMachine) beginAddingReplicas() (began bool) {
	if !s.mayAddReplicas() {
		return false
	}
	for slot := s.record.ReplicationFactor; slot < s.desired.Replicas; slot++ {
		s.addMember(slot)
	}
	return true
}

// Migration is a change that is under way, waits to begin, or is refused.
type Migration int

const (
	// NoMigration means that the store is as the flags ask, or has no data to move.
	NoMigration Migration = iota
	// RefusedFewerReplicas means that three replicas are to become one, and a gateway is too old to pause writes.
	RefusedFewerReplicas
	// RemovingReplicas means that three replicas become one.
	RemovingReplicas
	// ShrinkGivenUp means that they were to, and stay three.
	ShrinkGivenUp
	// RefusedNoClass means that no claim can be made.
	RefusedNoClass
	// AddingReplicas means that one replica becomes three.
	AddingReplicas
	// ChangingClass means that some member is in another StorageClass than the desired one.
	ChangingClass
	// Enlarging means that members move because their volumes do not grow.
	Enlarging
	// RollingOut means that pods restart for a new configuration or a larger volume. It moves no data, but holds the others back.
	RollingOut
)

// CurrentMigration returns the change to report in MigrationReady. A move to another node has a condition of its own.
func CurrentMigration(in Input) Migration {
	record, desired := in.Record, in.Desired
	inOtherClass := func(m v1alpha1.Member) bool { return m.StorageClass != desired.Class && !IsLost(m) }
	isRemoved := func(m v1alpha1.Member) bool { return IsLeaving(m) && m.Slot >= record.ReplicationFactor }
	wantsFewer := desired.Replicas < record.ReplicationFactor
	isRollingOut := slices.ContainsFunc(Filter(record.Members, HasRole), in.Observed.AwaitsRestart)
	switch {
	case !HasData(record):
		return NoMigration
	case record.Shrink != nil && !IsShrinking(record):
		return ShrinkGivenUp
	case wantsFewer && slices.ContainsFunc(record.Members, in.Observed.cannotPause) && !isRollingOut:
		return RefusedFewerReplicas
	case wantsFewer || slices.ContainsFunc(record.Members, isRemoved):
		return RemovingReplicas
	case desired.ClassProblem != "":
		return RefusedNoClass
	// The record has the new factor as soon as the two new members begin to fill.
	case desired.Replicas > record.ReplicationFactor || Count(record.Members, IsFilling) > 1:
		return AddingReplicas
	case slices.ContainsFunc(record.Members, inOtherClass):
		return ChangingClass
	case slices.ContainsFunc(Filter(record.Members, IsSource), in.MovesFor(MovesForSize)):
		return Enlarging
	case isRollingOut:
		return RollingOut
	}
	return NoMigration
}
