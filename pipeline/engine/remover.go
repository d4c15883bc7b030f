package engine

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platformd/platformd/pipeline/internal/cluster"
	"github.com/platformd/platformd/pipeline/internal/lifecycle"
)

// remover deletes or releases the object of a resource that is removed, or that has failed.
type remover struct {
	config   *Config
	record   *recordWriter
	tracker  *objectTracker
	writer   objectWriter
	removals *removalLog
	now      func() time.Time
}

// remove says what it waits for, or "" once the object is gone, spared or orphaned.
func (r *remover) remove(ctx context.Context) (waitingFor string) {
	if !lifecycle.HasObjectToRemove(r.record.progress) {
		return ""
	}
	last, err := r.deleteOrRelease(ctx)
	unreachableFor := r.removals.noteAttempt(r.record.spec().KubeconfigSecret, err, r.now())
	goesWithNamespace := lifecycle.MayGoWithNamespace(r.record.progress, err) && r.isNamespaceTerminating(ctx)
	decision := lifecycle.DecideRemoval(lifecycle.RemovalInput{
		Progress:          r.record.progress,
		Last:              last,
		Live:              r.tracker.live,
		Err:               err,
		GoesWithNamespace: goesWithNamespace,
		UnreachableFor:    unreachableFor,
		RemovalTimeout:    r.config.Patience,
		Now:               r.now(),
	})
	if !decision.GiveUp {
		return decision.WaitingFor
	}
	if err := r.record.probe(); err != nil && !apierrors.IsNotFound(err) {
		r.restartTimeout()
		r.removals.resetCluster(r.record.spec().KubeconfigSecret)
		return decision.WaitingFor
	}
	next, event := lifecycle.Orphan(r.record.progress, decision.WaitingFor, r.config.Patience)
	r.record.progress = next
	r.record.emit(r.record.driverCtx, event) // The reconcile's own time may be used up.
	return ""
}

func (r *remover) isNamespaceTerminating(ctx context.Context) bool {
	return r.config.NamespaceEnding != nil && r.config.NamespaceEnding(ctx)
}

// deleteOrRelease returns the last action that was decided. After a delete it reads again, since most objects go at once.
func (r *remover) deleteOrRelease(ctx context.Context) (lifecycle.DeleteAction, error) {
	justDeleted := false
	for {
		if err := r.refresh(ctx); err != nil {
			return lifecycle.DeleteNothing, err
		}
		decision := lifecycle.DecideDelete(lifecycle.DeleteInput{Progress: r.record.progress, Live: r.tracker.live, JustDeleted: justDeleted})
		r.record.progress = decision.Next
		switch decision.Action {
		case lifecycle.DeleteRelease:
			return decision.Action, r.release(ctx)
		case lifecycle.DeleteObject:
			if err := r.delete(ctx); err != nil {
				return decision.Action, err
			}
			justDeleted = true
		default:
			return decision.Action, nil
		}
	}
}

// refresh finds the object in whichever version is served. If none is, the CRD has gone and taken the object along.
func (r *remover) refresh(ctx context.Context) error {
	spec := r.record.spec()
	err := r.tracker.refresh(ctx, spec, cluster.AnyVersion)
	if errors.Is(err, lifecycle.ErrUnknownKind) { // The cached discovery may have named a version that has gone since.
		err = r.tracker.connect(ctx, spec, cluster.AnyVersion)
		if err == nil {
			err = r.tracker.refresh(ctx, spec, cluster.AnyVersion)
		}
	}
	if errors.Is(err, lifecycle.ErrUnknownKind) {
		r.tracker.assume(nil)
		return nil
	}
	return err
}

func (r *remover) delete(ctx context.Context) error {
	if err := r.prepareWrite(ctx); err != nil {
		return err
	}
	if err := r.writer.Delete(ctx, r.tracker.live.GetUID()); err != nil {
		return err
	}
	r.restartTimeout()
	return nil
}

func (r *remover) release(ctx context.Context) error {
	if err := r.prepareWrite(ctx); err != nil {
		return err
	}
	if err := r.writer.Release(ctx, r.tracker.live.GetUID()); err != nil {
		return err
	}
	r.record.emit(ctx, lifecycle.ReleasedEvent(r.tracker.location.Target))
	r.record.progress = lifecycle.ForgetObject(r.record.progress)
	return nil
}

// prepareWrite connects again, so that credentials which were withdrawn since the last read are not used.
func (r *remover) prepareWrite(ctx context.Context) error {
	if err := r.tracker.connect(ctx, r.record.spec(), cluster.AnyVersion); err != nil {
		return err
	}
	if err := r.config.MayWrite(); err != nil {
		return err
	}
	r.tracker.invalidate()
	return nil
}

func (r *remover) restartTimeout() {
	r.record.progress = lifecycle.RestartRemovalTimeout(r.record.progress, r.config.Patience, r.now())
}
