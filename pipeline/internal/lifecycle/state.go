package lifecycle

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// State is what a resource tells the rest of its Run. It can say what no Record stores, such as the phase Pending.
type State struct {
	Phase           v1alpha1.RecordPhase
	Reason, Message string
	// Cause is the error that the user's own check returned, if this process saw it.
	Cause error
	Live  *Object
	// Unwritable says that the API server keeps refusing the Record.
	Unwritable bool
	// NeverReady says that the resource failed before it was ever ready, so it has no object worth keeping.
	NeverReady bool
}

// Failed reports whether waiting for the resource is of no use.
func (s State) Failed() bool {
	hasFailedItself := s.Phase == v1alpha1.RecordFailed || s.Phase == v1alpha1.RecordFailing
	return hasFailedItself || s.Reason == v1alpha1.ReasonDependencyFailed || s.Unwritable
}

// StateOf reads a Record's status. One that was never written counts as Converging.
func StateOf(recorded v1alpha1.RecordStatus) State {
	s := State{Phase: cmp.Or(recorded.Phase, v1alpha1.RecordConverging), Reason: v1alpha1.ReasonWaiting}
	if ready := meta.FindStatusCondition(recorded.Conditions, v1alpha1.ConditionReady); ready != nil {
		s.Reason = ready.Reason
		s.Message = ready.Message
	}
	s.NeverReady = s.Failed() && !recorded.WasReady
	return s
}
