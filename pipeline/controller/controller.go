package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

// countsInterval is the least time between two writes of a status that changes only in its details. The API server checks
// the whole Run for each.
func countsInterval(run *v1alpha1.Run) time.Duration {
	return 2*time.Second + time.Duration(len(run.Spec.Resources))*8*time.Millisecond
}

type controller struct {
	*Part
	rt      *daemon.Runtime
	home    *engine.Home
	policy  *policyCheck
	runs    *kube.Cache[*v1alpha1.Run]
	records *kube.Cache[*v1alpha1.Record]
	loop    *loop.Loop
	metrics *metrics
	// leasePolicy holds up only the teardown after a silent program, so the part starts without it.
	leasePolicy *policyCheck
	// term is the context of this replica's leadership, which drivers outlast a reconcile in.
	term atomic.Pointer[context.Context]

	mu       sync.Mutex
	states   map[loop.Key]*runState
	accesses map[account]*sharedAccess
	running  map[*engine.Driver]bool
}

func (c *controller) reconcile(ctx context.Context, key loop.Key) error {
	run, _ := c.runs.Get(key.Namespace, key.Name)
	records, s := c.records.ByIndex(byRun, key.String()), c.state(key)
	s.size.Store(int64(len(records)))
	uninstalling, err := c.uninstalling(ctx, s, run, records)
	switch {
	case err != nil:
		return err
	case uninstalling:
		return c.letGo(ctx, key, s, run, records)
	case len(c.namespaces) > 0 && !slices.Contains(c.namespaces, key.Namespace):
		if run != nil && run.DeletionTimestamp == nil && run.Spec.Program == nil {
			const refusal = "platformd does not drive Runs in this namespace; add it to the chart's pipeline.namespaces."
			err = c.report(ctx, key, s, run, engine.RunStatus(run, v1alpha1.RunInvalid, v1alpha1.ReasonAccountRefused, refusal))
		}
		return errors.Join(err, c.letGo(ctx, key, s, run, records))
	case run == nil:
	case run.Spec.Program != nil:
		err = c.followProgram(ctx, key, s, run)
	default:
		err = c.driveYAML(ctx, key, s, run)
	}
	if remainsErr := c.tendRemains(ctx, key, s, run, records); remainsErr != nil {
		return remainsErr
	}
	if run == nil && len(s.drivers) == 0 {
		c.forget(key, s)
	}
	return err
}

// uninstalling reports whether a deletion comes from that of a CRD. It asks once for each deletion that would end
// something.
func (c *controller) uninstalling(ctx context.Context, s *runState, run *v1alpha1.Run, records []*v1alpha1.Record) (bool, error) {
	deleted := sets.New[types.UID]()
	if run != nil && run.DeletionTimestamp != nil {
		deleted.Insert(run.UID)
	}
	for _, record := range records {
		if record.DeletionTimestamp != nil {
			deleted.Insert(record.UID)
		}
	}
	if s.cleared.IsSuperset(deleted) {
		return false, nil
	}
	for _, resource := range []schema.GroupVersionResource{v1alpha1.Runs, v1alpha1.Records} {
		if ending, err := kube.CRDEnding(ctx, c.rt.Config, resource); ending || err != nil {
			return ending, err
		}
	}
	s.cleared = deleted
	return false, nil
}

// letGo releases the finalizers of what has been deleted, and tears nothing down.
func (c *controller) letGo(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run, records []*v1alpha1.Record) error {
	c.forget(key, s)
	var errs []error
	for _, record := range records {
		if record.DeletionTimestamp != nil {
			errs = append(errs, engine.Discard(ctx, c.home.Records, record))
		}
	}
	if run != nil && run.DeletionTimestamp != nil {
		errs = append(errs, engine.Discard(ctx, c.home.Runs, run))
	}
	return errors.Join(errs...)
}

