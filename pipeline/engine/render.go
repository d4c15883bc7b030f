package engine

import (
	"context"
	"errors"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/internal/panics"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// render gives the manifest to apply, or the state that says why there is none. A resource that is already recorded as
// declared does not wait for its dependencies again: it goes on with the manifest that its Record holds.
func render(ctx context.Context, req request, progress lifecycle.Progress) (manifest.Manifest, *lifecycle.State) {
	declaration := req.declaration
	isRecorded := lifecycle.IsRecordedAs(progress, declaration.Spec.Source)
	needsDependencies := !isRecorded || len(declaration.Reads) > 0
	blocked := req.blocked
	if blocked == nil || !needsDependencies {
		rendered, err := panics.Call("rendering", func() (Manifest, error) { return declaration.Render(ctx, req.reads) })
		if err == nil {
			return manifest.Manifest(rendered), nil
		}
		if _, isTransient := errors.AsType[NotYet](err); !isTransient {
			return manifest.Manifest{}, &lifecycle.State{Phase: v1alpha1.RecordFailed, Reason: v1alpha1.ReasonInvalid, Message: err.Error()}
		}
		blocked = &lifecycle.State{Phase: v1alpha1.RecordPending, Reason: v1alpha1.ReasonWaiting, Message: err.Error()}
	}
	if isRecorded {
		stored, err := manifest.FromRecord(progress.Record)
		if err == nil && stored.Digest != "" { // A Secret that was never applied has no digest.
			return stored, nil
		}
	}
	return manifest.Manifest{}, blocked
}
