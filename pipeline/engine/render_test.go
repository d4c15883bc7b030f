package engine

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhichManifestABlockedResourceGoesOnWith(t *testing.T) {
	waiting := &lifecycle.State{Phase: v1alpha1.RecordPending, Reason: v1alpha1.ReasonDependencyFailed}
	for name, test := range map[string]struct {
		recordedSource string
		reads          []string
		blocked        *lifecycle.State
		renderErr      error
		// want is the kind of the manifest, or the reason why there is none.
		want string
	}{
		"one that is not blocked renders":                {want: "Rendered"},
		"an edit waits for its dependencies":             {recordedSource: "earlier", blocked: waiting, want: v1alpha1.ReasonDependencyFailed},
		"a recorded one does not wait again":             {recordedSource: "source", blocked: waiting, want: "Rendered"},
		"if it reads them, it goes on with what it has":  {recordedSource: "source", blocked: waiting, reads: []string{"a"}, want: "Stored"},
		"so it does if a value has gone":                 {recordedSource: "source", renderErr: NotYet{errNoReply}, want: "Stored"},
		"a new one waits for a value that may come":      {renderErr: NotYet{errNoReply}, want: v1alpha1.ReasonWaiting},
		"any other error is reported, whatever is saved": {recordedSource: "source", renderErr: errNoReply, want: v1alpha1.ReasonInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			declaration := &Declaration{Spec: v1alpha1.RecordSpec{Source: "source"}, Reads: test.reads}
			declaration.Render = func(context.Context, map[string]*Object) (Manifest, error) {
				return Manifest{Object: &Object{Object: map[string]any{"kind": "Rendered"}}}, test.renderErr
			}
			record := &v1alpha1.Record{Spec: v1alpha1.RecordSpec{Source: test.recordedSource, Manifest: &runtime.RawExtension{Raw: []byte(`{"kind":"Stored"}`)}}}
			desired, blocked := render(t.Context(), request{goal: goal{declaration: declaration}, blocked: test.blocked}, lifecycle.Progress{Record: record})
			if blocked != nil {
				require.Equal(t, test.want, blocked.Reason)
			} else {
				require.Equal(t, test.want, desired.Object.GetKind())
			}
		})
	}
}
