package topology

import (
	"time"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// HighlyAvailable is the replication factor of a store that has more than one replica.
const HighlyAvailable = 3

// Desired is what the operator's flags ask for.
type Desired struct {
	Replicas int32
	// Class is the StorageClass for new claims. If it is empty, ClassProblem says why.
	Class        string
	ClassProblem string
	// ClassBindsAtOnce is set if the class makes a volume without regard to where its pod can run.
	ClassBindsAtOnce bool
	// Settle is how long a pod must have been ready before the next step relies on it.
	Settle time.Duration
	// ReplaceAfter is how long a member waits for its node. Zero is for ever.
	ReplaceAfter time.Duration
	// ShrinkTimeout is how long writes may be paused for three replicas to become one.
	ShrinkTimeout time.Duration
}

// Input is all that a decision depends on.
type Input struct {
	Record   v1alpha1.Cluster
	Desired  Desired
	Observed *ObservedState
}

// Decision is either a changed record or the actions that an unchanged one calls for, never both. So nothing is done
// that the stored record does not explain, and the next leader can carry on after a kill at any point.
type Decision struct {
	Record v1alpha1.Cluster
	Actions
}

// Actions bring the cluster in line with the record. Each is safe to repeat.
type Actions struct {
	// ClearAcceptedLoss removes the annotations by which an operator accepted a loss.
	ClearAcceptedLoss bool
	// ClearRequests names the members whose requests for a replacement are over.
	ClearRequests []string
	// Members has an entry for each member of the record.
	Members []MemberPlan
	// Restart lists the members that take their new configuration, or their larger volume.
	Restart []v1alpha1.Member
	// Resume lists the members that take writes again.
	Resume  []v1alpha1.Member
	Connect []Connection
	// At most one of SkipDeadNodes and Layout is set.
	SkipDeadNodes *SkipDeadNodes
	Layout        *LayoutChange
}

// Decide says what one reconcile does.
func Decide(in Input) Decision {
	record, observed := in.Record, in.Observed
	if next := advance(in); !SameRecord(next, record) {
		return Decision{Record: next}
	}
	actions := Actions{
		ClearAcceptedLoss: isAcceptedLossOver(record, observed),
		ClearRequests:     finishedRequests(record, observed),
		Resume:            dueForResume(record, observed),
		Members:           planMembers(record, observed),
		Restart:           dueForRestart(record, observed, in.Desired.Settle),
		Connect:           missingConnections(record, observed),
		SkipDeadNodes:     skipDeadNodes(record, observed),
	}
	if actions.SkipDeadNodes == nil {
		actions.Layout = nextLayout(record, observed)
	}
	return Decision{Record: record, Actions: actions}
}

// IsIdle reports whether nothing is under way that needs frequent polling.
func IsIdle(in Input) bool {
	for _, m := range in.Record.Members {
		if in.Observed.AwaitsRestart(m) || in.Observed.ReadyFor(m) < in.Desired.Settle {
			return false
		}
	}
	return in.Observed.IsStable(in.Record)
}
