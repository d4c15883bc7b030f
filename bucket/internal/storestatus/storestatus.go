// Package storestatus works out the status of the store's Module: its conditions, its figures, and the events that a
// change of a condition calls for. It does no I/O.
//
// Each condition has a file. A new one is declared in bucket/store/v1alpha1/conditions.go, and listed in Conditions and
// in precedence; a new reason that only an operator can cure is also listed in needsOperator.
package storestatus

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/capacity"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/status"
)

// Input is all that the conditions depend on.
type Input struct {
	topology.Input
	Growths []capacity.ClaimGrowth
	// ActionError is what failed in this reconcile, or nil.
	ActionError error
	// RPCPort is the port on which the members reach each other.
	RPCPort int
}

// Conditions returns all of the Module's conditions but Ready.
func Conditions(in Input) []metav1.Condition {
	storage := storageCondition(in)
	return []metav1.Condition{storage, capacityCondition(in.Growths), replicationCondition(in, storage), migrationCondition(in.Input), placementCondition(in.Input)}
}

// ForeignRecord is StorageReady for a record that topology.OpenRecord refused.
func ForeignRecord(cause error) metav1.Condition {
	return status.False(v1alpha1.ConditionStorageReady, v1alpha1.ReasonForeignRecord, cause.Error())
}

// precedence orders the conditions for Ready, which repeats the first that is false. A migration is the cause of the
// replicas that it fills, so it comes before them.
var precedence = []string{
	v1alpha1.ConditionStorageReady,
	v1alpha1.ConditionPlacementReady,
	v1alpha1.ConditionMigrationReady,
	v1alpha1.ConditionReplicationReady,
	v1alpha1.ConditionIntegrityReady,
	v1alpha1.ConditionCapacityReady,
}

// SetConditions puts the conditions on the Module, and sums them up in Ready.
func SetConditions(module *v1alpha1.Module, conditions ...metav1.Condition) {
	all := &module.Status.Conditions
	module.Status.ObservedGeneration = module.Generation
	status.Set(all, module.Generation, conditions...)
	isUnset := func(kind string) bool { return meta.FindStatusCondition(*all, kind) == nil }
	ready := status.Summarize(*all, slices.DeleteFunc(slices.Clone(precedence), isUnset)...)
	status.Set(all, module.Generation, ready)
}

// Event is a Kubernetes event on the Module.
type Event struct{ Type, Reason, Message string }

// Events returns a warning for each new reason that needs an operator, and a normal event for each condition that has
// become true again.
func Events(before, after []metav1.Condition) []Event {
	var events []Event
	for _, condition := range after {
		last := meta.FindStatusCondition(before, condition.Type)
		unchanged := last != nil && last.Reason == condition.Reason
		if unchanged || condition.Type == v1alpha1.ConditionReady {
			continue
		}
		switch {
		case needsOperator(condition.Reason) || isDamage(condition):
			events = append(events, Event{corev1.EventTypeWarning, condition.Reason, condition.Message})
		case last != nil && condition.Status == metav1.ConditionTrue:
			events = append(events, Event{corev1.EventTypeNormal, condition.Reason, condition.Message})
		}
	}
	return events
}

func needsOperator(reason string) bool {
	switch reason {
	case v1alpha1.ReasonNoStorageClass, v1alpha1.ReasonPodCannotRun, v1alpha1.ReasonNoQuorum, v1alpha1.ReasonStoreLost,
		v1alpha1.ReasonCannotGrow, v1alpha1.ReasonReplicaMissing, v1alpha1.ReasonMigrationRefused, v1alpha1.ReasonMetadataDamaged,
		v1alpha1.ReasonNodeLost, v1alpha1.ReasonGaveUp:
		return true
	}
	return false
}

func isDamage(condition metav1.Condition) bool {
	return condition.Type == v1alpha1.ConditionIntegrityReady && condition.Status == metav1.ConditionFalse &&
		condition.Reason != v1alpha1.ReasonWaitingForStorage
}
