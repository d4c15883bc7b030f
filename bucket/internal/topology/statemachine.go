package topology

import (
	"fmt"
	"slices"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// advance returns the record as it should be after what was observed. Every change of a member's phase is made here.
func advance(in Input) v1alpha1.Cluster {
	s := &stateMachine{record: *in.Record.DeepCopy(), desired: in.Desired, observed: in.Observed}
	s.recordIdentities()
	s.followShrink()
	if mayProceed := s.handleLosses(); !mayProceed {
		return s.record
	}
	s.giveUpStranded()
	s.dropUnwantedJoiners()
	s.promoteFilled()
	s.admitJoiners()
	s.forgetDeparted()
	s.retireReplaced()
	s.fillEmptySlots()
	s.beginMigration()
	return s.record
}

// stateMachine changes a copy of the record. Each step sees the changes of the steps before it.
type stateMachine struct {
	record   v1alpha1.Cluster
	desired  Desired
	observed *ObservedState
}

func (s *stateMachine) input() Input {
	return Input{Record: s.record, Desired: s.desired, Observed: s.observed}
}

// members returns the members that match, for changing.
func (s *stateMachine) members(matches func(v1alpha1.Member) bool) []*v1alpha1.Member {
	var members []*v1alpha1.Member
	for i := range s.record.Members {
		if matches(s.record.Members[i]) {
			members = append(members, &s.record.Members[i])
		}
	}
	return members
}

// recordIdentities writes down each member's node id and volume. The id is fixed once the member has a role.
func (s *stateMachine) recordIdentities() {
	for _, m := range s.members(ShouldRun) {
		state := s.observed.Of(*m)
		if IsJoining(*m) {
			m.NodeID = ""
			if state.Node != nil {
				m.NodeID = state.Node.ID
			}
		}
		if state.Claim == nil || state.Claim.Spec.VolumeName == "" {
			continue
		}
		// Another volume under the same claim name counts only once it has shown the same node on it. Until then the
		// record keeps the name of the volume that has the data.
		if IsJoining(*m) || s.observed.Responds(*m) {
			m.Volume = state.Claim.Spec.VolumeName
		}
	}
}

// handleLosses starts to replace members whose data is gone. It returns false if they may not be replaced yet, and no other
// step is taken then.
func (s *stateMachine) handleLosses() (mayProceed bool) {
	lost := LostMembers(s.record, s.observed)
	if len(lost) == 0 {
		return true
	}
	if s.observed.ResetAccepted {
		for i := range s.record.Members {
			s.record.Members[i].Phase = v1alpha1.MemberLeaving
		}
		return true
	}
	if !mayReplace(s.record, s.observed, lost) {
		return false
	}
	for _, m := range s.members(func(m v1alpha1.Member) bool { return hasName(lost, m.Name) }) {
		if s.mayRefillInPlace(*m) {
			m.Phase = v1alpha1.MemberJoining
			m.NodeID = ""
		} else {
			m.Phase = v1alpha1.MemberLost
		}
	}
	return true
}

// mayRefillInPlace reports whether a lost member can join again with the empty volume that its claim now has.
func (s *stateMachine) mayRefillInPlace(m v1alpha1.Member) bool {
	state := s.observed.Of(m)
	if !IsActive(m) || !state.HasClaim() || state.MetadataBroken || state.Request != NoRequest {
		return false
	}
	// Beside a joining member, the slot would get two holders.
	if SlotHas(s.record, m.Slot, IsJoining) {
		return false
	}
	// While data is moving it must stay listed as Lost, which tells IsSurvivable that its slot lacks writes.
	return !slices.ContainsFunc(s.record.Members, IsFilling) && !SlotHas(s.record, m.Slot, isDraining)
}

// dropUnwantedJoiners drops members that hold nothing yet and that are no longer asked for.
func (s *stateMachine) dropUnwantedJoiners() {
	for _, m := range s.members(IsJoining) {
		wrongClass := s.desired.Class != "" && m.StorageClass != s.desired.Class
		surplusSlot := m.Slot >= max(s.desired.Replicas, s.record.ReplicationFactor)
		wrongFactor := s.isEmptyStore() && s.desired.Replicas != s.record.ReplicationFactor
		// The first replica must move before it can take the restart for two more.
		firstMoves := m.Slot >= s.record.ReplicationFactor && !s.isEmptyStore() && s.observed.Of(Keeper(s.record)).Site.IsTied()
		state := s.observed.Of(*m)
		isUnfit := state.Request != NoRequest || state.MetadataBroken
		if wrongClass || surplusSlot || wrongFactor || firstMoves || isUnfit || s.isMoveCalledOff(*m) {
			m.Phase = v1alpha1.MemberLeaving
		}
	}
}

// isEmptyStore reports whether the store has never taken data, or was reset.
func (s *stateMachine) isEmptyStore() bool {
	return !HasData(s.record) && !slices.ContainsFunc(s.record.Members, IsLost)
}

// promoteFilled moves a filling member on once its present phase is proven complete; see resync.go.
func (s *stateMachine) promoteFilled() {
	for _, m := range s.members(IsFilling) {
		if !s.observed.Of(*m).Resync.Proven {
			continue
		}
		if isCopyingMetadata(*m) {
			m.Phase = v1alpha1.MemberCopyingBlocks
		} else {
			m.Phase = v1alpha1.MemberActive
		}
	}
}

// admitJoiners gives the joining members their roles, all in one layout version. Those whom they replace start to drain.
func (s *stateMachine) admitJoiners() {
	joiners := s.members(IsJoining)
	if len(joiners) == 0 || !s.observed.AllRespond(s.record) {
		return
	}
	factor := s.record.ReplicationFactor
	for _, m := range joiners {
		// No data may go to a volume that would be deleted with its claim.
		if m.NodeID == "" || !s.observed.Of(*m).VolumeRetained {
			return
		}
		factor = max(factor, FactorFor(s.record, *m))
	}
	for slot := range factor {
		if !SlotHas(s.record, slot, KeepsSlot) {
			return
		}
	}
	phase := v1alpha1.MemberCopyingMetadata
	if s.isEmptyStore() {
		phase = v1alpha1.MemberActive
	}
	for _, joiner := range joiners {
		for _, m := range s.members(IsActive) {
			if m.Slot == joiner.Slot {
				m.Phase = v1alpha1.MemberDraining
			}
		}
		joiner.Phase = phase
	}
	s.record.ReplicationFactor = factor
}

// forgetDeparted takes leaving members out of the record once nothing but their volume is left.
func (s *stateMachine) forgetDeparted() {
	s.record.Members = slices.DeleteFunc(s.record.Members, func(m v1alpha1.Member) bool {
		state := s.observed.Of(m)
		return IsLeaving(m) && !state.HasStatefulSet && state.Pod == nil && state.Claim == nil
	})
}

// retireReplaced lets a member leave once its replacement has a whole copy. The replacement must also be serving, so
// that clients have somewhere to go when the old member stops.
func (s *stateMachine) retireReplaced() {
	hasTakenOver := func(m v1alpha1.Member) bool { return IsActive(m) && s.observed.IsServing(m) }
	for _, m := range s.members(func(m v1alpha1.Member) bool { return isDraining(m) || IsLost(m) }) {
		if SlotHas(s.record, m.Slot, hasTakenOver) {
			m.Phase = v1alpha1.MemberLeaving
		}
	}
}

// fillEmptySlots adds a member to each slot that has no holder: in a new store, after a loss, or after a joiner was dropped.
func (s *stateMachine) fillEmptySlots() {
	if s.isEmptyStore() {
		s.record.ReplicationFactor = s.desired.Replicas
	}
	for slot := range s.slotsToFill() {
		if !SlotHas(s.record, slot, KeepsSlot) {
			s.addMember(slot)
		}
	}
}

// slotsToFill includes the new slots once one replica has begun to become three.
func (s *stateMachine) slotsToFill() int32 {
	joinsNewSlot := func(m v1alpha1.Member) bool { return IsJoining(m) && m.Slot > 0 }
	if s.desired.Replicas > s.record.ReplicationFactor && slices.ContainsFunc(s.record.Members, joinsNewSlot) {
		return s.desired.Replicas
	}
	return s.record.ReplicationFactor
}

// addMember does nothing while there is no class to make a claim in.
func (s *stateMachine) addMember(slot int32) {
	if s.desired.Class == "" {
		return
	}
	s.record.Members = append(s.record.Members, v1alpha1.Member{
		Name:         fmt.Sprintf("%s-%d", v1alpha1.StoreName, s.record.NextIndex),
		Slot:         slot,
		Phase:        v1alpha1.MemberJoining,
		StorageClass: s.desired.Class,
	})
	s.record.NextIndex++
}

// FactorFor is the replication factor that the member's Garage should run with. While one replica becomes three, the two
// new ones wait with factor 3 and the first serves on with factor 1.
func FactorFor(record v1alpha1.Cluster, m v1alpha1.Member) int32 {
	if m.Slot > 0 {
		return HighlyAvailable
	}
	return record.ReplicationFactor
}
