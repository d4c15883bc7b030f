package engine

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/internal/cluster"
	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/panics"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// request is all that one reconcile may know of the rest of the Run.
type request struct {
	goal
	// generation is the resource's when the request was made.
	generation int
	keep       *metav1.Duration
	// reads has the live objects of the dependencies. blocked, if set, says which resource is waited for.
	reads   map[string]*Object
	blocked *lifecycle.State
}

// result is the outcome of one reconcile.
type result struct {
	// state is zero if there is nothing new to report.
	state lifecycle.State
	// wait is the longest time until the next reconcile.
	wait time.Duration
	// gone says that the Record has been deleted.
	gone bool
}

// reconcilerConfig is what newRecordReconciler needs.
type reconcilerConfig struct {
	config *Config
	name   string
	// driverCtx lasts as long as the Driver.
	driverCtx context.Context
	now       func() time.Time
	records   recordClient
	objects   objectClient
	sendEvent func(ctx context.Context, about *v1alpha1.Record, event lifecycle.Event)
	removals  *removalLog
	// expireKept starts the removal of all that the Run has kept long enough.
	expireKept func()
}

// recordReconciler reconciles one Record and its object. Only the resource's own goroutine uses it.
type recordReconciler struct {
	config     *Config
	now        func() time.Time
	expireKept func()
	removals   *removalLog

	record  *recordWriter
	tracker *objectTracker
	applier *applier
	checker *checker
	remover *remover

	// recordFailures counts the reconciles in a row that could not write the Record.
	recordFailures int
}

func newRecordReconciler(c reconcilerConfig) *recordReconciler {
	r := &recordReconciler{config: c.config, now: c.now, expireKept: c.expireKept, removals: c.removals}
	r.record = &recordWriter{config: c.config, client: c.records, name: c.name, driverCtx: c.driverCtx, sendEvent: c.sendEvent}
	r.tracker = &objectTracker{client: c.objects, manager: fieldManager(c.config.Run)}
	r.applier = &applier{record: r.record, tracker: r.tracker, writer: c.objects, evidence: c.objects, mayWrite: c.config.MayWrite, now: c.now}
	r.checker = &checker{record: r.record, tracker: r.tracker, applier: r.applier, evidence: c.objects, bindingMode: c.config.BindingMode, now: c.now}
	r.remover = &remover{config: c.config, record: r.record, tracker: r.tracker, writer: c.objects, removals: c.removals, now: c.now}
	return r
}

// reconcile takes one step towards the request's goal. In the functions that it calls, a returned error is about the
// Record: errors about the object have gone into the status.
func (r *recordReconciler) reconcile(ctx context.Context, req request) result {
	ctx, cancel := context.WithTimeout(ctx, cluster.CallTimeout)
	defer cancel()
	res, err := panics.Call("the pipeline", func() (result, error) {
		switch req.intent {
		case intentApply:
			return r.reconcileDesired(ctx, req)
		case intentKeep:
			return r.reconcileKept(ctx, req)
		case intentRemove:
			return r.finalize(ctx, req)
		}
		return result{wait: lifecycle.Never}, nil
	})
	if err == nil {
		r.recordFailures = 0
		return res
	}
	r.recordFailures++
	mayBeStopping := ctx.Err() != nil && r.recordFailures == 1
	if !mayBeStopping {
		r.config.logFor(r.record.name).Debug("Could not write a Record", "error", err)
	}
	state, pause := lifecycle.DecideRecordFailure(err, r.recordFailures)
	return result{state: state, wait: pause}
}

// reconcileDesired takes one step towards a declaration.
func (r *recordReconciler) reconcileDesired(ctx context.Context, req request) (result, error) {
	declaration := req.declaration
	policy := declaration.policy(r.config.Patience)
	desired, blocked := render(ctx, req, r.record.progress)
	if blocked != nil {
		return result{state: *blocked, wait: policy.PollInterval}, nil
	}

	spec := declaration.Spec
	spec.Keep = req.keep
	// The Record is written even if its cluster cannot be reached, so that it can show the error.
	target, connectErr := r.resolveTarget(ctx, spec)
	spec.Target = target
	if err := r.record.ensure(ctx, spec, declaration.Labels, desired); err != nil {
		return result{}, err
	}
	r.record.progress = lifecycle.StartRevision(r.record.progress, spec.Source, desired.Digest, policy, r.now())

	switch phase := r.record.progress.Status.Phase; {
	case phase == v1alpha1.RecordFailed:
		return r.stayFailed(ctx)
	case phase == v1alpha1.RecordFailing:
		return r.cleanUp(ctx, policy)
	case connectErr != nil:
		return r.handleResult(ctx, policy, connectErr)
	}
	exists, err := r.applier.ensure(ctx, desired, policy)
	if exists {
		err = r.checker.check(ctx, declaration, desired, policy)
	}
	return r.handleResult(ctx, policy, err)
}

// resolveTarget completes the target's namespace. With an error it returns the target as declared.
func (r *recordReconciler) resolveTarget(ctx context.Context, spec v1alpha1.RecordSpec) (v1alpha1.Target, error) {
	target := spec.Target
	if lifecycle.IsNamespaceFixed(r.record.progress, spec.Source) {
		recorded := r.record.spec().Target
		target.Namespace = recorded.Namespace
		if target != recorded {
			r.tracker.disconnect() // What it has seen is of another API version.
		}
		return target, nil
	}
	if err := r.tracker.connect(ctx, spec, cluster.DeclaredVersion); err != nil {
		return target, err
	}
	return r.tracker.location.Target, nil
}

