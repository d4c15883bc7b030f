package engine

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/message"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/status"
)

const maxBlockers = 5

// Summary is the state of a whole Run.
type Summary struct {
	Counts v1alpha1.Counts
	// Blockers has causes before their effects.
	Blockers []v1alpha1.Blocker
	// Settled is false while a resource has yet to reconcile a change.
	Settled bool
	// Orphans are the objects that teardown has left behind.
	Orphans []string
}

// Idle reports whether the Driver has nothing to look after.
func (s Summary) Idle() bool { return s.Counts.Total+s.Counts.Removing+s.Counts.Kept == 0 }

// Summary takes time in proportion to the number of resources.
func (d *Driver) Summary() Summary {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := Summary{Settled: true, Orphans: d.removals.listOrphans()}
	for _, r := range d.resources {
		s.Settled = s.Settled && !r.stale
		switch r.goal.intent {
		case intentApply:
			s.addDeclared(r.spec.ID, r.state)
		case intentKeep:
			s.Counts.Kept++
		case intentRemove:
			s.addRemoving(r.spec.ID, r.state)
		}
	}
	slices.SortFunc(s.Blockers, func(a, b v1alpha1.Blocker) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.ID, b.ID)) })
	s.Blockers = slices.Clip(s.Blockers[:min(len(s.Blockers), maxBlockers)])
	return s
}

func (s *Summary) addDeclared(id string, state lifecycle.State) {
	s.Counts.Total++
	if state.Phase == v1alpha1.RecordReady {
		s.Counts.Ready++
		return
	}
	if state.Failed() && state.Reason != v1alpha1.ReasonDependencyFailed {
		s.Counts.Failed++
	}
	s.addBlocker(id, state)
}

func (s *Summary) addRemoving(id string, state lifecycle.State) {
	s.Counts.Removing++
	if state.Phase != v1alpha1.RecordRemoving && !state.Unwritable { // The state is from before the removal.
		state = lifecycle.State{Phase: v1alpha1.RecordRemoving, Reason: v1alpha1.ReasonRemoving}
	}
	s.addBlocker(id, state)
}

func (s *Summary) addBlocker(id string, state lifecycle.State) {
	s.Blockers = append(s.Blockers, v1alpha1.Blocker{ID: id, Phase: state.Phase, Reason: state.Reason, Message: message.Shorten(state.Message, 1000)})
}

// rank puts failures first, and last the resources that only wait for others.
func rank(b v1alpha1.Blocker) int {
	switch {
	case b.Reason == v1alpha1.ReasonDependencyPending || b.Reason == v1alpha1.ReasonDependencyFailed:
		return 3
	case b.Phase == v1alpha1.RecordFailed || b.Phase == v1alpha1.RecordFailing || b.Reason == v1alpha1.ReasonGaveUp:
		return 0
	case b.Phase == v1alpha1.RecordRemoving:
		return 2
	}
	return 1
}

// Status is what a Run's status should be. ending says that its teardown has begun.
func (s Summary) Status(run *v1alpha1.Run, ending bool) v1alpha1.RunStatus {
	phase, reason, message := v1alpha1.RunProgressing, v1alpha1.ReasonProgressing, "Nothing is declared yet."
	if len(s.Blockers) > 0 {
		first := s.Blockers[0]
		reason, message = first.Reason, first.ID+": "+cmp.Or(first.Message, first.Reason)
	}
	switch {
	case ending && s.Counts.Removing > 0:
		phase, reason = v1alpha1.RunEnding, v1alpha1.ReasonEnding
	case ending && run.Spec.Program != nil:
		phase, reason, message = v1alpha1.RunKept, v1alpha1.ReasonKept, "The program has ended. `platformd pipeline release` drops what it kept."
	case ending:
		phase, reason, message = v1alpha1.RunExpired, v1alpha1.ReasonExpired, "Its ttl has passed."
	case s.Counts.Failed > 0:
		phase = v1alpha1.RunFailed
	case len(s.Blockers) == 0 && (s.Counts.Total > 0 || run.Spec.Program == nil):
		phase, reason, message = v1alpha1.RunReady, v1alpha1.ReasonReady, "Every resource is ready."
	}
	next := RunStatus(run, phase, reason, message)
	next.Resources = s.Counts
	next.Blockers = s.Blockers
	next.LastValidPlan = "" // Only an invalid Run has one, and the caller's copy may be from that time.
	return next
}

// RunStatus returns the Run's status with another phase and reason.
func RunStatus(run *v1alpha1.Run, phase v1alpha1.RunPhase, reason, message string) v1alpha1.RunStatus {
	const stalled = "Stalled" // Flux stops waiting when it sees this.
	next := *run.Status.DeepCopy()
	next.ObservedGeneration = run.Generation
	next.Phase = phase
	next.Blockers = nil
	ready := status.False(v1alpha1.ConditionReady, reason, message)
	if phase == v1alpha1.RunReady {
		ready.Status = metav1.ConditionTrue
	}
	status.Set(&next.Conditions, run.Generation, ready)
	if phase == v1alpha1.RunFailed || phase == v1alpha1.RunInvalid {
		status.Set(&next.Conditions, run.Generation, status.True(stalled, reason, message))
	} else {
		meta.RemoveStatusCondition(&next.Conditions, stalled)
	}
	return next
}
