package topology

import (
	"time"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// kubeletPatience is how long past its grace period a leaving member's pod is waited for.
const kubeletPatience = time.Minute

// MemberPlan is what to do with one member's Kubernetes objects.
type MemberPlan struct {
	Member v1alpha1.Member
	// RetainVolume is set when the claim is bound to the volume that the record names, which must outlive it.
	RetainVolume bool
	// CreateClaim comes before the Action.
	CreateClaim bool
	Action      MemberAction
}

// MemberAction is one step towards running a member, or towards removing it.
type MemberAction int

const (
	// LeaveAlone means that there is nothing to do, or nothing that is safe.
	LeaveAlone MemberAction = iota
	// CreateStatefulSet starts the member.
	CreateStatefulSet
	// SyncServingLabel puts the pod into the Service or takes it out, as MayServe says.
	SyncServingLabel
	// DeleteStatefulSet is the first step of a removal.
	DeleteStatefulSet
	// DeletePod is the second. It also gives a running member a new pod.
	DeletePod
	// ForceDeletePod follows if no kubelet ends the pod. Its claim could never go otherwise.
	ForceDeletePod
	// DeleteClaim is the last. It releases the volume, which is retained.
	DeleteClaim
)

func planMembers(record v1alpha1.Cluster, observed *ObservedState) []MemberPlan {
	plans := make([]MemberPlan, len(record.Members))
	for i, m := range record.Members {
		switch {
		case ShouldRun(m):
			plans[i] = planRunning(m, observed.Of(m))
		case stillRunsAsOneOfThree(record, observed):
			plans[i] = MemberPlan{Member: m}
		default:
			plans[i] = MemberPlan{Member: m, Action: nextRemovalStep(m, observed.Of(m), observed.Now)}
		}
	}
	return plans
}

func planRunning(m v1alpha1.Member, state *MemberState) MemberPlan {
	plan := MemberPlan{Member: m, Action: SyncServingLabel}
	switch {
	case !state.HasStatefulSet:
		plan.Action = CreateStatefulSet
	case state.Pod != nil && state.Pod.Isolated:
		plan.Action = DeletePod
	}
	switch {
	case state.Claim != nil:
		plan.RetainVolume = m.Volume != "" && state.Claim.Spec.VolumeName == m.Volume
	case IsJoining(m):
		plan.CreateClaim = true
	default:
		// A member that has held data never gets an empty claim: its name is kept free for the volume to be bound again.
		plan.Action = LeaveAlone
	}
	return plan
}

// nextRemovalStep stops a lost or leaving member. Only a leaving one gives up its claim.
func nextRemovalStep(m v1alpha1.Member, state *MemberState, now time.Time) MemberAction {
	switch {
	case state.HasStatefulSet:
		return DeleteStatefulSet
	case state.Pod != nil && state.Pod.Terminating && (state.Site.HostAway || now.Sub(state.Pod.EndsBy) > kubeletPatience):
		return ForceDeletePod
	case state.Pod != nil:
		return DeletePod
	case IsLeaving(m) && state.Claim != nil && !state.IsClaimTerminating():
		return DeleteClaim
	}
	return LeaveAlone
}

// IsVolumeReleased reports whether the volume that was made for the named member may be labelled as free to delete.
// That of a lost or leaving member may not, for as long as the record lists it.
func IsVolumeReleased(record v1alpha1.Cluster, member string) bool {
	return !hasName(record.Members, member)
}

// NewlyReleased returns the members of last whose volumes next releases.
func NewlyReleased(last, next v1alpha1.Cluster) []v1alpha1.Member {
	return Filter(last.Members, func(m v1alpha1.Member) bool { return m.Volume != "" && IsVolumeReleased(next, m.Name) })
}
