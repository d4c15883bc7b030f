package store

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/capacity"
	"github.com/platformd/platformd/bucket/internal/storestatus"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/status"
)

// statusReporter tells the bucket controller, Prometheus and the Module what a reconcile has seen.
type statusReporter struct {
	modules   *kube.Client[*v1alpha1.Module]
	clients   *clientPool
	published *accessPublisher
	metrics   *metrics
	events    eventLogger
}

func (r *statusReporter) report(ctx context.Context, module *v1alpha1.Module, seen *observation, endpoints Endpoints, growths []capacity.ClaimGrowth, actErr error) error {
	in := seen.Input
	in.Record = module.Status.Cluster // It may have been changed since the observation.

	next := module.DeepCopy()
	if seen.demand.Complete {
		next.Status.AskedBytes = seen.demand.Bytes + seen.demand.UnconfirmedBytes
		next.Status.Retained = seen.demand.Retained
	}
	storestatus.SetFigures(&next.Status, in.Observed)
	conditions := storestatus.Conditions(storestatus.Input{Input: in, Growths: growths, ActionError: actErr, RPCPort: rpcPort})
	integrity := seen.integrity.input(module)
	next.Status.Integrity = storestatus.MemberIntegrity(integrity)
	conditions = storestatus.WithIntegrity(conditions, integrity)
	storestatus.SetConditions(next, conditions...)

	storage := meta.FindStatusCondition(conditions, v1alpha1.ConditionStorageReady)
	r.published.publish(r.accessFor(in, *storage, endpoints))
	r.metrics.set(next.Status, in.Observed, seen.integrity)

	if _, err := status.Write(ctx, r.modules, module, next); err != nil {
		return fmt.Errorf("module %s: %w", module.Name, err)
	}
	for _, event := range storestatus.Events(module.Status.Conditions, next.Status.Conditions) {
		r.events.emit(next, event.Type, event.Reason, event.Message)
	}
	return nil
}

func (r *statusReporter) accessFor(in topology.Input, storage metav1.Condition, endpoints Endpoints) access {
	if storage.Status != metav1.ConditionTrue {
		return access{endpoints: endpoints, notReady: NotReadyError{Reason: storage.Reason, Message: storage.Message}}
	}
	// A member whose pod was replaced has a new client, and so no longer counts as the present admin.
	presentAdmin := r.clients.memberOf(r.published.get().admin)
	serving := topology.WhoServes(in.Record, in.Observed, presentAdmin)
	next := access{endpoints: endpoints, admin: r.clients.of(serving.Admin), caughtUp: serving.CaughtUp}
	for _, m := range serving.Gateways {
		next.gateways = append(next.gateways, r.clients.of(m))
	}
	return next
}

// reportForeignRecord says that this daemon leaves the store alone, and touches nothing else in the status.
func (r *statusReporter) reportForeignRecord(ctx context.Context, module *v1alpha1.Module, cause error) error {
	storage := storestatus.ForeignRecord(cause)
	r.published.publish(access{notReady: NotReadyError{Reason: storage.Reason, Message: storage.Message}})
	next := module.DeepCopy()
	storestatus.SetConditions(next, storage)
	_, err := status.Write(ctx, r.modules, module, next)
	return err
}
