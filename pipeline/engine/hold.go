package engine

import (
	"context"
	"errors"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// hold takes one step towards a declaration. Its error is that of a write to the Record.
func (l *life) hold(ctx context.Context, t task) (result, error) {
	declaration := t.declaration
	manifest, blocked := l.render(ctx, t)
	if blocked != nil {
		return result{state: *blocked, wait: declaration.pollInterval()}, nil
	}
	spec := declaration.Spec
	spec.Keep = t.keep
	reachErr := l.placeIn(ctx, &spec)
	if err := l.describe(ctx, spec, declaration.Labels, manifest); err != nil {
		return result{}, err
	}
	if revision := Digest([]string{spec.Source, manifest.Digest}); revision != l.status.Revision || l.status.Phase == v1alpha1.RecordRemoving {
		l.status.Revision, l.status.Failures, l.status.Orphaned, l.cause, l.setbacks = revision, 0, false, nil, 0
		l.setDeadline(declaration.timeout())
		l.enter(v1alpha1.RecordConverging, v1alpha1.ReasonWaiting, "it is about to be applied")
	}
	switch l.status.Phase {
	case v1alpha1.RecordFailed:
		l.close()
		return l.conclude(ctx, never)
	case v1alpha1.RecordFailing:
		return l.cleanUp(ctx, declaration)
	}
	err := reachErr
	if err == nil {
		err = l.advance(ctx, declaration, manifest)
	}
	return l.settle(ctx, declaration, err)
}

// render gives the manifest, or says why there is none. A resource that is already applied as declared does not wait
// for its dependencies again: it goes on with what it has.
func (l *life) render(ctx context.Context, t task) (Manifest, *State) {
	established := l.record != nil && l.record.Spec.Source == t.declaration.Spec.Source
	blocked := t.blocked
	if blocked == nil || established && len(t.declaration.Reads) == 0 {
		manifest, err := guarded("rendering", func() (Manifest, error) { return t.declaration.Render(ctx, t.reads) })
		if err == nil {
			return manifest, nil
		}
		if _, mayCome := errors.AsType[NotYet](err); !mayCome {
			return Manifest{}, &State{Phase: v1alpha1.RecordFailed, Reason: v1alpha1.ReasonInvalid, Message: err.Error()}
		}
		blocked = &State{Phase: v1alpha1.RecordPending, Reason: v1alpha1.ReasonWaiting, Message: err.Error()}
	}
	if established {
		if manifest, err := storedManifest(l.record); err == nil && manifest.Digest != "" {
			return manifest, nil
		}
	}
	return Manifest{}, blocked
}

// placeIn completes the target's namespace. Once an object may exist, that stays what the Record says.
func (l *life) placeIn(ctx context.Context, spec *v1alpha1.RecordSpec) error {
	if l.record != nil && (!l.status.Untouched || l.status.Phase == v1alpha1.RecordFailed && l.record.Spec.Source == spec.Source) {
		if spec.Target.Namespace = l.record.Spec.Target.Namespace; spec.Target != l.record.Spec.Target {
			l.close() // What was seen is of another version.
		}
		return nil
	}
	place, err := l.reach(ctx, *spec, false)
	if err == nil {
		spec.Target = place.Target
	}
	return err
}

// settle turns the outcome of a step into a status and a wait.
func (l *life) settle(ctx context.Context, declaration *Declaration, err error) (result, error) {
	if _, atHome := errors.AsType[homeError](err); atHome {
		return result{}, err
	}
	poll, converging := declaration.pollInterval(), l.status.Phase == v1alpha1.RecordConverging
	switch {
	case errors.Is(err, ErrChanged):
		return result{state: State{Phase: v1alpha1.RecordFailed, Reason: v1alpha1.ReasonChanged, Message: err.Error()}, wait: never}, nil
	case errors.Is(err, errAgain) && l.setbacks < maxFailures:
		l.current = false
		l.setbacks++
		return result{wait: time.Duration(l.setbacks-1) * 10 * time.Millisecond}, nil
	case err == nil && converging && l.timeLeft() == 0:
		return l.fail(ctx, declaration, lasting(v1alpha1.ReasonTimeout, "not ready after %s: %s", declaration.timeout(), stateOf(l.status).Message))
	case err == nil:
		if l.status.Failures, l.setbacks = 0, 0; l.status.Phase == v1alpha1.RecordReady {
			poll = declaration.reconcileEvery()
		}
		return l.conclude(ctx, min(poll, l.timeLeft(), l.fight.pause()))
	}
	f := classify(err, declaration.Final)
	failures := l.status.Failures
	if l.setbacks++; f.kind == countedFault {
		l.status.Failures = min(failures+1, maxFailures)
	}
	switch {
	case !converging:
		l.enter(v1alpha1.RecordDegraded, f.reason, f.message)
	case f.kind == lastingFault:
		return l.fail(ctx, declaration, f)
	case failures == maxFailures-1 && f.kind == countedFault && !l.isReplacing() || l.timeLeft() == 0:
		// An outage that also keeps the Record from being written must not end anything.
		if _, err := l.driver.Home.Records.In(l.record.Namespace).Get(l.driver.ctx, l.name, metav1.GetOptions{}); err != nil {
			l.status.Failures = failures
			return result{}, l.write(nil, err)
		}
		return l.fail(ctx, declaration, f.exhausted(l.status.Failures == maxFailures, declaration.timeout()))
	default:
		l.enter(v1alpha1.RecordConverging, f.reason, f.message)
	}
	longest := 6 * poll
	if f.kind == passingFault {
		longest = poll
	}
	outcome, err := l.conclude(ctx, min(backoff(l.setbacks, poll/20, longest), l.timeLeft()))
	if err != nil {
		l.status.Failures = failures
	}
	return outcome, err
}

// exhausted is the fault once there are no more tries, or no more time.
func (f *fault) exhausted(tries bool, timeout time.Duration) *fault {
	end := lasting(v1alpha1.ReasonTimeout, "not ready after %s: %s", timeout, f.message)
	if tries {
		end = lasting(v1alpha1.ReasonGaveUp, "gave up after %d failures in a row: %s", maxFailures, f.message)
	}
	if f.reason == v1alpha1.ReasonBadKubeconfig {
		end.reason = f.reason
	}
	return end
}

// fail ends a declaration. An object that it made and that was never ready goes first: its provider might otherwise
// finish building it, with nobody left to delete it.
func (l *life) fail(ctx context.Context, declaration *Declaration, f *fault) (result, error) {
	message := f.message
	if last := l.status.ObjectConditions; last != "" && !strings.Contains(message, last) {
		message += "; last conditions: " + last
	}
	l.cause, l.status.Deadline = f.cause, nil
	l.announce(ctx, true, v1alpha1.EventFailed, "%s", message)
	if l.status.WasReady || l.status.Adopted || l.status.Untouched {
		l.close()
		l.enter(v1alpha1.RecordFailed, f.reason, message)
		return l.conclude(ctx, never)
	}
	l.enter(v1alpha1.RecordFailing, f.reason, message)
	l.setDeadline(l.driver.Patience)
	return l.cleanUp(ctx, declaration)
}

func (l *life) cleanUp(ctx context.Context, declaration *Declaration) (result, error) {
	if err := l.save(ctx); err != nil {
		return result{}, err
	}
	if waiting := l.removeObject(ctx); waiting != "" {
		return l.conclude(ctx, min(declaration.pollInterval(), l.timeLeft()))
	}
	failure := stateOf(l.status)
	if l.status.Orphaned {
		failure.Message += "; its object is orphaned"
	}
	l.close()
	l.status.Deadline = nil
	l.enter(v1alpha1.RecordFailed, failure.Reason, failure.Message)
	return l.conclude(ctx, never)
}

// keep heals a resource that has outlived its declaration, until its time is up.
func (l *life) keep(ctx context.Context, t task) (result, error) {
	if l.record == nil {
		return result{gone: true}, nil
	}
	if !time.Now().Before(t.until) {
		l.driver.expire()
		return result{wait: never}, nil
	}
	announced := l.record.Spec.KeptUntil != nil
	t.declaration = fromRecord(l.record)
	t.declaration.Spec.KeptUntil = &metav1.Time{Time: t.until}
	outcome, err := l.hold(ctx, t)
	if err == nil && !announced {
		l.announce(ctx, false, v1alpha1.EventKept, "%s is kept until %s", l.record.Spec.Target, t.until.UTC().Format(time.RFC3339))
	}
	outcome.wait = min(outcome.wait, time.Until(t.until))
	return outcome, err
}
