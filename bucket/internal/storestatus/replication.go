package storestatus

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/status"
)

func replicationCondition(in Input, storage metav1.Condition) metav1.Condition {
	const kind = v1alpha1.ConditionReplicationReady
	record, observed := in.Record, in.Observed
	if storage.Status != metav1.ConditionTrue {
		return status.False(kind, v1alpha1.ReasonWaitingForStorage, "The store does not serve.")
	}
	if missing := topology.Filter(record.Members, in.isMissingReplica); len(missing) > 0 {
		return status.False(kind, v1alpha1.ReasonReplicaMissing, "S3 is served with a replica missing: "+describeMembers(missing, observed))
	}
	for slot := range record.ReplicationFactor {
		if !topology.SlotHas(record, slot, topology.KeepsSlot) {
			return status.False(kind, v1alpha1.ReasonReplicaMissing, "A lost replica cannot be replaced. "+in.Desired.ClassProblem)
		}
	}
	if filling := topology.Filter(record.Members, topology.IsFilling); len(filling) > 0 {
		return status.False(kind, v1alpha1.ReasonFilling, "Data is being copied: "+describeMembers(filling, observed))
	}
	if !observed.IsConnected(record) {
		return status.False(kind, v1alpha1.ReasonReplicaMissing,
			fmt.Sprintf("The replicas do not all see each other yet. If this lasts, check that port %d is open between them.", in.RPCPort))
	}
	return status.True(kind, v1alpha1.ReasonReplicated, "Every replica holds a whole copy."+describeRestarts(record, observed))
}

// isMissingReplica matches a whole copy that is unavailable or about to be, and the joiner that replaces a lost one.
func (in Input) isMissingReplica(m v1alpha1.Member) bool {
	if topology.IsJoining(m) {
		isExistingSlot := m.Slot < in.Record.ReplicationFactor
		return isExistingSlot && !topology.SlotHas(in.Record, m.Slot, topology.IsSource)
	}
	state := in.Observed.Of(m)
	isLosingClaim := state.Claim == nil || state.IsClaimTerminating()
	return topology.IsSource(m) && (!in.Observed.IsServing(m) || isLosingClaim)
}
