package storestatus

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/status"
)

func storageCondition(in Input) metav1.Condition {
	const kind = v1alpha1.ConditionStorageReady
	if cure := cureForMetadata(in.Record, in.Observed); cure != "" {
		return status.False(kind, v1alpha1.ReasonMetadataDamaged, cure)
	}
	if loss := describeLoss(in.Record, in.Observed); loss != "" {
		return status.False(kind, v1alpha1.ReasonStoreLost, loss)
	}
	if slices.ContainsFunc(in.Record.Members, in.Observed.IsServing) {
		return status.True(kind, v1alpha1.ReasonServing, "The store serves S3.")
	}
	if !topology.HasData(in.Record) && in.Desired.ClassProblem != "" {
		return status.False(kind, v1alpha1.ReasonNoStorageClass, in.Desired.ClassProblem)
	}

	members := topology.Filter(in.Record.Members, topology.ShouldRun)
	reason := v1alpha1.ReasonStarting
	switch {
	case slices.ContainsFunc(members, in.cannotRun):
		reason = v1alpha1.ReasonPodCannotRun
	case hasLostQuorum(in.Record, in.Observed):
		reason = v1alpha1.ReasonNoQuorum
	}
	message := "The store is being created."
	if len(members) > 0 {
		message = "The store does not serve: " + describeMembers(members, in.Observed)
	}
	if in.ActionError != nil {
		message += " The daemon could not " + ErrorText(in.ActionError) + "."
	}
	return status.False(kind, reason, message)
}

func (in Input) cannotRun(m v1alpha1.Member) bool {
	state := in.Observed.Of(m)
	couldNotBeCreated := in.ActionError != nil && !state.HasStatefulSet
	return state.PodProblem() != "" || couldNotBeCreated
}

// hasLostQuorum tells a store that has stopped serving from one that has yet to get its first layout.
func hasLostQuorum(record v1alpha1.Cluster, observed *topology.ObservedState) bool {
	if !topology.HasData(record) {
		return false
	}
	hasLayout := observed.Layout != nil && observed.Layout.Version > 0
	return !observed.AllRespond(record) || (hasLayout && !observed.IsConnected(record))
}

// cureForMetadata says what to do if the store stands still for damaged metadata alone, or nothing. WithIntegrity puts the
// damage and the snapshot's age before it.
func cureForMetadata(record v1alpha1.Cluster, observed *topology.ObservedState) string {
	lost := topology.LostMembers(record, observed)
	isLostOtherwise := func(m v1alpha1.Member) bool { return !observed.Of(m).MetadataBroken }
	if len(lost) == 0 || topology.IsSurvivable(record, lost) || slices.ContainsFunc(lost, isLostOtherwise) {
		return ""
	}
	cure := "--from-snapshot`, which undoes every write since the snapshot"
	if topology.CanRebuild(record, lost) {
		cure = "--from-survivors`, after which the last writes may be missing"
	}
	return "No empty store is started. Run `platformd bucket store recover " + cure + ", or `platformd bucket store reset` to accept the loss of all."
}

// describeLoss says what is gone and what to do, or nothing if the store can mend itself.
func describeLoss(record v1alpha1.Cluster, observed *topology.ObservedState) string {
	lost := topology.LostMembers(record, observed)
	if len(lost) == 0 || topology.IsSurvivable(record, lost) {
		return ""
	}
	causes := make([]string, len(lost))
	for i, m := range lost {
		switch state := observed.Of(m); {
		case state.MetadataBroken:
			causes[i] = fmt.Sprintf("the metadata of %s is damaged", m.Name)
		case observed.IsGivenUp(m):
			causes[i] = m.Name + " was given up"
		case state.HasClaim():
			causes[i] = fmt.Sprintf("claim %s no longer holds the data that was on volume %s", m.Name, m.Volume)
		default:
			causes[i] = fmt.Sprintf("claim %s of volume %s is gone", m.Name, m.Volume)
		}
	}
	cure := "Run `platformd bucket store recover` to bind the volumes again"
	if topology.CanRebuild(record, lost) {
		cure += ", add --from-survivors if they are destroyed"
	}
	return fmt.Sprintf("No empty store is started: %s. %s, or run `platformd bucket store reset` to accept the loss.",
		strings.Join(causes, "; "), cure)
}
