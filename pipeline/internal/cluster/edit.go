package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/threeway"
)

// edit changes a live object to match a manifest. A server-side apply is mostly enough. Where that would leave a dropped
// field behind, or is blocked by a field that the manifest does not have, one patch makes the whole change first, so a
// workload rolls out once and a refused edit changes nothing. The apply then only records who owns what.
type edit struct {
	lifecycle.Edit
	place    Place
	manager  string
	mayWrite func() error
}

func (e edit) run(ctx context.Context) (*Object, error) {
	live, err := e.place.get(ctx) // The copy that was seen has no managedFields.
	if err != nil {
		return nil, err
	}
	if e.isStale(live) {
		return nil, lifecycle.ErrStale
	}
	if len(live.GetManagedFields()) == 0 {
		return e.apply(ctx, live, false) // Nothing says how its lists merge.
	}

	input := threeway.Input{Live: live, Desired: e.Desired, Manager: e.manager, Previous: e.Previous}
	merged := threeway.Merge(input)
	// Even if a patch is needed, a dry-run apply comes first. It names a misspelt field, where a patch would drop it or
	// quote the whole object, a Secret's values included.
	outcome, err := e.apply(ctx, live, merged.NeedsPatch)
	switch {
	case err == nil && !merged.NeedsPatch:
		return outcome, nil
	case mayBeBlocked(err):
		outcome, err = e.dryRunWithoutBlockers(ctx, live, merged)
	}
	if err != nil {
		return nil, err
	}

	// The dry run's managedFields show how lists and maps that had no owner merge, so the patch can keep their entries.
	input.Shape = threeway.ShapeOf(outcome.GetManagedFields())
	merged = threeway.Merge(input)
	blockers, err := e.findBlockers(ctx, live, merged)
	if err != nil {
		return nil, err
	}
	if err := e.mayWrite(); err != nil {
		return nil, lifecycle.RecordError{Cause: err}
	}
	patched, err := e.patch(ctx, live, merged.Without(blockers), false)
	if err != nil {
		return nil, err
	}
	return e.apply(ctx, patched, false)
}

// isStale reports whether the edit was decided from another object than live, or from another version where that counts.
func (e edit) isStale(live *Object) bool {
	if live == nil || live.GetUID() != e.Seen.GetUID() {
		return true
	}
	return e.PinVersion && live.GetResourceVersion() != e.Seen.GetResourceVersion()
}

func (e edit) dryRunWithoutBlockers(ctx context.Context, live *Object, merged threeway.Result) (*Object, error) {
	blockers, err := e.findBlockers(ctx, live, merged)
	if err != nil {
		return nil, err
	}
	return e.patch(ctx, live, merged.Without(blockers), true)
}

// mayBeBlocked reports whether removing some other field could make the server accept an edit.
func mayBeBlocked(err error) bool { return apierrors.IsInvalid(err) && !lifecycle.IsImmutable(err) }

// maxSuspects bounds the dry runs of one edit.
const maxSuspects = 32

// findBlockers returns the values that must go for the merged object to be valid.
func (e edit) findBlockers(ctx context.Context, live *Object, merged threeway.Result) ([]threeway.Path, error) {
	_, refusal := e.patch(ctx, live, merged.Object, true)
	if !mayBeBlocked(refusal) {
		return nil, refusal
	}
	suspects := merged.Suspects(causesOf(refusal))
	blockers, err := threeway.Blockers(suspects[:min(len(suspects), maxSuspects)], func(paths []threeway.Path) (bool, error) {
		_, err := e.patch(ctx, live, merged.Without(paths), true)
		if apierrors.IsInvalid(err) {
			return false, nil
		}
		return err == nil, err
	})
	if err == nil && len(blockers) == 0 {
		return nil, refusal
	}
	return blockers, err
}

func causesOf(err error) []metav1.StatusCause {
	if reply, ok := errors.AsType[*apierrors.StatusError](err); ok && reply.ErrStatus.Details != nil {
		return reply.ErrStatus.Details.Causes
	}
	return nil
}

// patch turns live into wanted. It fails with a conflict if the object is no longer live, since a merge patch replaces
// whole lists.
func (e edit) patch(ctx context.Context, live *Object, wanted map[string]any, dryRun bool) (*Object, error) {
	// The patch is a diff. Clearing resourceVersion on the old side puts it into the patch, as its precondition.
	unversioned := live.DeepCopy()
	unversioned.SetResourceVersion("")
	from, fromErr := json.Marshal(unversioned.Object)
	to, toErr := json.Marshal(wanted)
	body, diffErr := jsonpatch.CreateMergePatch(from, to)
	if err := errors.Join(fromErr, toErr, diffErr); err != nil {
		return nil, fmt.Errorf("make a patch: %w", err)
	}
	options := metav1.PatchOptions{FieldManager: e.manager, DryRun: dryRunIf(dryRun)}
	return e.place.Client.Patch(ctx, e.place.Target.Name, types.MergePatchType, body, options)
}

// apply cannot touch another object that has taken the name.
func (e edit) apply(ctx context.Context, live *Object, dryRun bool) (*Object, error) {
	object := e.Desired.DeepCopy()
	object.SetUID(live.GetUID())
	if e.PinVersion {
		object.SetResourceVersion(live.GetResourceVersion())
	}
	return e.place.apply(ctx, object, e.manager, dryRun)
}
