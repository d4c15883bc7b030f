package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/integrity"
	"github.com/platformd/platformd/bucket/internal/storestatus"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/replica"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
)

// maxScrubInterval keeps ahead of Garage, which starts a scrub by itself 25 to 35 days after the last. A member may wait for
// its turn for two thirds of an interval.
const maxScrubInterval = 14 * 24 * time.Hour

// integrityOptions are the settings of scrubs and snapshots. They reach a running pod, so none restarts for them.
type integrityOptions struct {
	scrubInterval    time.Duration
	snapshotInterval time.Duration
}

func (o *integrityOptions) flags(fs *pflag.FlagSet) {
	fs.DurationVar(&o.scrubInterval, "store-scrub-interval", 7*24*time.Hour, "How often each replica reads and checks all of its blocks")
	fs.DurationVar(&o.snapshotInterval, "store-snapshot-interval", replica.DefaultSnapshotInterval, "How often each replica takes a snapshot of its metadata")
}

func (o *integrityOptions) validate() error {
	switch {
	case o.scrubInterval < time.Second || o.scrubInterval > maxScrubInterval:
		return fmt.Errorf("--store-scrub-interval is %s: use 1s to 336h, since Garage scrubs by itself when it has not for 25 days", o.scrubInterval)
	case o.snapshotInterval < time.Second:
		return fmt.Errorf("--store-snapshot-interval is %s: use 1s or more, since snapshots cannot be turned off", o.snapshotInterval)
	}
	return nil
}

// integrityReport is what one reconcile has learnt of the members' data.
type integrityReport struct {
	// members is keyed by the name of each member that answered. It holds nil for one that is too old to report.
	members       map[string]*garage.Integrity
	scrubInterval time.Duration
}

func (r integrityReport) input(module *v1alpha1.Module) storestatus.IntegrityInput {
	return storestatus.IntegrityInput{Record: module.Status.Cluster, Reports: r.members, Before: module.Status.Integrity, ScrubInterval: r.scrubInterval}
}

// integrityKeeper asks the members about their data, and says whose turn it is to scrub. Each member does the work and
// remembers it, so a new leader needs nothing from the last.
type integrityKeeper struct {
	options integrityOptions
	clients *clientPool
	events  eventLogger
}

func newIntegrityKeeper(_ *daemon.Runtime, options *Options, clients *clientPool, events eventLogger) *integrityKeeper {
	return &integrityKeeper{options: options.integrity, clients: clients, events: events}
}

// observe sets MetadataBroken in the members' states.
func (k *integrityKeeper) observe(ctx context.Context, _ *v1alpha1.Module, seen *observation) {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	seen.integrity = integrityReport{members: map[string]*garage.Integrity{}, scrubInterval: k.options.scrubInterval}
	var settings garage.IntegritySettings
	if daemon.MayWrite(ctx) == nil {
		settings.SnapshotInterval = k.options.snapshotInterval
	}
	var mu sync.Mutex
	var queries sync.WaitGroup
	for _, m := range topology.Filter(seen.Record.Members, topology.ShouldRun) {
		state := seen.Observed.Of(m)
		// A gateway whose Garage does not run refuses at once. One that was silent would only cost another timeout.
		if _, refused := errors.AsType[*garage.Error](state.NodeError); state.Node == nil && !refused {
			continue
		}
		queries.Go(func() {
			report, err := k.clients.of(m).Integrity(ctx, settings)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				seen.integrity.members[m.Name] = &report
				state.MetadataBroken = report.Damage != nil
			case errors.Is(err, garage.ErrNoIntegrityChecks):
				seen.integrity.members[m.Name] = nil
			}
		})
	}
	queries.Wait()
}

// act starts the scrub that is due. None starts while data moves, or while a member that may be scrubbing is silent.
func (k *integrityKeeper) act(ctx context.Context, module *v1alpha1.Module, seen *observation) error {
	if !seen.Observed.IsStable(seen.Record) {
		return nil
	}
	var members []v1alpha1.Member
	var reports []garage.Integrity
	for _, m := range seen.Record.Members {
		report, answered := seen.integrity.members[m.Name]
		if !answered {
			return nil
		}
		if report != nil {
			members = append(members, m)
			reports = append(reports, *report)
		}
	}
	next, due := integrity.NextScrub(reports, k.options.scrubInterval, seen.Observed.Now)
	if !due {
		return nil
	}
	if err := daemon.MayWrite(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	if _, err := k.clients.of(members[next]).Scrub(ctx, garage.ScrubRequest{}); err != nil {
		return wrapf(err, "start a scrub of %s", members[next].Name)
	}
	k.events.normalf(module, "ScrubStarted", "Started a scrub of %s.", members[next].Name)
	return nil
}
