package controller

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/internal/takeover"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/loop"
)

// reconcileProgram leaves a Run to its program for as long as that lives, and then ends it.
func (c *controller) reconcileProgram(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run) error {
	name := run.Spec.ServiceAccountName
	if s.takenOver != run.UID || s.drivers[name] == nil {
		if s.drivers[name] != nil { // It looked after what an earlier Run of this name had kept.
			c.stopDriver(s, name)
		}
		if err := c.takeOver(ctx, s, run); err != nil {
			return err
		}
		if _, err := c.driver(ctx, key, s, name); err != nil {
			return err
		}
		// The cache may be behind, in which case the Records that were just read are those of a new run with the same id.
		stored, err := c.api.Runs.In(run.Namespace).Get(ctx, run.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && stored.UID != run.UID {
			c.stopDriver(s, name)
			return nil
		}
		if err != nil {
			return err
		}
		s.takenOver = run.UID
	}
	return c.finalize(ctx, key, s, run, s.drivers[name])
}

// takeOver returns nil once no program can drive the Run any more.
func (c *controller) takeOver(ctx context.Context, s *runState, run *v1alpha1.Run) error {
	lease, err := c.api.Lease(ctx, run.Namespace, run.Name)
	if err != nil {
		s.leaseObserver = takeover.LeaseObserver{}
		return err
	}
	restsOnLease := takeover.RestsOnLease(run)
	if restsOnLease {
		if err := c.leasePolicy.verify(ctx); err != nil {
			s.leaseObserver = takeover.LeaseObserver{}
			return err
		}
	}
	decision := takeover.Decide(takeover.Input{
		Run:          run,
		AbandonAfter: ptr.Deref(run.Spec.Program.AbandonAfter, metav1.Duration{Duration: engine.DefaultAbandonAfter}).Duration,
		Lease:        describeLease(lease),
		Observer:     s.leaseObserver,
		Now:          time.Now(),
	})
	s.leaseObserver = decision.Observer
	switch decision.Action {
	case takeover.Wait:
		return loop.Wait(decision.Interval)
	case takeover.TakeLease:
		// A namespace that is being deleted takes no new Lease, from a program either.
		_, err := c.api.TakeLease(ctx, run.Namespace, run.Name, lease, engine.DaemonHolder, engine.DefaultLeaseDuration)
		if err != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return err
		}
	}
	if _, err := c.api.MarkEnded(ctx, run); err != nil {
		return err
	}
	if restsOnLease {
		c.metrics.count(v1alpha1.EventAbandoned)
		c.api.Announce(ctx, c.rt.Log.With("run", run.Namespace+"/"+run.Name), run, run.Name, true, v1alpha1.EventAbandoned,
			fmt.Sprintf("its program has been silent for %s, so it is torn down", decision.Timeout))
	}
	return nil
}

// describeLease takes nil for a Run that has no Lease.
func describeLease(lease *coordinationv1.Lease) takeover.Lease {
	holder := engine.Holder(lease)
	described := takeover.Lease{Duration: engine.LeaseDuration(lease), IsHeld: holder != "", IsHeldByDaemon: holder == engine.DaemonHolder}
	if lease != nil {
		described.Version = lease.ResourceVersion
	}
	return described
}

func (c *controller) dropLease(ctx context.Context, run *v1alpha1.Run) error {
	return c.api.DropLease(ctx, run.Namespace, run.Name, engine.DaemonHolder)
}
