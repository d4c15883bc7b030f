package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/loop"
)

// vigil is how long this leader has seen a program's Lease unchanged, without a break in its own sight. It lives in
// memory on purpose: after a change of leader or an outage, the wait starts again.
type vigil struct {
	version      string
	since, until time.Time
}

// silence notes one look at the Lease.
func (v *vigil) silence(version string, now time.Time, longestGap time.Duration) time.Duration {
	if v.version != version || now.Sub(v.until) > longestGap {
		v.version, v.since = version, now
	}
	v.until = now
	return now.Sub(v.since)
}

// followProgram leaves a Run to its program for as long as that lives, and then ends it.
func (c *controller) followProgram(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run) error {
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
		// The cache may be behind, and the Records that were just read those of a new run with the same id.
		stored, err := c.home.Runs.In(run.Namespace).Get(ctx, run.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && stored.UID != run.UID {
			c.stopDriver(s, name)
			return nil
		} else if err != nil {
			return err
		}
		s.takenOver = run.UID
	}
	return c.end(ctx, key, s, run, s.drivers[name])
}

// takeOver returns nil once no program can drive the Run any more.
func (c *controller) takeOver(ctx context.Context, s *runState, run *v1alpha1.Run) error {
	lease, err := c.home.Lease(ctx, run.Namespace, run.Name)
	if err != nil {
		s.vigil = vigil{}
		return err
	}
	program, holder := run.Spec.Program, engine.Holder(lease)
	patience := engine.LeaseDuration(lease)
	// Unless the Run itself says that it is over, the Lease is the only evidence.
	leaseDecides := !program.Ended && run.DeletionTimestamp == nil
	if leaseDecides {
		if err := c.leasePolicy.verify(ctx); err != nil {
			s.vigil = vigil{}
			return err
		}
		patience = ptr.Deref(program.AbandonAfter, metav1.Duration{Duration: engine.DefaultAbandonAfter}).Duration
		if lease != nil {
			patience = max(patience, engine.LeaseDuration(lease))
		}
	}
	if holder != engine.DaemonHolder && (holder != "" || !program.Ended) {
		interval := min(max(patience/10, 100*time.Millisecond), 30*time.Second)
		version := string(run.UID)
		if lease != nil {
			version += lease.ResourceVersion
		}
		if s.vigil.silence(version, time.Now(), max(3*interval, 2*time.Second)) < patience {
			return loop.Wait(interval)
		}
		// A namespace that is being deleted takes no new Lease, from a program either.
		_, err := c.home.TakeLease(ctx, run.Namespace, run.Name, lease, engine.DaemonHolder, engine.DefaultLeaseDuration)
		if err != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return err
		}
	}
	if _, err := c.home.MarkEnded(ctx, run); err != nil {
		return err
	}
	if leaseDecides {
		c.metrics.count(v1alpha1.EventAbandoned)
		c.home.Announce(ctx, c.rt.Log.With("run", run.Namespace+"/"+run.Name), run, run.Name, true, v1alpha1.EventAbandoned,
			fmt.Sprintf("its program has been silent for %s, so it is torn down", patience))
	}
	return nil
}

func (c *controller) dropLease(ctx context.Context, run *v1alpha1.Run) error {
	return c.home.DropLease(ctx, run.Namespace, run.Name, engine.DaemonHolder)
}
