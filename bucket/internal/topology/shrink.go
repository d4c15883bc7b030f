package topology

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// Three replicas become one in these steps:
//
//  1. The record gets a Shrink, and the gateways refuse writes. That pause ends by itself unless the daemon renews it.
//  2. The member of slot 0 is proven to hold everything, and the pause is sealed, so that it no longer ends; see shrinkproof.go.
//  3. The record gets the factor 1, and the other two members leave. There is no way back from here.
//  4. The member that stays restarts with that factor, and its pause is ended.
//
// Before step 3 the attempt can be given up, which only ends the pause.

// IsShrinking reports whether writes are to be paused for the proof.
func IsShrinking(record v1alpha1.Cluster) bool {
	return record.Shrink != nil && record.Shrink.GaveUp == ""
}

// Keeper returns the member that stays. All members are Active while the store is shrinking.
func Keeper(record v1alpha1.Cluster) v1alpha1.Member {
	for _, m := range record.Members {
		if m.Slot == 0 && IsSource(m) {
			return m
		}
	}
	return v1alpha1.Member{}
}

func (s *stateMachine) mayShrink() bool {
	isWanted := s.desired.Replicas < s.record.ReplicationFactor && s.record.Shrink == nil
	return isWanted && s.mayRestartKeeper() && !slices.ContainsFunc(s.record.Members, s.observed.cannotPause)
}

func (s *stateMachine) beginShrink() (began bool) {
	if !s.mayShrink() {
		return false
	}
	s.record.Shrink = &v1alpha1.Shrink{
		StartedAt: metav1.NewTime(s.observed.Now).Rfc3339Copy(),
		Timeout:   metav1.Duration{Duration: s.desired.ShrinkTimeout},
	}
	return true
}

// mayRestartKeeper reports whether the member of slot 0 would come back from the restart that a new factor takes.
func (s *stateMachine) mayRestartKeeper() bool {
	state := s.observed.Of(Keeper(s.record))
	return !state.Site.IsTied() && !state.IsClaimTerminating()
}

func (o *ObservedState) cannotPause(m v1alpha1.Member) bool {
	node := o.Of(m).Node
	return node != nil && !node.CanPause
}

// followShrink finishes an attempt, gives it up or forgets it.
func (s *stateMachine) followShrink() {
	shrink := s.record.Shrink
	if shrink == nil {
		return
	}
	keeper := Keeper(s.record)
	progress := s.observed.Of(keeper).Resync
	switch {
	// Another timeout is how an operator asks for another attempt.
	case s.desired.Replicas >= s.record.ReplicationFactor, s.desired.ShrinkTimeout != shrink.Timeout.Duration:
		s.record.Shrink = nil
	case shrink.GaveUp != "":
	case len(LostMembers(s.record, s.observed)) > 0, slices.ContainsFunc(s.record.Members, s.observed.IsStranded):
		shrink.GaveUp = "a replica was lost"
	case !s.mayRestartKeeper():
		shrink.GaveUp = keeper.Name + " would not have come back from a restart"
	case progress.Proven:
		s.switchToOne()
	case s.observed.Now.Sub(shrink.StartedAt.Time) > shrink.Timeout.Duration:
		shrink.GaveUp = "time ran out while " + keeper.Name + " " + cmp.Or(progress.Detail, "waits for all replicas to be connected")
	}
}

func (s *stateMachine) switchToOne() {
	s.record.Shrink = nil
	s.record.ReplicationFactor = 1
	for _, m := range s.members(func(m v1alpha1.Member) bool { return m.Slot > 0 }) {
		m.Phase = v1alpha1.MemberLeaving
	}
}

// stillRunsAsOneOfThree reports whether the member that stays has yet to be stopped. Until then it needs the others to
// answer reads.
func stillRunsAsOneOfThree(record v1alpha1.Cluster, observed *ObservedState) bool {
	keeper := Keeper(record)
	pod := observed.Of(keeper).Pod
	return observed.Responds(keeper) && pod.Factor > record.ReplicationFactor
}

// dueForResume returns the members that refuse writes for no reason any more. One that has the old factor goes on refusing:
// the two that are leaving could acknowledge a write without it.
func dueForResume(record v1alpha1.Cluster, observed *ObservedState) []v1alpha1.Member {
	if IsShrinking(record) {
		return nil
	}
	return Filter(Filter(record.Members, observed.isInCluster(record)), func(m v1alpha1.Member) bool { return observed.Of(m).Node.Paused })
}
