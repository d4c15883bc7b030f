package topology

import (
	"slices"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// What each phase implies. A new phase needs a row here and in the predicates below. It also needs a place in the Enum
// marker of v1alpha1.MemberPhase and `make generate`, or the API server refuses it.
//
//	                 ShouldRun  HasRole  MayServe  IsSource  KeepsSlot
//	Joining              x                                       x
//	CopyingMetadata      x         x                             x
//	CopyingBlocks        x         x        x                    x
//	Active               x         x        x         x          x
//	Draining             x         x        x         x
//	Lost, Leaving

// ShouldRun reports whether the member is meant to have a pod.
func ShouldRun(m v1alpha1.Member) bool { return HasRole(m) || IsJoining(m) }

// HasRole reports whether the member belongs in Garage's layout, and so may hold data.
func HasRole(m v1alpha1.Member) bool { return IsSource(m) || IsFilling(m) }

// MayServe reports whether the member knows every object, and so may answer clients.
func MayServe(m v1alpha1.Member) bool {
	return IsSource(m) || m.Phase == v1alpha1.MemberCopyingBlocks
}

// IsSource reports whether the member had a whole copy when the present change began.
func IsSource(m v1alpha1.Member) bool { return IsActive(m) || isDraining(m) }

// KeepsSlot reports whether the member is, or is to become, the holder of its slot.
func KeepsSlot(m v1alpha1.Member) bool { return IsActive(m) || IsFilling(m) || IsJoining(m) }

// IsFilling reports whether the member is in either phase of copying.
func IsFilling(m v1alpha1.Member) bool {
	return isCopyingMetadata(m) || m.Phase == v1alpha1.MemberCopyingBlocks
}

// IsJoining reports whether the member has no role and no data yet.
func IsJoining(m v1alpha1.Member) bool { return m.Phase == v1alpha1.MemberJoining }

// IsActive reports whether the member holds its slot with a whole copy.
func IsActive(m v1alpha1.Member) bool { return m.Phase == v1alpha1.MemberActive }

// IsLeaving reports whether the member is being stopped and released.
func IsLeaving(m v1alpha1.Member) bool { return m.Phase == v1alpha1.MemberLeaving }

// IsLost reports whether the record has given the member's data up.
func IsLost(m v1alpha1.Member) bool { return m.Phase == v1alpha1.MemberLost }

func isDraining(m v1alpha1.Member) bool        { return m.Phase == v1alpha1.MemberDraining }
func isCopyingMetadata(m v1alpha1.Member) bool { return m.Phase == v1alpha1.MemberCopyingMetadata }

// Filter returns a new slice of the members that match.
func Filter(members []v1alpha1.Member, matches func(v1alpha1.Member) bool) []v1alpha1.Member {
	var matching []v1alpha1.Member
	for _, m := range members {
		if matches(m) {
			matching = append(matching, m)
		}
	}
	return matching
}

// Count returns how many members match.
func Count(members []v1alpha1.Member, matches func(v1alpha1.Member) bool) int {
	count := 0
	for _, m := range members {
		if matches(m) {
			count++
		}
	}
	return count
}

// SlotHas reports whether a member of the slot matches.
func SlotHas(record v1alpha1.Cluster, slot int32, matches func(v1alpha1.Member) bool) bool {
	return slices.ContainsFunc(record.Members, func(m v1alpha1.Member) bool { return m.Slot == slot && matches(m) })
}

// Names returns the members' names, in order.
func Names(members []v1alpha1.Member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Name
	}
	return names
}

func hasName(members []v1alpha1.Member, name string) bool {
	return slices.ContainsFunc(members, func(m v1alpha1.Member) bool { return m.Name == name })
}
