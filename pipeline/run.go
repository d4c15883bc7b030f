// Package pipeline runs a Go function whose Kubernetes resources are applied, awaited, healed and removed for it.
//
// The function declares resources with [github.com/platformd/platformd/pipeline/k8slib.Resource]. Each is recorded in
// the cluster before it is made, so a program that is killed can be started again and goes on where it was. When the
// function ends, for any reason, all that it made is deleted. If the program never comes back, platformd does that.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/platformd/platformd/pipeline/engine"
)

// Context is the context of a run's function. It ends when the caller's does, and when the run loses its Lease.
// Contexts that derive from it belong to the run too.
type Context interface {
	context.Context
	// RunID is the id that Run was given.
	RunID() string
	// Namespace holds the Run. In that cluster it is also the namespace of objects that name none.
	Namespace() string
}

type runContext struct {
	context.Context
	id, namespace string
}

func (c runContext) RunID() string     { return c.id }
func (c runContext) Namespace() string { return c.namespace }

// The reasons for which a run does not start or does not finish. Test for them with errors.Is.
var (
	// ErrBusy means that a live process drives a run of this id.
	ErrBusy = errors.New("another process drives this run")
	// ErrEnded means that the run of this id is being torn down, or holds only what it kept.
	ErrEnded = errors.New("the run has ended")
	// ErrLeaseLost means that another process may drive the run now, so this one has stopped and removed nothing.
	ErrLeaseLost = errors.New("the run's Lease is lost")
	// ErrOrphaned means that teardown has left objects behind.
	ErrOrphaned = errors.New("objects are left behind")
)

// Run calls fn, and then deletes all that it declared, except what it kept. It returns once that is gone, even if ctx
// has ended. A panic of fn is passed on after the teardown.
//
// The error joins that of fn, those of failed declarations that fn did not read, and that of the teardown.
//
// With the id of a run whose process has died, Run resumes: fn runs from the top, and its declarations attach to the
// objects that exist. So what fn does besides declaring must be safe to repeat.
func Run(ctx context.Context, id string, fn func(Context) error, options ...Option) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("run %s: %w", id, err)
		}
	}()
	p, err := start(ctx, id, options)
	if err != nil {
		return err
	}
	session := &engine.Session{Driver: p.driver}
	// Deferred, so that it also follows a panic and runtime.Goexit.
	defer func() { err = errors.Join(err, p.tearDown()) }()

	ctx, cancel := context.WithCancelCause(engine.WithSession(ctx, session))
	defer cancel(ErrEnded)
	stop := context.AfterFunc(p.ctx, func() { cancel(context.Cause(p.ctx)) })
	defer stop()
	err = fn(runContext{ctx, id, p.run.Namespace})
	if err == nil {
		err = p.driver.Settle(ctx)
	}
	for _, declared := range session.Declared() {
		if !declared.Read.Load() {
			err = errors.Join(err, outcome(declared))
		}
	}
	return err
}

// tearDown runs under the Lease, and not under the caller's context.
func (p *program) tearDown() error {
	defer p.stop()
	if err := p.markEnded(); err != nil {
		return err
	}
	p.driver.End()
	if err := p.driver.AwaitEnd(p.ctx); err != nil {
		return fmt.Errorf("the teardown is left to platformd: %w", err)
	}
	summary := p.driver.Summary()
	if err := p.close(summary); err != nil {
		return fmt.Errorf("closing the Run is left to platformd: %w", err)
	}
	if len(summary.Orphans) > 0 {
		return fmt.Errorf("%w: %s; delete them yourself", ErrOrphaned, strings.Join(summary.Orphans, ", "))
	}
	return nil
}
