package engine

import (
	"context"
	"time"

	"github.com/platformd/platformd/pipeline/internal/cluster"
	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/internal/threeway"
)

// applier makes the object exist as its manifest says.
type applier struct {
	record   *recordWriter
	tracker  *objectTracker
	writer   objectWriter
	evidence evidenceReader
	mayWrite func() error
	now      func() time.Time
}

// ensure creates, updates or adopts the object. If it returns true, the tracker's live object is the resource's own.
// Without an error, false means that a Job has finished and gone.
func (a *applier) ensure(ctx context.Context, desired manifest.Manifest, policy lifecycle.Policy) (exists bool, err error) {
	in, err := a.gather(ctx, desired, policy)
	if err != nil {
		return false, err
	}
	decision := lifecycle.DecideApply(in)
	a.record.progress = decision.Next

	switch decision.Action {
	case lifecycle.ApplyNothing:
	case lifecycle.ApplyRefuse:
		return false, decision.Err
	case lifecycle.ApplyFinished:
		a.tracker.assume(desired.Stored) // Dependents still get an object to read.
		return false, nil
	case lifecycle.ApplyCreate:
		err = a.write(ctx, desired, decision.Next.Status.Adopted)
	case lifecycle.ApplyAdopt:
		err = a.write(ctx, desired, true)
	case lifecycle.ApplyUpdate:
		err = a.write(ctx, desired, decision.Next.Status.Adopted)
		if lifecycle.IsImmutable(err) {
			err = a.replace(ctx, desired, policy, err)
		}
	}
	if err != nil {
		return false, err
	}
	a.record.emit(ctx, decision.Event)
	a.record.progress = lifecycle.Attach(a.record.progress, a.tracker.live, policy, a.now())
	return true, nil
}

func (a *applier) gather(ctx context.Context, desired manifest.Manifest, policy lifecycle.Policy) (lifecycle.ApplyInput, error) {
	in := lifecycle.ApplyInput{Progress: a.record.progress, Policy: policy, Desired: desired}
	if !lifecycle.NeedsRead(in.Progress) {
		a.tracker.assume(nil)
	} else if err := a.tracker.refresh(ctx, a.record.spec(), cluster.DeclaredVersion); err != nil {
		return in, err
	}
	in.Live = a.tracker.live
	in.Deleted = a.tracker.deleted
	if lifecycle.NeedsFinalState(in) {
		final, err := a.evidence.FinalState(ctx, in.Progress.Status.UID, in.Progress.Status.RunningAt)
		if err != nil {
			return in, err
		}
		in.Deleted = final
	}
	in.Now = a.now()
	return in, nil
}

// replace deletes an object whose update was refused, but only after a dry run has shown that its successor can be
// created. It always returns an error: lifecycle.ErrStale has the next reconcile create the successor.
func (a *applier) replace(ctx context.Context, desired manifest.Manifest, policy lifecycle.Policy, refusal error) error {
	progress := a.record.progress
	if err := lifecycle.CheckReplaceAllowed(progress, policy, refusal); err != nil {
		return err
	}
	answer := a.writer.DryRunCreate(ctx, a.objectToSend(desired, false))
	if err := lifecycle.CheckReplaceDryRun(progress, answer); err != nil {
		return err
	}
	if err := a.mayWrite(); err != nil {
		return lifecycle.RecordError{Cause: err}
	}
	if err := a.writer.Delete(ctx, progress.Status.UID); err != nil {
		return err
	}
	next, event := lifecycle.DeletedForReplace(progress)
	a.record.progress = next
	a.record.emit(ctx, event)
	return lifecycle.ErrStale
}

// write creates the object if none is live, and otherwise changes that very object. Either way it cannot touch another
// that has taken the name.
func (a *applier) write(ctx context.Context, desired manifest.Manifest, adopted bool) error {
	wasUntouched := a.record.progress.Status.Untouched
	if err := a.prepareWrite(ctx, desired); err != nil {
		a.record.progress = lifecycle.WriteNotSent(a.record.progress, wasUntouched)
		return err
	}
	written, err := a.send(ctx, a.objectToSend(desired, adopted))
	if err != nil {
		a.tracker.invalidate()
		a.record.progress, err = lifecycle.WriteFailed(a.record.progress, wasUntouched, err)
		return err
	}
	appliedFields := threeway.AppliedBy(a.tracker.manager, written.GetManagedFields()).Encode() // setLive drops them.
	a.tracker.setLive(written)
	a.record.progress = lifecycle.WriteSucceeded(a.record.progress, lifecycle.Write{
		Object:         written,
		Adopted:        adopted,
		ManifestDigest: desired.Digest,
		Fields:         a.tracker.fields,
		AppliedFields:  appliedFields,
	})
	return nil
}

// prepareWrite starts the watch, and stores what a process that takes over after a crash must know of the write.
func (a *applier) prepareWrite(ctx context.Context, desired manifest.Manifest) error {
	if err := a.tracker.connect(ctx, a.record.spec(), cluster.DeclaredVersion); err != nil {
		return err
	}
	if manifest.ExpiresWhenDone(desired.Object) {
		a.evidence.AwaitWatch(ctx) // A short Job could otherwise come and go before the watch is open.
		next, launched := lifecycle.Launch(a.record.progress)
		a.record.progress = next
		if err := a.record.saveLaunched(ctx, launched); err != nil {
			return err
		}
	}
	if err := a.mayWrite(); err != nil {
		return lifecycle.RecordError{Cause: err}
	}
	next, mustSave := lifecycle.BeforeWrite(a.record.progress)
	a.record.progress = next
	if !mustSave {
		return nil
	}
	return a.record.saveStatus(ctx)
}

func (a *applier) send(ctx context.Context, object *Object) (*Object, error) {
	if a.tracker.live == nil {
		return a.writer.Create(ctx, object)
	}
	edit, err := lifecycle.PlanEdit(a.record.progress, object, a.tracker.live)
	if err != nil {
		return nil, err
	}
	return a.writer.Edit(ctx, edit, a.mayWrite)
}

func (a *applier) objectToSend(desired manifest.Manifest, adopted bool) *Object {
	object := lifecycle.WithOwner(desired.Object, a.record.progress.Record, adopted)
	object.SetNamespace(a.tracker.location.Target.Namespace)
	return object
}
