package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/platformd/platformd/bucket/internal/capacity"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/pki"
)

const (
	// reconcileTimeout ends a reconcile that a silent API server or pod would hold for ever.
	reconcileTimeout = 5 * time.Minute
	// busyPoll is the pace while Garage is doing something that no Kubernetes event announces.
	busyPoll = 2 * time.Second
)

// reconciler has one worker, so its parts need no locks. What they keep in memory only saves work, but for
// placement.Memory, which says what is lost with it.
type reconciler struct {
	namespace string
	idlePoll  time.Duration
	published *accessPublisher

	records   *recordStore
	service   *serviceManager
	observer  *observer
	volumes   *volumeKeeper
	members   *memberManager
	restarts  *restarter
	layout    *layoutManager
	growth    *grower
	integrity *integrityKeeper
	shrink    *shrinker
	status    *statusReporter
}

func (r *reconciler) reconcile(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()

	// Gather.
	module, err := r.records.loadModule(ctx)
	if err != nil {
		return err
	}
	record, err := topology.OpenRecord(module.Status.Cluster, r.namespace)
	if err != nil {
		return errors.Join(loop.Stall(err), r.status.reportForeignRecord(ctx, module, err))
	}
	// The Service and its certificate are written before deciding: they depend on no decision, and pods need the certificate.
	endpoints, serviceErr := r.service.ensure(ctx, record)
	seen, err := r.observer.observe(ctx, module, record)
	if err != nil {
		return errors.Join(serviceErr, err)
	}

	// Decide.
	decision := topology.Decide(seen.Input)
	growths := r.growth.plan(decision.Record, seen)

	// Record. Storing a change starts another reconcile, which observes again before it acts on it.
	if !topology.SameRecord(decision.Record, module.Status.Cluster) {
		module, err = r.records.save(ctx, module, decision.Record)
		if err != nil {
			return err
		}
		return errors.Join(serviceErr, r.status.report(ctx, module, seen, endpoints, growths, serviceErr))
	}

	// Act.
	actErr := r.act(ctx, module, seen, decision.Actions, growths)
	actErr = errors.Join(serviceErr, actErr)
	reportErr := r.status.report(ctx, module, seen, endpoints, growths, actErr)
	if err := errors.Join(actErr, reportErr); err != nil {
		return err
	}
	return loop.Wait(r.pollInterval(seen))
}

// act takes every step, in order, even if an earlier one fails. The module is the object of their events.
func (r *reconciler) act(ctx context.Context, module *v1alpha1.Module, seen *observation, actions topology.Actions, growths []capacity.ClaimGrowth) error {
	var errs []error
	if actions.ClearAcceptedLoss {
		errs = append(errs, r.records.clearAcceptedLoss(ctx))
	}
	errs = append(errs,
		r.records.clearRequests(ctx, actions.ClearRequests),
		r.shrink.resume(ctx, seen.Record, actions.Resume),
		r.volumes.protect(ctx, seen, actions.Members),
		r.volumes.labelReleased(ctx, seen.Record),
		r.members.apply(ctx, seen, actions.Members, r.growth.newClaimSize(seen)),
		r.restarts.restart(ctx, module, seen, actions.Restart),
		r.layout.connect(ctx, seen.Observed, actions.Connect),
		r.layout.update(ctx, module, seen.Observed, actions),
		r.growth.grow(ctx, module, growths),
		r.integrity.act(ctx, module, seen),
	)
	return errors.Join(errs...)
}

func (r *reconciler) pollInterval(seen *observation) time.Duration {
	if topology.IsIdle(seen.Input) && r.published.get().caughtUp {
		return r.idlePoll
	}
	return min(busyPoll, r.idlePoll)
}

func newReconciler(store *Store, rt *daemon.Runtime, options *Options, keys *pki.Keeper, caches caches, demand func(blank bool) Demand) (*reconciler, error) {
	modules, err := kube.NewClient[*v1alpha1.Module](rt.Config, v1alpha1.Modules)
	if err != nil {
		return nil, err
	}
	metrics, err := newMetrics(rt.Metrics)
	if err != nil {
		return nil, fmt.Errorf("register the store's metrics: %w", err)
	}
	api := newKubeAPI(rt)
	events := eventLogger{recorder: rt.Events, log: rt.Log}
	clients := &clientPool{rt: rt, keys: keys, accessMode: options.access}
	templates := podTemplates{options: options, keys: keys}
	integrity := newIntegrityKeeper(rt, options, clients, events)
	shrink := &shrinker{clients: clients}
	return &reconciler{
		namespace: rt.Namespace,
		idlePoll:  options.poll,
		published: store.published,

		records: &recordStore{config: rt.Config, namespace: rt.Namespace, modules: modules, api: api, events: events},
		service: &serviceManager{namespace: rt.Namespace, endpointFlag: options.endpoint, api: api, caches: caches, keys: keys, published: store.published},
		observer: &observer{
			options: options, api: api, caches: caches, clock: rt.Clock, clients: clients, templates: templates, demand: demand,
			catchUp:   &catchUpChecker{clients: clients, log: rt.Log},
			resync:    &resyncProver{clients: clients},
			integrity: integrity,
			sites:     newSiteFinder(options, caches),
			shrink:    shrink,
		},
		shrink:    shrink,
		integrity: integrity,
		volumes:   &volumeKeeper{api: api, cache: caches.volumes},
		members:   &memberManager{api: api, templates: templates},
		restarts:  &restarter{api: api, clients: clients, templates: templates, events: events},
		layout:    &layoutManager{clients: clients, events: events, requeue: store.Wake},
		growth: &grower{
			sizing: options.sizing, retryAfter: refusalPolls * options.poll,
			claims: rt.Kube.CoreV1(), classes: caches.classes, clock: rt.Clock, events: events,
			refusals: map[string]capacity.Refusal{},
		},
		status: &statusReporter{modules: modules, clients: clients, published: store.published, metrics: metrics, events: events},
	}, nil
}
