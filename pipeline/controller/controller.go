package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

type controller struct {
	*Part
	rt      *daemon.Runtime
	api     *engine.Home
	policy  *policyCheck
	runs    *kube.Cache[*v1alpha1.Run]
	records *kube.Cache[*v1alpha1.Record]
	loop    *loop.Loop
	metrics *metrics
	// leasePolicy is needed only to tear down after a silent program, so the part starts without it.
	leasePolicy *policyCheck
	// term is the context of this replica's leadership. Drivers run under it, since they outlast the reconcile that starts them.
	term atomic.Pointer[context.Context]

	mu       sync.Mutex
	states   map[loop.Key]*runState
	accesses map[account]*sharedAccess
	running  map[*engine.Driver]bool
}

func (c *controller) reconcile(ctx context.Context, key loop.Key) error {
	run, _ := c.runs.Get(key.Namespace, key.Name)
	records := c.records.ByIndex(byRun, key.String())
	s := c.state(key)
	s.recordCount.Store(int64(len(records)))
	uninstalling, err := c.uninstalling(ctx, s, run, records)
	switch {
	case err != nil:
		return err
	case uninstalling:
		return c.releaseFinalizers(ctx, key, s, run, records)
	case !c.drivesNamespace(key.Namespace):
		if run != nil && run.DeletionTimestamp == nil && run.Spec.Program == nil {
			const refusal = "platformd does not drive Runs in this namespace; add it to the chart's pipeline.namespaces."
			err = c.updateStatus(ctx, key, s, run, engine.RunStatus(run, v1alpha1.RunInvalid, v1alpha1.ReasonAccountRefused, refusal))
		}
		return errors.Join(err, c.releaseFinalizers(ctx, key, s, run, records))
	case run == nil:
	case run.Spec.Program != nil:
		err = c.reconcileProgram(ctx, key, s, run)
	default:
		err = c.reconcileYAML(ctx, key, s, run)
	}
	if leftoversErr := c.reconcileLeftovers(ctx, key, s, run, records); leftoversErr != nil {
		return leftoversErr
	}
	if run == nil && len(s.drivers) == 0 {
		c.forget(key, s)
	}
	return err
}

func (p *Part) drivesNamespace(namespace string) bool {
	return len(p.namespaces) == 0 || slices.Contains(p.namespaces, namespace)
}

func (c *controller) reconcileYAML(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run) (err error) {
	name := run.Spec.ServiceAccountName
	refusal := c.refusal(account{run.Namespace, name})
	if run.DeletionTimestamp != nil && (refusal != "" || !slices.Contains(run.Finalizers, v1alpha1.Finalizer)) {
		_, err := c.api.Runs.SetFinalizer(ctx, run, v1alpha1.Finalizer, false)
		return err
	}
	if refusal != "" {
		return c.updateStatus(ctx, key, s, run, engine.RunStatus(run, v1alpha1.RunInvalid, v1alpha1.ReasonAccountRefused, refusal))
	}
	if run.DeletionTimestamp == nil {
		if run, err = c.api.Runs.SetFinalizer(ctx, run, v1alpha1.Finalizer, true); err != nil {
			return err
		}
	}
	driver, err := c.driver(ctx, key, s, name)
	if err != nil {
		return err
	}
	if run.Spec.TTL != nil {
		left := time.Until(run.CreationTimestamp.Add(run.Spec.TTL.Duration))
		if left <= 0 {
			return c.finalize(ctx, key, s, run, driver)
		}
		c.loop.AddAfter(key, left)
	}
	if run.DeletionTimestamp != nil {
		return c.finalize(ctx, key, s, run, driver)
	}
	return c.reconcileDesired(ctx, key, s, run, driver)
}

// reconcileDesired gives the driver each new generation of a YAML Run, and reports how its resources are doing.
func (c *controller) reconcileDesired(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run, driver *engine.Driver) error {
	if version := fmt.Sprint(run.UID, run.Generation); s.declaredVersion != version {
		if err := c.policy.verify(ctx); err != nil {
			return err
		}
		if err := c.declareGeneration(ctx, s, run, driver); err != nil {
			return err
		}
		s.declaredVersion = version
	}
	if s.invalid != nil {
		return c.reportInvalid(ctx, key, s, run)
	}
	summary := driver.Summary()
	next := summary.Status(run, false)
	if next.Phase == v1alpha1.RunReady && !summary.Settled {
		return nil
	}
	return c.updateStatus(ctx, key, s, run, next)
}

// finalize tears a Run down, and deletes it once nothing is left that needs it.
func (c *controller) finalize(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run, driver *engine.Driver) error {
	if version := fmt.Sprint(run.UID, "ended"); s.declaredVersion != version {
		if err := c.dropSavedPlan(ctx, s, run); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		s.declaredVersion = version
		s.lastValid = nil
		driver.Hold(nil)
	}
	summary := driver.Summary()
	if summary.Counts.Removing == 0 && !summary.Settled {
		return nil
	}
	// An expired Run stays, so that GitOps does not bring it back. A program's Run stays while it keeps something.
	runStays := run.DeletionTimestamp == nil && (run.Spec.Program == nil || !summary.Idle())
	if summary.Counts.Removing > 0 || runStays {
		return c.updateStatus(ctx, key, s, run, summary.Status(run, true))
	}
	if run.Spec.Program != nil {
		if err := c.dropLease(ctx, run); err != nil {
			return err
		}
	}
	return engine.Discard(ctx, c.api.Runs, run)
}
