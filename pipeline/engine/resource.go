package engine

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platformd/platformd/pipeline/internal/cluster"
	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/panics"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// intent is what the Driver wants done with a resource.
type intent int

const (
	// intentNone leaves a Record as it was found, until the Driver is told what is declared.
	intentNone intent = iota
	intentApply
	intentKeep
	intentRemove
)

// goal is an intent with its details.
type goal struct {
	intent      intent
	declaration *Declaration // for intentApply
	keptUntil   time.Time    // for intentKeep
	removeAfter []*Resource  // for intentRemove
}

// Resource is the part of one resource that its goroutine shares with others. The Driver's lock guards it.
type Resource struct {
	driver *Driver
	name   string
	wakeUp chan struct{}
	// limiter is shared with the resources in the same cluster.
	limiter    *semaphore.Weighted
	reconciler *recordReconciler
	// initialRecord is the Record as an earlier process left it, or nil. It never changes.
	initialRecord *v1alpha1.Record

	goal goal
	// recordUID and resolvedTarget are the Record's, once there is one.
	recordUID      types.UID
	resolvedTarget v1alpha1.Target
	// spec is the Record's spec as last declared or stored.
	spec  v1alpha1.RecordSpec
	state lifecycle.State
	// stale says that something has changed which the state does not reflect yet, and generation counts such changes.
	stale      bool
	generation int
	// removalWaiters are the resources whose removal waits for this one.
	removalWaiters map[*Resource]bool
}

// newResource takes the Record that an earlier process left, or nil.
func newResource(d *Driver, name string, record *v1alpha1.Record) *Resource {
	r := &Resource{driver: d, name: name, initialRecord: record, wakeUp: make(chan struct{}, 1), removalWaiters: map[*Resource]bool{}}
	r.reconciler = newRecordReconciler(reconcilerConfig{
		config:     &d.Config,
		name:       name,
		driverCtx:  d.ctx,
		now:        time.Now,
		records:    d.recordStore(),
		objects:    cluster.NewObjectClient(d.Access.clients, fieldManager(d.Run), r.wake),
		sendEvent:  d.sendEvent,
		removals:   &d.removals,
		expireKept: d.expireKept,
	})
	if record != nil {
		r.recordUID = record.UID
		r.resolvedTarget = record.Spec.Target
		r.spec = record.Spec
		r.state = lifecycle.StateOf(record.Status)
		r.reconciler.record.load(record)
	}
	return r
}

// Await returns the resource's state once it is ready or has failed.
func (r *Resource) Await(ctx context.Context) (State, error) {
	var state lifecycle.State
	err := r.driver.await(ctx, func() bool {
		state = r.state
		if r.goal.intent != intentApply && !state.Failed() {
			state = lifecycle.State{Phase: v1alpha1.RecordFailed, Reason: v1alpha1.ReasonEnding, Message: "the run has ended"}
		}
		return state.Failed() || r.isReady()
	})
	return exportState(state), err
}

// State returns the resource's state now.
func (r *Resource) State() State {
	r.driver.mu.Lock()
	defer r.driver.mu.Unlock()
	return exportState(r.state)
}

func (r *Resource) isReady() bool { return r.state.Phase == v1alpha1.RecordReady && !r.stale }

// hasConverged reports whether the resource has become ready at some time, or has failed.
func (r *Resource) hasConverged() bool {
	return r.state.Failed() || r.state.Phase == v1alpha1.RecordReady || r.state.Phase == v1alpha1.RecordDegraded
}

func (r *Resource) isRecordedAsKept() bool { return r.goal.intent == intentKeep && !r.stale }

// wake asks for a reconcile. It needs no lock.
func (r *Resource) wake() {
	select {
	case r.wakeUp <- struct{}{}:
	default:
	}
}

// markStale asks for a reconcile, and keeps others from relying on the state until that is done.
func (r *Resource) markStale() {
	r.stale = true
	r.generation++
	r.wake()
}

func (r *Resource) setGoal(g goal) {
	r.goal = g
	r.markStale()
}

// run reconciles until the resource is gone or ctx ends.
func (r *Resource) run(ctx context.Context) {
	defer r.reconciler.tracker.disconnect()
	timer := time.NewTimer(lifecycle.Never)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.wakeUp:
		case <-timer.C:
		}
		// After a panic, which Catch logs, these values have the resource try again.
		pause := DefaultPollInterval
		ended := false
		_ = panics.Catch(r.driver.Log, "the resource "+r.name, func() error {
			pause, ended = r.reconcileOnce(ctx)
			return nil
		})
		if ended {
			return
		}
		timer.Reset(pause)
	}
}

func (r *Resource) reconcileOnce(ctx context.Context) (pause time.Duration, ended bool) {
	if err := r.limiter.Acquire(ctx, 1); err != nil {
		return lifecycle.Never, true
	}
	defer r.limiter.Release(1)
	req := r.driver.requestFor(r)
	res := r.reconciler.reconcile(ctx, req)
	if ctx.Err() != nil {
		return lifecycle.Never, true
	}
	return res.wait, r.driver.publish(r, req, res)
}
