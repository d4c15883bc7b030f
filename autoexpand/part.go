// Package autoexpand grows claims before they fill, as WavePvcAutoExpansion policies say.
package autoexpand

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/autoexpand/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/usage"
)

const (
	growWorkers = 16
	// Statuses have few workers of their own, so that no backlog of them delays a growth.
	statusWorkers = 2
)

// Part is the autoexpand part of the daemon.
type Part struct{ options options }

type options struct {
	usage   usage.Options
	retry   time.Duration
	holdOff time.Duration
}

// NewPart returns the part.
func NewPart() *Part { return &Part{} }

// Name implements daemon.Part.
func (*Part) Name() string { return "autoexpand" }

// Flags implements daemon.Part.
func (p *Part) Flags(flags *pflag.FlagSet) {
	p.options.usage.Flags(flags)
	flags.DurationVar(&p.options.retry, "autoexpand-retry", 2*time.Minute, "Longest wait before a growth that a quota or LimitRange refused is tried again")
	flags.DurationVar(&p.options.holdOff, "autoexpand-hold-off", growth.DefaultHoldOff, "How long a request that someone lowered is left alone")
}

// Setup implements daemon.Part.
func (p *Part) Setup(ctx context.Context, rt *daemon.Runtime) error {
	if err := p.options.usage.Complete(rt.InCluster); err != nil {
		return err
	}
	if p.options.retry <= 0 || p.options.holdOff <= 0 {
		return errors.New("--autoexpand-retry and --autoexpand-hold-off must be above zero")
	}
	targets, err := watchTargets(ctx, rt)
	if err != nil {
		return err
	}
	var nodes usage.Nodes
	if p.options.usage.Source != usage.SourcePrometheus {
		if nodes, err = daemon.Watch[*corev1.Node](ctx, rt, corev1.SchemeGroupVersion.WithResource("nodes"), kube.Scope{}); err != nil {
			return err
		}
	}
	client, err := kube.NewClient[*policy](rt.Config, v1alpha1.WavePvcAutoExpansions)
	if err != nil {
		return err
	}

	c := &controller{
		options: p.options,
		rt:      rt,
		targets: targets,
		notes:   newNotes(targets.claims),
		metrics: newMetrics(targets.policies.List),
		reports: &reporter{client: client, events: rt.Events, pending: map[loop.Key]report{}},
	}
	config := rt.Config
	if p.options.usage.Source == usage.SourceKubelet {
		config = usage.AsStatsAccount(config, rt.Kube.CoreV1().ServiceAccounts(rt.Namespace))
	}
	if c.usage, err = usage.NewMonitor(config, p.options.usage, c, rt.Log); err != nil {
		return err
	}
	c.loop = rt.Loop("autoexpand", growWorkers, c.reconcile)
	c.reports.loop = rt.Loop("autoexpand-status", statusWorkers, c.reports.write)
	// The two loops start in either order, and one that is not running drops its keys.
	loop.On(c.reports.loop, targets.policies, loop.Self)
	targets.wake(c.loop)
	rt.Metrics.MustRegister(c.usage)
	rt.OnLeader("usage", func(ctx context.Context) error {
		// On the leader alone, or every series would be counted once for each replica.
		rt.Metrics.MustRegister(c.metrics)
		defer rt.Metrics.Unregister(c.metrics)
		c.usage.Run(ctx, nodes)
		return nil
	})
	return nil
}
