package engine

import (
	"context"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/internal/panics"
	"github.com/platformd/platformd/pipeline/internal/readiness"
)

// checker runs the failure, drift and readiness checks on a live object that is the resource's own, and sets the phase.
type checker struct {
	record   *recordWriter
	tracker  *objectTracker
	applier  *applier
	evidence evidenceReader
	// bindingMode is Config.BindingMode, and may be nil.
	bindingMode func(ctx context.Context, class string) (storagev1.VolumeBindingMode, error)
	now         func() time.Time
}

func (c *checker) check(ctx context.Context, declaration *Declaration, desired manifest.Manifest, policy lifecycle.Policy) error {
	var drift lifecycle.DriftDecision
	var err error
	if c.record.progress.IsConverging() {
		err = c.checkFailure(ctx, declaration)
	} else {
		drift, err = c.reconcileDrift(ctx, declaration, desired, policy)
	}
	if err != nil {
		return err
	}
	c.record.progress = lifecycle.NoteJobCompletion(c.record.progress, c.tracker.live)
	missing, err := c.checkReadiness(ctx, declaration)
	if err != nil {
		return lifecycle.CheckFailed(err)
	}
	c.record.progress = lifecycle.DecideReadiness(lifecycle.ReadinessInput{Progress: c.record.progress, Missing: missing, Drift: drift, Now: c.now()})
	return nil
}

// checkFailure reports a change of the object's conditions, and asks the declaration whether the object has failed.
func (c *checker) checkFailure(ctx context.Context, declaration *Declaration) error {
	live := c.tracker.live
	next, event := lifecycle.NoteConditions(c.record.progress, live)
	c.record.progress = next
	c.record.emit(ctx, event)
	if declaration.Failed == nil || live.GetDeletionTimestamp() != nil {
		return nil
	}
	if _, err := panics.Call("the failure check", func() (bool, error) { return false, declaration.Failed(live) }); err != nil {
		return lifecycle.CheckFailed(err)
	}
	return nil
}

// reconcileDrift applies a drifted object again, or reports why it does not.
func (c *checker) reconcileDrift(ctx context.Context, declaration *Declaration, desired manifest.Manifest, policy lifecycle.Policy) (lifecycle.DriftDecision, error) {
	drifted, err := c.hasDrifted(declaration, desired, policy)
	if err != nil {
		return lifecycle.DriftDecision{}, lifecycle.DriftCheckFailed(err)
	}
	if !drifted {
		return lifecycle.DriftDecision{}, nil
	}
	decision := lifecycle.DecideDrift(lifecycle.DriftInput{Progress: c.record.progress, OtherManager: c.tracker.otherManager, Now: c.now()})
	if decision.Restore {
		if err := c.applier.write(ctx, desired, c.record.progress.Status.Adopted); err != nil {
			return lifecycle.DriftDecision{}, err
		}
		c.record.progress = lifecycle.Restored(c.record.progress, c.now())
	}
	c.record.emit(ctx, decision.Event)
	return decision, nil
}

func (c *checker) hasDrifted(declaration *Declaration, desired manifest.Manifest, policy lifecycle.Policy) (bool, error) {
	live := c.tracker.live
	switch {
	case !lifecycle.CanDrift(desired, live):
		return false, nil
	case lifecycle.HasFieldDrift(c.record.progress, policy, c.tracker.fields):
		return true, nil
	case declaration.Drifted == nil:
		return false, nil
	}
	return panics.Call("the drift check", func() (bool, error) {
		return declaration.Drifted(manifest.WithGrownRequest(desired.Object, live), live)
	})
}

// checkReadiness says what the object lacks, or "" if it is ready. Its error is that of the declaration's own check.
func (c *checker) checkReadiness(ctx context.Context, declaration *Declaration) (missing string, err error) {
	live := c.tracker.live
	if lifecycle.IsTerminating(c.record.progress, live) {
		return "it is being deleted", nil
	}
	if declaration.Ready == nil {
		return readiness.Missing(c.gatherReadiness(ctx)), nil
	}
	ready, err := panics.Call("the readiness check", func() (bool, error) { return declaration.Ready(live) })
	if !ready {
		return "its readiness check does not hold", err
	}
	return "", nil
}

// gatherReadiness reads whatever a rule of package readiness needs besides the object.
func (c *checker) gatherReadiness(ctx context.Context) readiness.Input {
	in := readiness.Input{Live: c.tracker.live, HasStatus: c.tracker.location.HasStatus}
	if readiness.IsPendingClaim(in.Live) {
		in.Claim = c.gatherPendingClaim(ctx, in.Live)
	}
	return in
}

// gatherPendingClaim reads the claim's class as the account, or else with the daemon's rights, or else the claim's events.
func (c *checker) gatherPendingClaim(ctx context.Context, live *Object) *readiness.PendingClaim {
	claim := readiness.PendingClaimOf(live)
	claim.Mode, claim.ClassErr = c.evidence.BindingMode(ctx, claim.Class)
	isInRunsCluster := c.record.spec().KubeconfigSecret == ""
	if apierrors.IsForbidden(claim.ClassErr) && isInRunsCluster && c.bindingMode != nil {
		claim.Mode, claim.ClassErr = c.bindingMode(ctx, claim.Class)
	}
	if apierrors.IsForbidden(claim.ClassErr) {
		claim.Events = c.evidence.EventsAbout(ctx, live)
	}
	return claim
}
