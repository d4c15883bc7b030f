package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// leave takes one step towards the end of the object and then of the Record.
func (l *life) leave(ctx context.Context, t task) (result, error) {
	switch {
	case l.record == nil:
		return result{gone: true}, l.discardUnseen(ctx)
	case t.blocked != nil:
		return result{state: *t.blocked, wait: never}, nil
	}
	if phase := l.status.Phase; phase != v1alpha1.RecordRemoving {
		if phase != v1alpha1.RecordFailing {
			l.setDeadline(l.driver.Patience)
		}
		l.setbacks = 0
		l.enter(v1alpha1.RecordRemoving, v1alpha1.ReasonRemoving, "")
	}
	if waiting := l.removeObject(ctx); waiting != "" {
		l.setbacks++
		l.enter(v1alpha1.RecordRemoving, v1alpha1.ReasonRemoving, waiting)
		return l.conclude(ctx, min(backoff(l.setbacks, 100*time.Millisecond, DefaultPollInterval), l.timeLeft()))
	}
	if err := Discard(ctx, l.driver.Home.Records, l.record); err != nil {
		return result{}, err
	}
	if l.status.Orphaned {
		l.driver.noteOrphan(l.record.Spec.Target)
	}
	l.record, l.status, l.live = nil, v1alpha1.RecordStatus{}, nil
	return result{gone: true}, nil
}

// discardUnseen removes a Record whose creation went through although its reply was lost.
func (l *life) discardUnseen(ctx context.Context) error {
	d := l.driver
	record, err := d.Home.Records.In(d.Namespace).Get(ctx, l.name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil || record.Spec.ServiceAccountName != d.Account || record.Status.Revision != "":
		return err
	}
	return Discard(ctx, d.Home.Records, record)
}

// removeObject deletes or releases the object. It says what it waits for, or "" once the object is gone or given up.
func (l *life) removeObject(ctx context.Context) (waiting string) {
	if l.status.Untouched || l.status.Orphaned {
		return ""
	}
	d, spec := l.driver, l.record.Spec
	err := l.deleteOnce(ctx)
	lostFor := d.noteAccess(spec.KubeconfigSecret, err)
	switch {
	case err == nil && l.status.Untouched, errors.Is(err, errSpared):
		return ""
	case err == nil:
		waiting = "it is held by the finalizers " + cmp.Or(strings.Join(l.live.GetFinalizers(), ", "), "of its own kind")
	case apierrors.IsForbidden(err) && spec.KubeconfigSecret == "" && spec.Target.Namespace == d.Namespace && d.NamespaceEnding != nil && d.NamespaceEnding(ctx):
		return "" // It goes with the namespace, which took the account's rights first.
	default:
		waiting = "it cannot be removed: " + err.Error()
	}
	if l.timeLeft() > 0 && lostFor < d.Patience {
		return waiting
	}
	// An outage that also keeps the Record from being written must not make an orphan.
	if _, err := d.Home.Records.In(d.Namespace).Get(d.ctx, l.name, metav1.GetOptions{}); err != nil && !apierrors.IsNotFound(err) {
		l.setDeadline(d.Patience)
		d.noteAccess(spec.KubeconfigSecret, nil)
		return waiting
	}
	l.status.Orphaned = true
	l.announce(d.ctx, true, v1alpha1.EventOrphaned, "%s is left behind after %s: %s; delete it yourself", spec.Target, d.Patience, waiting)
	return ""
}

// errSpared says that a declaration failed before it could see that its object is a restored one, which counts as having
// been ready.
var errSpared = errors.New("the object is older than the Record")

// deleteOnce sets Untouched if no object of the Record is left.
func (l *life) deleteOnce(ctx context.Context) error {
	for deleted := false; ; deleted = true {
		err := l.look(ctx, l.record.Spec, true)
		if errors.Is(err, errUnknownKind) {
			if _, err = l.reach(ctx, l.record.Spec, true); err == nil {
				err = l.look(ctx, l.record.Spec, true)
			}
		}
		if errors.Is(err, errUnknownKind) { // Its CRD has gone, and taken it along.
			l.live, err = nil, nil
		}
		if err != nil {
			return err
		}
		standing := judge(l.record, l.status.UID, l.live)
		if standing != ours && standing != inherited {
			break
		}
		uid := l.live.GetUID()
		if standing == inherited && l.status.Phase == v1alpha1.RecordFailing {
			l.status.UID, l.status.WasReady = uid, true
			return errSpared
		}
		adopted := l.status.Adopted || ownerOf(l.live).Adopted
		if !adopted && (deleted || l.live.GetDeletionTimestamp() != nil) {
			return nil
		}
		place, err := l.reach(ctx, l.record.Spec, true)
		if err = cmp.Or(err, l.driver.MayWrite()); err != nil {
			return err
		}
		l.current = false
		if adopted {
			if err := place.release(ctx, uid); err != nil {
				return err
			}
			l.announce(ctx, false, v1alpha1.EventReleased, "%s had been adopted, and is left in place", place.Target)
			break
		}
		if err := place.delete(ctx, uid); err != nil {
			return err
		}
		l.setDeadline(l.driver.Patience)
	}
	s := &l.status
	s.Untouched, s.UID, s.Applied, s.Fields, s.Adopted, s.WasReady = true, "", "", "", false, false
	s.AppliedFields = ""
	return nil
}

// noteAccess returns how long teardown has been failing on a connection. The resources share that time, or a chain of
// them would wait one after another.
func (d *Driver) noteAccess(secret string, err error) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil || errors.Is(err, errSpared) {
		delete(d.lostSince, secret)
		return 0
	}
	if _, lost := d.lostSince[secret]; !lost {
		d.lostSince[secret] = time.Now()
	}
	return time.Since(d.lostSince[secret])
}

func (d *Driver) noteOrphan(target v1alpha1.Target) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.orphans = append(d.orphans, target.String())
}
