package topology

import (
	"slices"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// A member is stranded when it does not run, and its volume is tied to a node on which it cannot. It has no way to hand its
// data over, so it is given up, and its slot is filled from the other two.

// IsStranded reports whether the member is meant to run, and cannot until its node changes.
func (o *ObservedState) IsStranded(m v1alpha1.Member) bool {
	state := o.Of(m)
	isUnscheduled := state.Pod != nil && state.Pod.Host == ""
	return ShouldRun(m) && state.Node == nil && state.Site.IsTied() && (state.Site.Away || isUnscheduled)
}

// Hindrance is why a stranded member is not replaced unasked.
type Hindrance int

// The hindrances, in the order in which they are reported.
const (
	NoHindrance Hindrance = iota
	// OnlyCopy means that there is nothing to fill a replacement from.
	OnlyCopy
	// TurnedOff means that --store-replace-after is 0.
	TurnedOff
	// ManyNodesAway points to a fault of the network or the control plane, which moving data does not cure.
	ManyNodesAway
	// OthersNotWhole means that another replica is down, or is itself being filled.
	OthersNotWhole
	// NoFreeNode means that a replacement could not run.
	NoFreeNode
	// NoClass means that a replacement could get no volume.
	NoClass
	// VolumeOutOfReach means that the class put a new volume where no pod can run, and may do so with every next one.
	VolumeOutOfReach
	// TooEarly means that the node may yet come back.
	TooEarly
)

// HindranceTo says what keeps a stranded member from being replaced unasked.
func HindranceTo(in Input, m v1alpha1.Member) Hindrance {
	state := in.Observed.Of(m)
	// A node that was cordoned long ago may have lost its pod only now.
	wasEvictedLately := !state.Site.Away && !in.hasWaitedSince(state.Pod.Created)
	switch {
	case HasRole(m) && in.Record.ReplicationFactor != HighlyAvailable:
		return OnlyCopy
	case in.Desired.ReplaceAfter == 0:
		return TurnedOff
	case state.Site.AmongMany:
		return ManyNodesAway
	case HasRole(m) && !canBeSpared(in, m):
		return OthersNotWhole
	case !state.Site.HasFreeNode:
		return NoFreeNode
	case in.Desired.Class == "":
		return NoClass
	case IsJoining(m) && in.Desired.ClassBindsAtOnce && !state.Site.HostAway:
		return VolumeOutOfReach
	case wasEvictedLately || !in.hasWaitedSince(state.Site.Since):
		return TooEarly
	}
	return NoHindrance
}

// canBeSpared reports whether the other slots hold every write between them, and all their members are healthy.
func canBeSpared(in Input, m v1alpha1.Member) bool {
	isUnhealthy := func(other v1alpha1.Member) bool {
		state := in.Observed.Of(other)
		isHealthy := in.Observed.Responds(other) && !state.IsClaimTerminating()
		return other.Slot != m.Slot && HasRole(other) && !isHealthy
	}
	return IsSurvivable(in.Record, []v1alpha1.Member{m}) && !slices.ContainsFunc(in.Record.Members, isUnhealthy)
}

// giveUpStranded gives up at most one member. Its slot then has no whole copy, which hinders one of any other slot.
func (s *stateMachine) giveUpStranded() {
	for _, m := range s.members(s.observed.IsStranded) {
		if HindranceTo(s.input(), *m) != NoHindrance {
			continue
		}
		if IsJoining(*m) {
			m.Phase = v1alpha1.MemberLeaving
		} else {
			m.Phase = v1alpha1.MemberLost
		}
		return
	}
}

// IsGivenUp reports whether an operator has said to take the member for lost, and it still does not respond.
func (o *ObservedState) IsGivenUp(m v1alpha1.Member) bool {
	return o.Of(m).Request == GiveUpRequested && !o.Responds(m)
}

// finishedRequests returns the names in the operator's requests that no running member has any more.
func finishedRequests(record v1alpha1.Cluster, observed *ObservedState) []string {
	running := Filter(record.Members, ShouldRun)
	return slices.DeleteFunc(slices.Clone(observed.Requested), func(name string) bool { return hasName(running, name) })
}