func (c *controller) driveYAML(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run) (err error) {
	name := run.Spec.ServiceAccountName
	refusal := c.refusal(account{run.Namespace, name})
	if run.DeletionTimestamp != nil && (refusal != "" || !slices.Contains(run.Finalizers, v1alpha1.Finalizer)) {
		_, err := c.home.Runs.SetFinalizer(ctx, run, v1alpha1.Finalizer, false)
		return err
	}
	if refusal != "" {
		return c.report(ctx, key, s, run, engine.RunStatus(run, v1alpha1.RunInvalid, v1alpha1.ReasonAccountRefused, refusal))
	}
	if run.DeletionTimestamp == nil {
		if run, err = c.home.Runs.SetFinalizer(ctx, run, v1alpha1.Finalizer, true); err != nil {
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
			return c.end(ctx, key, s, run, driver)
		}
		c.loop.AddAfter(key, left)
	}
	if run.DeletionTimestamp != nil {
		return c.end(ctx, key, s, run, driver)
	}
	return c.hold(ctx, key, s, run, driver)
}

func (c *controller) hold(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run, driver *engine.Driver) error {
	if version := fmt.Sprint(run.UID, run.Generation); s.holding != version {
		if err := c.policy.verify(ctx); err != nil {
			return err
		}
		if err := c.holdGeneration(ctx, s, run, driver); err != nil {
			return err
		}
		s.holding = version
	}
	if s.invalid != nil {
		return c.reportInvalid(ctx, key, s, run)
	}
	summary := driver.Summary()
	next := summary.Status(run, false)
	if next.Phase == v1alpha1.RunReady && !summary.Settled {
		return nil
	}
	return c.report(ctx, key, s, run, next)
}

// end tears a Run down, and lets it go once nothing is left that needs it.
func (c *controller) end(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run, driver *engine.Driver) error {
	if version := fmt.Sprint(run.UID, "ended"); s.holding != version {
		if err := c.dropSavedPlan(ctx, s, run); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		s.holding = version
		s.lastValid = nil
		driver.Hold(nil)
	}
	summary := driver.Summary()
	if summary.Counts.Removing == 0 && !summary.Settled {
		return nil
	}
	if summary.Counts.Removing > 0 || run.DeletionTimestamp == nil && (run.Spec.Program == nil || !summary.Idle()) {
		return c.report(ctx, key, s, run, summary.Status(run, true))
	}
	if run.Spec.Program != nil {
		if err := c.dropLease(ctx, run); err != nil {
			return err
		}
	}
	return engine.Discard(ctx, c.home.Runs, run)
}

func (c *controller) report(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run, next v1alpha1.RunStatus) error {
	if equality.Semantic.DeepEqual(run.Status, next) {
		return nil
	}
	if wait := countsInterval(run) - time.Since(s.statusAt); wait > 0 && next.Phase == run.Status.Phase && next.ObservedGeneration == run.Status.ObservedGeneration {
		c.loop.AddAfter(key, wait)
		return nil
	}
	// The cache may not show the last write yet.
	if written := run.ResourceVersion + engine.Digest(next); s.written != written {
		if _, err := c.home.WriteStatus(ctx, run, next); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		s.written, s.statusAt = written, time.Now()
	}
	return nil
}

// tendRemains looks after Records that no Run holds: those that were kept, and those that someone has deleted. Any
// other is left alone, since a restore from backup brings Records back before their Runs.
func (c *controller) tendRemains(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run, records []*v1alpha1.Record) error {
	remains := map[string][]*v1alpha1.Record{}
	for _, record := range records {
		name := record.Spec.ServiceAccountName
		drivenElsewhere := run != nil && run.Spec.ServiceAccountName == name && s.drivers[name] == nil
		if !drivenElsewhere && (record.DeletionTimestamp != nil || record.Spec.KeptUntil != nil) {
			remains[name] = append(remains[name], record)
		}
	}
	for name, records := range remains {
		if err := c.policy.verify(ctx); err != nil {
			return err
		}
		driver, err := c.driver(ctx, key, s, name)
		if err == nil {
			err = driver.Learn(ctx, records)
		}
		if err != nil {
			return err
		}
		driver.Release(records)
		driver.Tend()
	}
	for name, driver := range s.drivers {
		if run != nil && run.Spec.ServiceAccountName == name {
			continue
		}
		// A Run that went without its teardown was removed by force, which asks to leave its objects.
		if summary := driver.Summary(); summary.Idle() || summary.Counts.Total > 0 {
			c.stopDriver(s, name)
			if summary.Counts.Kept > 0 {
				c.loop.Add(key)
			}
		}
	}
	return nil
}
