package lifecycle

import (
	"fmt"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/status"
)

// Object is a Kubernetes object of any kind. No function here changes one.
type Object = unstructured.Unstructured

// Never is the wait after which only an event, and no timer, starts the next reconcile.
const Never time.Duration = math.MaxInt64

// Policy is the part of a declaration that decisions depend on, with the defaults filled in.
type Policy struct {
	// Timeout limits converging, and RemovalTimeout the wait for an object to go.
	Timeout, RemovalTimeout time.Duration
	// PollInterval is the longest wait while a resource is not ready, and ReconcileEvery while it is.
	PollInterval, ReconcileEvery time.Duration
	// GuardFields makes it drift when someone else changes a field that the manifest sets.
	GuardFields bool
	// Replace allows making the object anew when the manifest changes an immutable field.
	Replace bool
	// Final says that the declaration cannot be edited, so that nothing is gained by waiting for a correction.
	Final bool
}

// Progress is all that one process knows about how far a resource has come.
type Progress struct {
	// Record is as last read or written. It is nil until one is stored, and once it is found to be gone.
	Record *v1alpha1.Record
	// Status is what the Record's status should be. Only what has been saved survives a restart.
	Status v1alpha1.RecordStatus

	// The other fields live only in memory.

	// StatusInDoubt says that a write of the status got no answer, so Record may not show what is stored.
	StatusInDoubt bool
	// Cause is the error with which the user's own check failed the resource.
	Cause error
	// Attached says that this process has seen the object and found it to be the declared one.
	Attached bool
	// Launching says that this process has begun to apply a Job with a TTL, and so is watching how it ends.
	Launching bool
	// Retries counts the reconciles in a row that made no progress.
	Retries int
	Drift   DriftBackoff
}

// Event is a Kubernetes Event about the Record. A decision's Event is sent once its action has succeeded.
type Event struct {
	Reason, Message string
	Warning         bool
}

func normalEvent(reason, format string, args ...any) *Event {
	return &Event{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func warningEvent(reason, format string, args ...any) *Event {
	return &Event{Reason: reason, Message: fmt.Sprintf(format, args...), Warning: true}
}

// IsConverging reports whether the resource is being applied and awaited.
func (p Progress) IsConverging() bool { return p.Status.Phase == v1alpha1.RecordConverging }

func (p Progress) target() v1alpha1.Target { return p.Record.Spec.Target }

// timeLeft is Never if the phase has no deadline.
func (p Progress) timeLeft(now time.Time) time.Duration {
	if p.Status.Deadline == nil {
		return Never
	}
	return max(p.Status.Deadline.Sub(now), 0)
}

func (p *Progress) setDeadline(now time.Time, after time.Duration) {
	p.Status.Deadline = &metav1.MicroTime{Time: now.Add(after).Truncate(time.Microsecond)}
}

// setPhase sets the phase, and the condition Ready that explains it.
func (p *Progress) setPhase(now time.Time, phase v1alpha1.RecordPhase, reason, message string) {
	ready := status.False(v1alpha1.ConditionReady, reason, message)
	if phase == v1alpha1.RecordReady {
		ready.Status = metav1.ConditionTrue
	}
	ready.LastTransitionTime = metav1.NewTime(now)
	p.Status.Phase = phase
	p.Status.Conditions = slices.Clone(p.Status.Conditions) // The caller's Progress shares them.
	status.Set(&p.Status.Conditions, p.Record.Generation, ready)
}

// backoff doubles from first with each attempt, up to longest. wait.Backoff does not fit: it keeps its own count and
// limits, while here one count serves errors with different limits, and the limits change with the declaration.
func backoff(attempt int, first, longest time.Duration) time.Duration {
	if attempt > 20 { // The shift could overflow.
		return longest
	}
	return min(first<<max(attempt-1, 0), longest)
}
