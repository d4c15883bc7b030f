package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhatIsDoneAboutDrift(t *testing.T) {
	for name, test := range map[string]struct {
		reportOnly, paused    bool
		shownReason           string
		wantRestore           bool
		wantReason, wantEvent string
	}{
		"it is undone":                          {wantRestore: true, wantEvent: v1alpha1.EventHealed},
		"it is only reported if that was asked": {reportOnly: true, wantReason: v1alpha1.ReasonDrifted, wantEvent: v1alpha1.EventDrifted},
		"and reported once":                     {reportOnly: true, shownReason: v1alpha1.ReasonDrifted, wantReason: v1alpha1.ReasonDrifted},
		"during a pause the other one is named": {paused: true, wantReason: v1alpha1.ReasonFieldFight, wantEvent: v1alpha1.EventFight},
		"and named once":                        {paused: true, shownReason: v1alpha1.ReasonFieldFight, wantReason: v1alpha1.ReasonFieldFight},
	} {
		t.Run(name, func(t *testing.T) {
			p := progressOf(recordStatus{})
			p.Record.Spec.ReportOnly = test.reportOnly
			p.setPhase(now, v1alpha1.RecordReady, test.shownReason, "")
			if test.paused {
				p.Drift.notBefore = now.Add(time.Second)
			}
			decision := DecideDrift(DriftInput{Progress: p, OtherManager: "kubectl", Now: now})
			require.Equal(t, test.wantRestore, decision.Restore)
			require.Equal(t, test.wantReason, decision.Reason)
			require.Equal(t, test.wantEvent, reasonOf(decision.Event))
			if decision.Event != nil {
				require.Contains(t, decision.Event.Message, "by kubectl")
			}
		})
	}
}

func TestRepairsBackOffAndStartAfreshAfterAQuietMinute(t *testing.T) {
	var p Progress
	at := now
	var pauses []time.Duration
	for range 13 {
		p = Restored(p, at)
		pauses = append(pauses, p.Drift.notBefore.Sub(at)/time.Second)
		at = p.Drift.notBefore
	}
	require.Equal(t, []time.Duration{0, 0, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600}, pauses)
	require.True(t, Restored(p, at.Add(time.Minute)).Drift.isPaused(at.Add(time.Minute)))
	require.False(t, Restored(p, at.Add(61*time.Second)).Drift.isPaused(at.Add(61*time.Second)))
}

func TestWhatCountsAsDrift(t *testing.T) {
	desired := manifest.Manifest{Object: liveOf("")}
	require.True(t, CanDrift(desired, liveOf(byUs)))
	require.False(t, CanDrift(desired, terminating(liveOf(byUs))))
	require.False(t, CanDrift(manifest.Manifest{}, liveOf(byUs)), "a Secret whose values are not known")

	p := progressOf(recordStatus{Fields: "all"})
	require.True(t, HasFieldDrift(p, Policy{GuardFields: true}, "fewer"))
	require.False(t, HasFieldDrift(p, Policy{GuardFields: true}, "all"))
	require.False(t, HasFieldDrift(p, Policy{}, "fewer"))
}

func TestTheManagerThatWroteLastIsBlamed(t *testing.T) {
	_, other := OwnedFields(objectOf(t, `{apiVersion: v1, kind: Pod, metadata: {managedFields: [
  {manager: later, time: "2026-01-02"}, {manager: earlier, time: "2026-01-01"},
  {manager: kubelet, time: "2026-01-03", subresource: status}, {manager: platformd/shop, operation: Update, time: "2026-01-04"}]}}`), "platformd/shop")
	require.Equal(t, "later", other)
}
