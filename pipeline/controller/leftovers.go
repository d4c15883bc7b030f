package controller

import (
	"context"

	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/loop"
)

// reconcileLeftovers looks after Records that no Run declares: those that were kept, and those that someone has deleted. Any
// other is left alone, since a restore from backup brings Records back before their Runs.
func (c *controller) reconcileLeftovers(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run, records []*v1alpha1.Record) error {
	leftovers := map[string][]*v1alpha1.Record{}
	for _, record := range records {
		name := record.Spec.ServiceAccountName
		drivenElsewhere := run != nil && run.Spec.ServiceAccountName == name && s.drivers[name] == nil
		if !drivenElsewhere && (record.DeletionTimestamp != nil || record.Spec.KeptUntil != nil) {
			leftovers[name] = append(leftovers[name], record)
		}
	}
	for name, records := range leftovers {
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
		summary := driver.Summary()
		// Resources that are still declared show that the Run went without its teardown. That asks to leave its objects.
		wasRemovedByForce := summary.Counts.Total > 0
		if summary.Idle() || wasRemovedByForce {
			c.stopDriver(s, name)
			if summary.Counts.Kept > 0 {
				c.loop.Add(key)
			}
		}
	}
	return nil
}