// handleResult ends a reconcile of a declared resource. objectErr is from applying and checking the object.
func (r *recordReconciler) handleResult(ctx context.Context, policy lifecycle.Policy, objectErr error) (result, error) {
	decision := lifecycle.DecideResult(lifecycle.ResultInput{Progress: r.record.progress, Policy: policy, Err: objectErr, Now: r.now()})
	r.record.progress = decision.Next
	switch decision.Action {
	case lifecycle.ResultRecordError:
		return result{}, objectErr
	case lifecycle.ResultReport:
		return result{state: decision.State, wait: decision.Wait}, nil
	case lifecycle.ResultReread:
		r.tracker.invalidate()
		return result{wait: decision.Wait}, nil
	case lifecycle.ResultGiveUp:
		if err := r.record.probe(); err != nil {
			r.record.progress = decision.Uncount(r.record.progress)
			return result{}, r.record.handleError(err)
		}
		return r.fail(ctx, policy, decision.Failure)
	case lifecycle.ResultFail:
		return r.fail(ctx, policy, decision.Failure)
	}
	res, err := r.saveAndReport(ctx, decision.Wait)
	if err != nil {
		r.record.progress = decision.Uncount(r.record.progress)
	}
	return res, err
}

func (r *recordReconciler) fail(ctx context.Context, policy lifecycle.Policy, failure *lifecycle.Failure) (result, error) {
	decision := lifecycle.DecideFailure(lifecycle.FailureInput{Progress: r.record.progress, Policy: policy, Failure: failure, Now: r.now()})
	r.record.progress = decision.Next
	r.record.emit(ctx, decision.Event)
	if decision.CleanUp {
		return r.cleanUp(ctx, policy)
	}
	return r.stayFailed(ctx)
}

// cleanUp removes the object of a Failing resource. The phase is saved first, or a process that took over after a crash
// would create the object again.
func (r *recordReconciler) cleanUp(ctx context.Context, policy lifecycle.Policy) (result, error) {
	if err := r.record.saveStatus(ctx); err != nil {
		return result{}, err
	}
	if waitingFor := r.remover.remove(ctx); waitingFor != "" {
		return r.saveAndReport(ctx, lifecycle.CleanUpWait(r.record.progress, policy, r.now()))
	}
	r.record.progress = lifecycle.CleanedUp(r.record.progress, r.now())
	return r.stayFailed(ctx)
}

// stayFailed stops watching the object. Only a new revision gives the resource another try.
func (r *recordReconciler) stayFailed(ctx context.Context) (result, error) {
	r.tracker.disconnect()
	return r.saveAndReport(ctx, lifecycle.Never)
}

// reconcileKept heals a resource that has outlived its declaration, until its time is up.
func (r *recordReconciler) reconcileKept(ctx context.Context, req request) (result, error) {
	action := lifecycle.DecideKeep(r.record.progress, req.keptUntil, r.now())
	switch action {
	case lifecycle.KeepNothing:
		return result{gone: true}, nil
	case lifecycle.KeepExpire:
		r.expireKept()
		return result{wait: lifecycle.Never}, nil
	}
	req.declaration = declarationFromRecord(r.record.progress.Record)
	req.declaration.Spec.KeptUntil = &metav1.Time{Time: req.keptUntil}
	res, err := r.reconcileDesired(ctx, req)
	if err != nil {
		return result{}, err
	}
	if action == lifecycle.KeepStart {
		r.record.emit(ctx, lifecycle.KeptEvent(r.record.progress, req.keptUntil))
	}
	res.wait = min(res.wait, req.keptUntil.Sub(r.now()))
	return res, nil
}

// finalize takes one step towards deleting the object, and then the Record.
func (r *recordReconciler) finalize(ctx context.Context, req request) (result, error) {
	if r.record.progress.Record == nil {
		return result{gone: true}, r.record.deleteIfLeftByLostCreate(ctx)
	}
	if req.blocked != nil {
		return result{state: *req.blocked, wait: lifecycle.Never}, nil
	}
	r.record.progress = lifecycle.StartRemoval(r.record.progress, r.config.Patience, r.now())
	if waitingFor := r.remover.remove(ctx); waitingFor != "" {
		next, pause := lifecycle.AwaitRemoval(r.record.progress, waitingFor, r.now())
		r.record.progress = next
		return r.saveAndReport(ctx, pause)
	}
	if err := r.record.delete(ctx); err != nil {
		return result{}, err
	}
	if r.record.progress.Status.Orphaned {
		r.removals.addOrphan(r.record.spec().Target)
	}
	r.record.progress = lifecycle.RecordDeleted(r.record.progress)
	r.tracker.assume(nil)
	return result{gone: true}, nil
}

// saveAndReport reports a state only once the Record has it, so no other resource acts on what a restart would forget.
func (r *recordReconciler) saveAndReport(ctx context.Context, pause time.Duration) (result, error) {
	if err := r.record.saveStatus(ctx); err != nil {
		return result{}, err
	}
	state := lifecycle.StateOf(r.record.progress.Status)
	state.Cause = r.record.progress.Cause
	state.Live = r.tracker.live
	return result{state: state, wait: pause}, nil
}
