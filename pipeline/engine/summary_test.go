package engine

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestARunNamesTheResourceThatReallyBlocks(t *testing.T) {
	resource := func(id string, what intent, phase v1alpha1.RecordPhase, reason string) *Resource {
		return &Resource{name: id, spec: v1alpha1.RecordSpec{ID: id}, goal: goal{intent: what}, state: lifecycle.State{Phase: phase, Reason: reason}}
	}
	ready := resource("ready", intentApply, v1alpha1.RecordReady, v1alpha1.ReasonReady)
	dependent := resource("a-dependent", intentApply, v1alpha1.RecordPending, v1alpha1.ReasonDependencyFailed)
	slow := resource("b-slow", intentApply, v1alpha1.RecordConverging, v1alpha1.ReasonNotReady)
	failed := resource("c-failed", intentApply, v1alpha1.RecordFailed, v1alpha1.ReasonTimeout)
	pruned := resource("pruned", intentRemove, v1alpha1.RecordFailed, v1alpha1.ReasonTimeout)
	kept := resource("kept", intentKeep, v1alpha1.RecordDegraded, v1alpha1.ReasonMissing)
	for name, test := range map[string]struct {
		resources  []*Resource
		ending     bool
		want       string
		wantCounts v1alpha1.Counts
	}{
		"what is kept blocks nothing":                 {[]*Resource{ready, kept}, false, "Ready/Ready", v1alpha1.Counts{Total: 1, Ready: 1, Kept: 1}},
		"a failure comes first, and is counted once":  {[]*Resource{dependent, slow, failed}, false, "Failed/Timeout", v1alpha1.Counts{Total: 3, Failed: 1}},
		"one that only waits comes last":              {[]*Resource{dependent, slow}, false, "Progressing/NotReady", v1alpha1.Counts{Total: 2}},
		"a failed one that is pruned fails no longer": {[]*Resource{ready, pruned}, false, "Progressing/Removing", v1alpha1.Counts{Total: 1, Ready: 1, Removing: 1}},
		"a teardown is Ending until all has gone":     {[]*Resource{pruned}, true, "Ending/Ending", v1alpha1.Counts{Removing: 1}},
		"and then Expired":                            {nil, true, "Expired/Expired", v1alpha1.Counts{}},
	} {
		t.Run(name, func(t *testing.T) {
			d := &Driver{resources: map[string]*Resource{}}
			for _, r := range test.resources {
				d.resources[r.name] = r
			}
			got := d.Summary().Status(&v1alpha1.Run{}, test.ending)
			require.Equal(t, test.want, string(got.Phase)+"/"+got.Conditions[0].Reason)
			require.Equal(t, test.wantCounts, got.Resources)
		})
	}
}
