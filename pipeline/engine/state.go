package engine

import (
	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// State is how a resource is doing.
type State struct {
	Phase           v1alpha1.RecordPhase
	Reason, Message string
	// Cause is the error that the user's own check returned, if this process saw it.
	Cause error
	Live  *Object
	// Stuck says that the API server keeps refusing the Record. Vain says that the resource failed before it was ever ready,
	// so it has no object worth keeping.
	Stuck, Vain bool
}

func exportState(s lifecycle.State) State {
	return State{Phase: s.Phase, Reason: s.Reason, Message: s.Message, Cause: s.Cause, Live: s.Live, Stuck: s.Unwritable, Vain: s.NeverReady}
}

// Failed reports whether waiting for the resource is of no use.
func (s State) Failed() bool {
	return lifecycle.State{Phase: s.Phase, Reason: s.Reason, Unwritable: s.Stuck}.Failed()
}

// ResourceError says why a declaration has failed.
type ResourceError struct {
	// ID is the resource's id.
	ID string
	// Reason is one of the reasons in package v1alpha1, such as Timeout.
	Reason string
	// Message holds the cause, and the object's last conditions.
	Message string
	// Cause is the error that WithFailed or WithValidate returned, if there was one.
	Cause error
}

func (e *ResourceError) Error() string { return "resource " + e.ID + ": " + e.Message }

func (e *ResourceError) Unwrap() error { return e.Cause }

// Err is nil unless the resource has failed.
func (s State) Err(id string) error {
	if !s.Failed() {
		return nil
	}
	return &ResourceError{ID: id, Reason: s.Reason, Message: s.Message, Cause: s.Cause}
}
