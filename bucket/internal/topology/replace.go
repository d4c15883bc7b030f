package topology

import (
	"slices"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// Replacement is what `platformd bucket store replace` makes of a member. It knows only which members' pods are ready.
type Replacement int

const (
	// ReplacementUnknownMember means that the record has no such member.
	ReplacementUnknownMember Replacement = iota
	// ReplacementUnderWay means that the member has already been given up, or is leaving.
	ReplacementUnderWay
	// ReplacementMoves has a member that runs, or holds nothing, make way for a new one.
	ReplacementMoves
	// ReplacementGivesUp has the slot filled from the others.
	ReplacementGivesUp
	// ReplacementLacksQuorum means that other members are down too.
	ReplacementLacksQuorum
	// ReplacementLosesWrites means that the member may have the only copy of some.
	ReplacementLosesWrites
)

// DecideReplacement takes the names of the members whose pods are ready.
func DecideReplacement(record v1alpha1.Cluster, name string, ready []string) Replacement {
	index := slices.IndexFunc(record.Members, func(m v1alpha1.Member) bool { return m.Name == name })
	if index < 0 {
		return ReplacementUnknownMember
	}
	m := record.Members[index]
	isAlsoDown := func(other v1alpha1.Member) bool {
		return other.Name != name && IsSource(other) && !slices.Contains(ready, other.Name)
	}
	switch {
	case !ShouldRun(m):
		return ReplacementUnderWay
	case IsJoining(m) || slices.Contains(ready, name):
		return ReplacementMoves
	case !IsSurvivable(record, []v1alpha1.Member{m}):
		return ReplacementLosesWrites
	case slices.ContainsFunc(record.Members, isAlsoDown):
		return ReplacementLacksQuorum
	}
	return ReplacementGivesUp
}

// HasReplacementBegun reports whether the named member no longer holds its slot, or has a successor.
func HasReplacementBegun(record v1alpha1.Cluster, name string) bool {
	for _, m := range record.Members {
		if m.Name == name && KeepsSlot(m) {
			return IsActive(m) && SlotHas(record, m.Slot, IsJoining)
		}
	}
	return true
}
