// Package controller drives Runs in the daemon: those written in YAML, what any Run has kept, and the teardown after a
// program that has died. It also holds the pipeline commands.
package controller

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

// Part is the pipeline part of the daemon.
type Part struct {
	namespaces     []string
	removalTimeout time.Duration
}

// NewPart returns the part.
func NewPart() *Part { return &Part{} }

// Name implements daemon.Part.
func (*Part) Name() string { return "pipeline" }

// Flags implements daemon.Part.
func (p *Part) Flags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&p.namespaces, "pipeline-namespaces", nil, "Namespaces whose Runs are driven (default all)")
	flags.DurationVar(&p.removalTimeout, "pipeline-removal-timeout", engine.DefaultPatience, "How long to wait for an object to go, or for lost access to return, before it is reported as an orphan")
}

const byRun = "run"

// Setup implements daemon.Part.
func (p *Part) Setup(ctx context.Context, rt *daemon.Runtime) (err error) {
	if p.removalTimeout <= 0 {
		return errors.New("--pipeline-removal-timeout must be positive")
	}
	c := &controller{
		Part: p, rt: rt, policy: newAuthorPolicyCheck(rt.Kube), leasePolicy: newLeasePolicyCheck(rt.Kube),
		states: map[loop.Key]*runState{}, accesses: map[account]*sharedAccess{}, running: map[*engine.Driver]bool{},
	}
	if c.api, err = engine.NewHome(rt.Config); err != nil {
		return err
	}
	if c.runs, err = daemon.Watch[*v1alpha1.Run](ctx, rt, v1alpha1.Runs, kube.Scope{}); err != nil {
		return err
	}
	if c.records, err = daemon.Watch[*v1alpha1.Record](ctx, rt, v1alpha1.Records, kube.Scope{}); err != nil {
		return err
	}
	if err := c.policy.verify(ctx); err != nil {
		return err
	}
	if err := c.records.AddIndex(byRun, func(r *v1alpha1.Record) []string { return []string{runOf(r).String()} }); err != nil {
		return err
	}
	c.metrics = newMetrics(rt.Metrics, c.runs)
	c.loop = rt.Loop("pipeline", 8, c.reconcile)
	loop.On(c.loop, c.runs, loop.Self)
	// A driver knows its own Records. Only a deleted or kept one may need a driver to be started.
	loop.On(c.loop, c.records, func(r *v1alpha1.Record) []loop.Key {
		if r.DeletionTimestamp == nil && r.Spec.KeptUntil == nil {
			return nil
		}
		return []loop.Key{runOf(r)}
	})
	rt.OnLeader("pipeline-drivers", c.lead)
	return nil
}

func runOf(record *v1alpha1.Record) loop.Key {
	return loop.Key{Namespace: record.Namespace, Name: record.Spec.Run}
}
