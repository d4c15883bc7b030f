package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestThePhaseOfAResourceWhoseObjectExists(t *testing.T) {
	converging := recordStatus{Phase: v1alpha1.RecordConverging, Deadline: in(time.Minute)}
	withConditions := recordStatus{Phase: v1alpha1.RecordConverging, Deadline: in(time.Minute), ObjectConditions: "Synced=False"}
	ready := recordStatus{Phase: v1alpha1.RecordReady}
	for name, test := range map[string]struct {
		status  recordStatus
		missing string
		drift   DriftDecision
		want    string
	}{
		"a ready object ends converging":           {status: withConditions, want: "Ready/Ready: "},
		"one that is not goes on converging":       {status: converging, missing: "not yet", want: "Converging/NotReady: not yet"},
		"and shows its conditions":                 {status: withConditions, missing: "not yet", want: "Converging/NotReady: not yet: Synced=False"},
		"one that stops being ready is Degraded":   {status: ready, missing: "not any more", want: "Degraded/NotReady: not any more"},
		"reported drift leaves it Ready":           {status: ready, drift: DriftDecision{Reason: "Drifted", Message: "by kubectl"}, want: "Ready/Drifted: by kubectl"},
		"drift that keeps coming back degrades it": {status: ready, drift: DriftDecision{Reason: "FieldFight", Message: "by kubectl"}, want: "Degraded/FieldFight: by kubectl"},
	} {
		t.Run(name, func(t *testing.T) {
			p := DecideReadiness(ReadinessInput{Progress: progressOf(test.status), Missing: test.missing, Drift: test.drift, Now: now})
			require.Equal(t, test.want, shown(p))
			isReady := p.Status.Phase == v1alpha1.RecordReady
			require.Equal(t, isReady, p.Status.WasReady)
			require.Equal(t, isReady, meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ConditionReady))
			require.Equal(t, p.IsConverging(), p.Status.Deadline != nil)
		})
	}
}

func TestEachChangeOfConditionsIsOneEvent(t *testing.T) {
	live := objectOf(t, `{kind: Thing, status: {conditions: [{type: Synced, status: "False", reason: Quota}]}}`)
	p, event := NoteConditions(progressOf(recordStatus{}), live)
	require.Equal(t, &Event{Reason: v1alpha1.EventConditions, Message: "Synced=False (Quota)", Warning: true}, event)
	p, event = NoteConditions(p, live)
	require.Nil(t, event)
	p, event = NoteConditions(p, liveOf(""))
	require.Nil(t, event)
	require.Equal(t, "Synced=False (Quota)", p.Status.ObjectConditions, "the last ones are kept for a failure's message")
}

func TestADecisionLeavesItsInputAsItWas(t *testing.T) {
	before := StartRevision(progressOf(recordStatus{}), "source", "v1", policy, now)
	DecideReadiness(ReadinessInput{Progress: before, Now: now})
	require.Equal(t, "Converging/Waiting: it is about to be applied", shown(before))
}
