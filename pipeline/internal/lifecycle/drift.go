package lifecycle

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/platformd/platformd/pipeline/internal/digest"
	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// OwnedFields returns a digest of the fields that manager's applies own, and the other manager that wrote last. The digest
// tells drift from defaulting without knowing the kind: the server takes a field out of a manager's set when anyone else
// changes or removes it. It may alter the managedFields of live, which the caller drops afterwards.
func OwnedFields(live *Object, manager string) (fieldsDigest, otherManager string) {
	value, _, _ := unstructured.NestedFieldNoCopy(live.Object, "metadata", "managedFields")
	entries, _ := value.([]any)
	var latest string
	for _, item := range entries {
		entry, _ := item.(map[string]any)
		if manifest.StringAt(entry, "subresource") == "status" {
			continue
		}
		name := manifest.StringAt(entry, "manager")
		written := manifest.StringAt(entry, "time")
		isApply := manifest.StringAt(entry, "operation") == string(metav1.ManagedFieldsOperationApply)
		switch {
		case name == manager && isApply:
			if manifest.IsClaim(live) { // Growth is no drift.
				unstructured.RemoveNestedField(entry, "fieldsV1", "f:spec", "f:resources")
			}
			fieldsDigest = digest.Of(entry["fieldsV1"])
		case name != manager && written >= latest:
			otherManager = name
			latest = written
		}
	}
	return fieldsDigest, otherManager
}

// CanDrift reports whether drift is looked for. A Secret whose values are not known could not be restored, and an object
// that is being deleted is made again once it has gone.
func CanDrift(desired manifest.Manifest, live *Object) bool {
	return desired.Object != nil && !isBeingDeleted(live)
}

// HasFieldDrift reports whether someone has changed a guarded field. liveFields is from OwnedFields.
func HasFieldDrift(p Progress, policy Policy, liveFields string) bool {
	return policy.GuardFields && liveFields != p.Status.Fields
}

// DriftCheckFailed is the error of a reconcile in which the user's drift check returned err.
func DriftCheckFailed(err error) error { return terminalError(v1alpha1.ReasonFailed, "%v", err) }

// DriftInput is what DecideDrift needs.
type DriftInput struct {
	Progress Progress
	// OtherManager is the field manager that is blamed, or "".
	OtherManager string
	Now          time.Time
}

// DriftDecision is the result of DecideDrift. Its zero value stands for no drift.
type DriftDecision struct {
	// Restore asks for the manifest to be applied again, and then for Restored.
	Restore bool
	// Reason and Message are set if the drift stays. They go into the condition Ready.
	Reason, Message string
	Event           *Event
}

// DecideDrift says what to do about an object that has drifted. Drift that stays is reported by one event.
func DecideDrift(in DriftInput) DriftDecision {
	p := in.Progress
	changedBy := cmp.Or(in.OtherManager, "someone")
	leave := func(reason, eventReason, format string) DriftDecision {
		decision := DriftDecision{Reason: reason, Message: fmt.Sprintf(format, p.target(), changedBy)}
		if StateOf(p.Status).Reason != reason {
			decision.Event = warningEvent(eventReason, "%s", decision.Message)
		}
		return decision
	}
	switch {
	case p.Record.Spec.ReportOnly:
		return leave(v1alpha1.ReasonDrifted, v1alpha1.EventDrifted, "%s was changed by %s, and drift is only reported")
	case p.Drift.isPaused(in.Now):
		return leave(v1alpha1.ReasonFieldFight, v1alpha1.EventFight,
			"%s keeps being changed by %s, so it is restored less and less often; take the field out of the manifest, or stop that controller")
	}
	return DriftDecision{Restore: true, Event: normalEvent(v1alpha1.EventHealed, "%s had been changed by %s and was restored", p.target(), changedBy)}
}

// DriftBackoff spaces out the repairs of an object that keeps drifting, so that two controllers which disagree about a
// field do not flood the API server.
type DriftBackoff struct {
	repairs   int
	notBefore time.Time
}

const (
	// immediateRepairs is how many repairs in a row are made without a pause.
	immediateRepairs = 3
	// driftResetAfter is how long an object must stay as it is, beyond any pause, for the count to start again.
	driftResetAfter = time.Minute
)

// Restored counts a repair of drift.
func Restored(p Progress, now time.Time) Progress {
	b := &p.Drift
	if now.Sub(b.notBefore) > driftResetAfter {
		b.repairs = 0
	}
	b.repairs++
	b.notBefore = now
	if b.repairs >= immediateRepairs {
		b.notBefore = now.Add(backoff(b.repairs-immediateRepairs+1, 2*time.Second, 10*time.Minute))
	}
	return p
}

func (b DriftBackoff) isPaused(now time.Time) bool { return now.Before(b.notBefore) }

// untilPauseEnds is Never if there is no pause.
func (b DriftBackoff) untilPauseEnds(now time.Time) time.Duration {
	if !b.isPaused(now) {
		return Never
	}
	return b.notBefore.Sub(now)
}
