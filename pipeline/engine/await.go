package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Settle waits until every declaration has been reconciled once, and those that will be kept are ready or have failed.
func (d *Driver) Settle(ctx context.Context) error {
	var willBeKept map[*Resource]bool
	return d.await(ctx, func() bool {
		if willBeKept == nil {
			willBeKept = d.willBeKept()
		}
		for _, r := range d.declared {
			if r.stale || willBeKept[r] && !r.hasConverged() {
				return false
			}
		}
		return true
	})
}

// willBeKept has the declared resources that would stay if the Run ended now.
func (d *Driver) willBeKept() map[*Resource]bool {
	declared := slices.Collect(maps.Values(d.declared))
	kept := map[*Resource]bool{}
	for i, until := range keptUntil(declared, time.Now()) {
		if !until.IsZero() {
			kept[declared[i]] = true
		}
	}
	return kept
}

// AwaitEnd waits, after End, until all that is left is recorded as kept. It fails if the Records cannot be written.
func (d *Driver) AwaitEnd(ctx context.Context) error {
	var unwritable error
	err := d.await(ctx, func() bool {
		done := true
		for _, r := range d.resources {
			if r.state.Unwritable && !r.stale {
				unwritable = fmt.Errorf("%s: %s", r.spec.ID, r.state.Message)
			}
			done = done && r.isRecordedAsKept()
		}
		return done || unwritable != nil
	})
	return cmp.Or(unwritable, err)
}

// await returns once done holds. It calls done with the lock held.
func (d *Driver) await(ctx context.Context, done func() bool) error {
	for {
		d.mu.Lock()
		finished := done()
		changed := d.changed
		d.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-d.ctx.Done():
			return context.Cause(d.ctx)
		}
	}
}

// notify has every await check again. The caller holds the lock.
func (d *Driver) notify() {
	close(d.changed)
	d.changed = make(chan struct{})
	if d.OnChange != nil {
		d.OnChange()
	}
}
