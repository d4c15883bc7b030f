package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/status"
)

const (
	// passTimeout ends a pass that a silent API server or pod would hold for ever.
	passTimeout = 5 * time.Minute
	// busyPoll is the pace while Garage is doing something that no Kubernetes event announces.
	busyPoll = 2 * time.Second
)

func (s *Store) reconcile(ctx context.Context, _ loop.Key) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	module, err := s.loadModule(ctx)
	if err != nil {
		return err
	}
	record := module.Status.Cluster
	if err := checkRecord(record, s.rt.Namespace); err != nil {
		s.publish(access{notReady: NotReadyError{v1alpha1.ReasonForeignRecord, err.Error()}}, Endpoints{})
		refused := module.DeepCopy()
		setConditions(refused, status.False(v1alpha1.ConditionStorageReady, v1alpha1.ReasonForeignRecord, err.Error()))
		_, writeErr := status.Write(ctx, s.modules, module, refused)
		return errors.Join(loop.Stall(err), writeErr)
	}
	endpoints, frontErr := s.ensureFront(ctx, record)
	w, err := s.observe(ctx, module)
	if err != nil {
		return errors.Join(frontErr, err)
	}

	if next := advance(record, w, s.options.replicas); !equality.Semantic.DeepEqual(next, record) {
		// The next pass acts on the new record, with fresh eyes.
		if module, err = s.saveRecord(ctx, module, next); err != nil {
			return err
		}
		return errors.Join(frontErr, s.report(ctx, module, w, endpoints, s.planGrowth(next, w), frontErr))
	}

	growths := s.planGrowth(record, w)
	actErr := errors.Join(
		frontErr,
		s.withdrawConsent(ctx, record, w),
		s.keepVolumes(ctx, module, w),
		s.ensureMembers(ctx, record, w),
		s.restart(ctx, module, w),
		s.connect(ctx, record, w),
		s.applyLayout(ctx, module, w),
		s.grow(ctx, module, growths),
	)
	if err := errors.Join(actErr, s.report(ctx, module, w, endpoints, growths, actErr)); err != nil {
		return err
	}
	return loop.Wait(s.nextLook(record, w))
}

// withdrawConsent keeps an operator's acceptance of a loss that has mended itself from applying to the next one.
func (s *Store) withdrawConsent(ctx context.Context, c v1alpha1.Cluster, w *world) error {
	if !w.reset && !w.rebuild || len(lostMembers(c, w)) > 0 {
		return nil
	}
	return errors.Join(Annotate(ctx, s.rt.Config, v1alpha1.AnnotationReset, nil), Annotate(ctx, s.rt.Config, v1alpha1.AnnotationRebuild, nil))
}

func (s *Store) nextLook(c v1alpha1.Cluster, w *world) time.Duration {
	unsettled := func(m v1alpha1.Member) bool { return w.of(m).outdated || w.readyFor(m) < s.options.settle }
	if w.atRest(c) && s.CaughtUp() && !slices.ContainsFunc(c.Members, unsettled) {
		return s.options.poll
	}
	return min(busyPoll, s.options.poll)
}

// report tells the bucket controller, Prometheus and the Module what this pass has seen.
func (s *Store) report(ctx context.Context, module *v1alpha1.Module, w *world, endpoints Endpoints, growths []claimGrowth, actErr error) error {
	next := module.DeepCopy()
	record := next.Status.Cluster
	if w.demand.Complete {
		next.Status.AskedBytes, next.Status.Retained = w.demand.Bytes+w.demand.UnconfirmedBytes, w.demand.Retained
	}
	setFigures(&next.Status, w)
	storage := storageCondition(record, w, actErr)
	setConditions(next, storage,
		capacityCondition(growths),
		replicationCondition(record, w, storage),
		migrationCondition(record, w, s.options.replicas))

	present, _ := s.Admin()
	way := access{notReady: NotReadyError{storage.Reason, storage.Message}}
	if storage.Status == metav1.ConditionTrue {
		way = s.accessTo(record, w, present)
	}
	s.publish(way, endpoints)
	s.metrics.set(next.Status, w)

	if _, err := status.Write(ctx, s.modules, module, next); err != nil {
		return fmt.Errorf("module %s: %w", module.Name, err)
	}
	s.announceConditions(module, next)
	return nil
}

func (s *Store) announceConditions(before, after *v1alpha1.Module) {
	for _, condition := range after.Status.Conditions {
		last := meta.FindStatusCondition(before.Status.Conditions, condition.Type)
		if condition.Type == v1alpha1.ConditionReady || last != nil && last.Reason == condition.Reason {
			continue
		}
		switch {
		case needsOperator(condition.Reason):
			s.announce(after, corev1.EventTypeWarning, condition.Reason, "%s", condition.Message)
		case last != nil && condition.Status == metav1.ConditionTrue:
			s.announce(after, corev1.EventTypeNormal, condition.Reason, "%s", condition.Message)
		}
	}
}

func (s *Store) announce(module *v1alpha1.Module, kind, reason, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	s.rt.Events.Event(module, kind, reason, message)
	if kind == corev1.EventTypeWarning {
		s.rt.Log.Warn(message, "reason", reason)
	} else {
		s.rt.Log.Info(message, "reason", reason)
	}
}
