package topology

import (
	"time"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// dueForRestart returns the members that need a new pod and may get it now. Those that serve go one at a time,
// each once every pod has been ready for the settle time.
func dueForRestart(record v1alpha1.Cluster, observed *ObservedState, settle time.Duration) []v1alpha1.Member {
	running := Filter(record.Members, ShouldRun)
	immediate := Filter(running, func(m v1alpha1.Member) bool { return restartsAtOnce(record, m, observed.Of(m)) })
	if len(immediate) > 0 {
		return immediate
	}
	waiting := Filter(running, observed.AwaitsRestart)
	if len(waiting) == 0 || !observed.IsStable(record) {
		return nil
	}
	for _, m := range record.Members {
		if observed.ReadyFor(m) < settle {
			return nil
		}
	}
	return waiting[:1]
}

// restartsAtOnce reports whether waiting for a stable store would be needless, or endless.
func restartsAtOnce(record v1alpha1.Cluster, m v1alpha1.Member, state *MemberState) bool {
	// A pod that cannot run may need just this change to run again.
	notRunning := state.Pod == nil || state.Pod.Pending || state.Pod.Problem != ""
	// A node with the wrong factor cannot be connected to the others.
	wrongFactor := state.Pod != nil && !state.runsWithFactor(FactorFor(record, m))
	// A tied member keeps its template, with which it may still be able to run.
	mayChange := (IsJoining(m) || notRunning) && !state.Site.IsTied()
	return state.Outdated && (mayChange || wrongFactor)
}
