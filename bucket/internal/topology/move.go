package topology

import (
	"slices"
	"time"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
)

// Site says whether a new pod of a member could run where its volume is. Package placement works it out.
type Site struct {
	// Obstacle says why none could, as a clause that starts with the node. It is empty if one could, and the other fields
	// but HostAway are then empty too.
	Obstacle string
	// Since is when the obstacle arose.
	Since time.Time
	// Lasting is set if it will not pass: the placement has changed, or the node is being retired.
	Lasting bool
	// Away is set if the volume's node is gone or not ready.
	Away bool
	// AmongMany is set if many nodes went when this member lost its own.
	AmongMany bool
	// HasFreeNode is set if a member with a new volume could run somewhere.
	HasFreeNode bool

	// HostAway is set if the node that the present pod is on is gone or not ready.
	HostAway bool
}

// IsTied reports whether the member would not run again if its pod were deleted.
func (s Site) IsTied() bool { return s.Obstacle != "" }

// Request is what an operator has asked for with `platformd bucket store replace`.
type Request string

const (
	// NoRequest is the usual state.
	NoRequest Request = ""
	// MoveRequested has the member hand its data to a replacement.
	MoveRequested Request = v1alpha1.ReplaceByMoving
	// GiveUpRequested does the same for a member that responds, and takes any other for lost.
	GiveUpRequested Request = v1alpha1.ReplaceByGivingUp
)

// ResizeCure is what a resize of the member's claim needs, if it does not end by itself. Package capacity works it out.
type ResizeCure int

const (
	// NoCure means that no resize is overdue.
	NoCure ResizeCure = iota
	// CureByRestart means that the filesystem grows when it is next mounted.
	CureByRestart
	// CureByMoving means that only a new volume will be larger.
	CureByMoving
)

// MoveCause is why a member hands its data to a new one. A later cause is more pressing.
type MoveCause int

// The causes of a move.
const (
	Stays MoveCause = iota
	MovesForClass
	MovesForSize
	MovesForPlacement
	MovesOnRequest
)

// CauseToMove returns the most pressing one.
func CauseToMove(in Input, m v1alpha1.Member) MoveCause {
	state := in.Observed.Of(m)
	switch {
	case state.Request != NoRequest:
		return MovesOnRequest
	case state.Site.IsTied() && !state.Site.AmongMany && (state.Site.Lasting || in.hasWaitedSince(state.Site.Since)):
		return MovesForPlacement
	case state.Resize == CureByMoving:
		return MovesForSize
	case m.StorageClass != in.Desired.Class:
		return MovesForClass
	}
	return Stays
}

// MovesFor matches the members whose most pressing cause is this one.
func (in Input) MovesFor(cause MoveCause) func(v1alpha1.Member) bool {
	return func(m v1alpha1.Member) bool { return CauseToMove(in, m) == cause }
}

func (in Input) hasWaitedSince(since time.Time) bool {
	wait := in.Desired.ReplaceAfter
	return wait > 0 && in.Observed.Now.Sub(since) >= wait
}

// beginMove gives one member a replacement. The next follows when the store is stable again.
func (s *stateMachine) beginMove() (began bool) {
	var first v1alpha1.Member
	pressing := Stays
	for _, m := range s.record.Members {
		if cause := CauseToMove(s.input(), m); cause > pressing {
			first, pressing = m, cause
		}
	}
	if pressing != Stays {
		s.addMember(first.Slot)
	}
	return pressing != Stays
}

// isMoveCalledOff reports whether a joiner was to replace a member that can stay after all, or has to give way.
func (s *stateMachine) isMoveCalledOff(joiner v1alpha1.Member) bool {
	if !SlotHas(s.record, joiner.Slot, IsActive) {
		return false
	}
	// The wait for a node or a resize can start anew, as under a new leader. Only the end of its cause calls a move off.
	stays := func(m v1alpha1.Member) bool {
		state := s.observed.Of(m)
		isResizing := state.Claim != nil && growth.InFlight(state.Claim)
		return IsActive(m) && CauseToMove(s.input(), m) == Stays && !state.Site.IsTied() && !isResizing
	}
	if SlotHas(s.record, joiner.Slot, stays) {
		return true
	}
	// A joiner may wait for a node or a volume for ever, which must not hold up what would otherwise come before it.
	isStuck := s.observed.Of(joiner).Node == nil
	return isStuck && (s.hasSlotWithoutCopy() || s.isRollingOut() || s.mayAddReplicas() || s.mayShrink() || s.hasMorePressingMove(joiner.Slot))
}

func (s *stateMachine) hasMorePressingMove(slot int32) bool {
	own, others := Stays, Stays
	for _, m := range Filter(s.record.Members, IsActive) {
		if cause := CauseToMove(s.input(), m); m.Slot == slot {
			own = cause
		} else {
			others = max(others, cause)
		}
	}
	return others > own
}

func (s *stateMachine) hasSlotWithoutCopy() bool {
	for slot := range s.record.ReplicationFactor {
		if !SlotHas(s.record, slot, HasRole) {
			return true
		}
	}
	return false
}

// isRollingOut reports whether a member that holds data waits for a restart that it can be given.
func (s *stateMachine) isRollingOut() bool {
	return slices.ContainsFunc(Filter(s.record.Members, HasRole), s.observed.AwaitsRestart)
}
