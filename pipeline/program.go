package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/internal/panics"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

const (
	// statusInterval is the least time between two writes of a Run's status.
	statusInterval = time.Second
	// statusTimeout keeps a write that is never answered from holding up the later ones.
	statusTimeout = 30 * time.Second
)

// program is this process's part in one Run: its Lease, its Driver and the writer of its status.
type program struct {
	settings
	api    *engine.Home
	driver *engine.Driver
	lease  *lease
	// run is the Run as it was found. Nothing changes it.
	run *v1alpha1.Run
	// ctx ends when the Lease is lost, or with stop.
	ctx        context.Context
	cancel     context.CancelCauseFunc
	background sync.WaitGroup
	ending     atomic.Bool
}

func start(ctx context.Context, id string, options []Option) (*program, error) {
	if len(id) > 63 || len(validation.IsDNS1123Subdomain(id)) > 0 {
		return nil, errors.New("the id must be at most 63 lower-case letters, digits, dashes and dots, with a letter or digit at each end")
	}
	s, err := resolve(ctx, options)
	if err != nil {
		return nil, err
	}
	p := &program{settings: s}
	if p.api, err = engine.NewHome(s.config); err != nil {
		return nil, err
	}
	if p.run, err = p.open(ctx, id); err != nil {
		return nil, err
	}
	if p.lease, err = acquire(ctx, p.api, p.run, s.leaseDuration); err != nil {
		return nil, err
	}
	p.ctx, p.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	p.background.Go(func() {
		cause := p.lease.keepRenewing(p.ctx, s.log, s.abandonAfter, p.checkRun)
		p.cancel(cause)
	})
	if err := p.startDriver(ctx); err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

// open creates the Run, or finds the one to resume.
func (p *program) open(ctx context.Context, id string) (*v1alpha1.Run, error) {
	runs := p.api.Runs.In(p.namespace)
	run, err := runs.Create(ctx, &v1alpha1.Run{
		ObjectMeta: metav1.ObjectMeta{Name: id, Finalizers: []string{v1alpha1.Finalizer}},
		Spec:       v1alpha1.RunSpec{ServiceAccountName: p.account, Program: &v1alpha1.Program{AbandonAfter: &metav1.Duration{Duration: p.abandonAfter}}},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		run, err = runs.Get(ctx, id, metav1.GetOptions{})
	}
	switch {
	case err != nil:
		return nil, kube.Explain(err, v1alpha1.Runs.GroupResource())
	case run.Spec.Program == nil:
		return nil, errors.New("a Run written in YAML has this name; use another id")
	case run.Spec.ServiceAccountName != p.account:
		return nil, fmt.Errorf("it was started with the account %s; resume it with that, or use another id", run.Spec.ServiceAccountName)
	case run.DeletionTimestamp != nil || run.Spec.Program.Ended:
		return nil, errTornDown
	}
	return run, nil
}

var errTornDown = fmt.Errorf("%w, and is being torn down or holds what it kept; wait, run `platformd pipeline release`, or use another id", ErrEnded)

func (p *program) startDriver(ctx context.Context) error {
	// The Run may have ended while the Lease was waited for.
	if err := p.checkRun(ctx); err != nil {
		return err
	}
	fenced := rest.CopyConfig(p.config)
	fenced.Wrap(p.lease.fence)
	api, err := engine.NewHome(fenced)
	if err != nil {
		return err
	}
	access, err := engine.NewAccess(p.config, p.namespace, engine.StandInOf(ctx), p.log)
	if err != nil {
		return err
	}
	changed := make(chan struct{}, 1)
	p.driver, err = engine.NewDriver(p.ctx, engine.Config{
		Home: api, Access: access, Namespace: p.namespace, Run: p.run.Name, Account: p.account, Log: p.log, Patience: p.removalTimeout,
		MayWrite: p.lease.mayWrite,
		OnChange: func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		},
	})
	if err == nil {
		p.background.Go(func() { p.report(api, changed) })
	}
	return err
}

// checkRun returns an ErrEnded if someone else has ended or deleted the Run.
func (p *program) checkRun(ctx context.Context) error {
	run, err := p.api.Runs.In(p.namespace).Get(ctx, p.run.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || err == nil && run.UID != p.run.UID:
		return fmt.Errorf("%w: its Run is gone", ErrEnded)
	case err != nil || p.ending.Load():
		return err
	case run.DeletionTimestamp != nil:
		// Only the daemon can tell this from an uninstall, which must tear nothing down.
		return fmt.Errorf("%w: its Run was deleted, and platformd tears it down", ErrEnded)
	case run.Spec.Program.Ended:
		return errTornDown
	}
	return nil
}

// report keeps the Run's status up to date. It tries a failed write again, since no other change may follow.
func (p *program) report(api *engine.Home, changed <-chan struct{}) {
	stored := p.run
	failed := false
	for {
		if !failed {
			select {
			case <-p.ctx.Done():
				return
			case <-changed:
			}
		}
		err := panics.Catch(p.log, "writing the Run's status", func() (err error) {
			stored, err = p.writeStatus(api, stored)
			return err
		})
		failed = err != nil
		if failed {
			p.log.Debug("Could not write the Run's status", "run", p.run.Name, "error", err)
			// The write may have taken effect, so the next must not be skipped for being equal to the one before.
			stored = stored.DeepCopy()
			stored.Status.ObservedGeneration = -1
		}
		select {
		case <-p.ctx.Done():
			return
		case <-time.After(statusInterval):
		}
	}
}

// writeStatus returns the Run as it is stored now, or as it was if the write fails.
func (p *program) writeStatus(api *engine.Home, run *v1alpha1.Run) (*v1alpha1.Run, error) {
	summary := p.driver.Summary()
	ending := p.ending.Load()
	if ending && summary.Counts.Removing == 0 {
		return run, nil // close writes the last status.
	}
	ctx, cancel := context.WithTimeout(p.ctx, statusTimeout)
	defer cancel()
	return api.WriteStatus(ctx, run, summary.Status(run, ending))
}

// markEnded goes on through an outage, for as long as the Lease may still be this process's.
func (p *program) markEnded() error {
	p.ending.Store(true)
	for {
		err := p.lease.mayWrite()
		if err == nil {
			_, err = p.api.MarkEnded(p.ctx, p.run)
		}
		if err == nil || kube.IsRefusal(err) || apierrors.IsNotFound(err) {
			return err
		}
		select {
		case <-p.ctx.Done():
			return context.Cause(p.ctx)
		case <-time.After(time.Second):
		}
	}
}

// close deletes the Run, or leaves it to the daemon if it has kept something.
func (p *program) close(summary engine.Summary) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.ctx), time.Minute)
	defer cancel()
	p.stop()
	if summary.Idle() {
		return engine.Discard(ctx, p.api.Runs, p.run)
	}
	run, err := p.api.Runs.In(p.namespace).Get(ctx, p.run.Name, metav1.GetOptions{})
	if err == nil {
		_, err = p.api.WriteStatus(ctx, run, summary.Status(run, true))
	}
	return err
}

// stop ends all work and then gives the Lease up, if that is still this process's. It may be called twice.
func (p *program) stop() {
	p.cancel(ErrEnded)
	if p.driver != nil {
		p.driver.Stop()
		p.driver.Access.Close()
	}
	p.background.Wait()
	p.lease.release(context.WithoutCancel(p.ctx))
}
