package topology

import (
	"slices"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// LostMembers are those that held data and have no claim, or one with another node or broken metadata on it. A
// member that is merely down is not lost, unless an operator says so.
func LostMembers(record v1alpha1.Cluster, observed *ObservedState) []v1alpha1.Member {
	return Filter(record.Members, func(m v1alpha1.Member) bool {
		state := observed.Of(m)
		hasOtherNode := state.Node != nil && state.Node.ID != m.NodeID
		return HasRole(m) && (!state.HasClaim() || hasOtherNode || state.MetadataBroken || observed.IsGivenUp(m))
	})
}

// CanRebuild reports whether a whole copy remains from which the lost members could be filled. It may lack the last writes.
func CanRebuild(record v1alpha1.Cluster, lost []v1alpha1.Member) bool {
	isWholeSurvivor := func(m v1alpha1.Member) bool { return IsActive(m) && !hasName(lost, m.Name) }
	return record.ReplicationFactor == HighlyAvailable && slices.ContainsFunc(record.Members, isWholeSurvivor)
}

// IsSurvivable reports whether every acknowledged write survives the loss of these members; lost must not be empty.
// A write is acknowledged by two slots of three, so it survives while only one slot is short of data.
func IsSurvivable(record v1alpha1.Cluster, lost []v1alpha1.Member) bool {
	lostSlot := lost[0].Slot
	inOtherSlot := func(m v1alpha1.Member) bool { return m.Slot != lostSlot }
	if !CanRebuild(record, lost) || slices.ContainsFunc(lost, inOtherSlot) {
		return false
	}
	// A slot with no Active member is being filled. It can stand in for the lost one if its old member is still draining.
	canStandIn := isDraining
	// While one replica becomes three, neither new slot has an old member. One that is lost before it serves holds only
	// recent writes, and for those a filling member can stand in too.
	isNewSlot := !slices.ContainsFunc(lost, MayServe) && !SlotHas(record, lostSlot, IsSource)
	if isNewSlot {
		canStandIn = HasRole
	}
	for slot := range record.ReplicationFactor {
		if slot == lostSlot || SlotHas(record, slot, IsActive) {
			continue
		}
		// New writes go to the member that is filling, not to the draining one. So a slot that has lost any member lacks
		// some, until its replacement is Active.
		if SlotHas(record, slot, IsLost) || !SlotHas(record, slot, canStandIn) {
			return false
		}
	}
	return true
}

// mayReplace reports whether the lost members may be given up, and their slots filled from the others.
func mayReplace(record v1alpha1.Cluster, observed *ObservedState, lost []v1alpha1.Member) bool {
	accepted := observed.RebuildAccepted && CanRebuild(record, lost)
	if !accepted && !IsSurvivable(record, lost) {
		return false
	}
	// When a namespace is deleted or recovered, claims vanish or return one after another. Only survivors that run, on
	// claims that are not being deleted, show that this loss is not the first of several.
	for _, m := range record.Members {
		isSurvivor := HasRole(m) && !hasName(lost, m.Name)
		if isSurvivor && (!observed.Responds(m) || observed.Of(m).IsClaimTerminating()) {
			return false
		}
	}
	return true
}

// isAcceptedLossOver reports whether an operator accepted a loss that has since mended itself. The acceptance must be
// cleared then, or it would apply to the next loss.
func isAcceptedLossOver(record v1alpha1.Cluster, observed *ObservedState) bool {
	accepted := observed.ResetAccepted || observed.RebuildAccepted
	return accepted && len(LostMembers(record, observed)) == 0
}
