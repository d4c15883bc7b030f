package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/internal/scheduler"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// End removes everything but what is kept, and refuses further declarations.
func (d *Driver) End() {
	d.mu.Lock()
	d.ended = true
	d.mu.Unlock()
	d.Hold(nil)
}

// Keep has a declared resource outlive the Run by ttl. It returns once a Record that exists says so.
func (d *Driver) Keep(ctx context.Context, r *Resource, ttl time.Duration) error {
	d.mu.Lock()
	if r.driver != d || r.goal.intent != intentApply {
		d.mu.Unlock()
		return errors.New("the resource is not one of this run, or the run has ended")
	}
	r.spec.Keep = &metav1.Duration{Duration: ttl}
	r.markStale()
	d.mu.Unlock()
	return d.await(ctx, func() bool { return !r.stale })
}

// Tend starts to heal the resources whose Records say that they are kept, and leaves every other as it is.
func (d *Driver) Tend() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.resources {
		if r.goal.intent == intentNone && r.spec.KeptUntil != nil {
			r.setGoal(goal{intent: intentKeep, keptUntil: r.spec.KeptUntil.Time})
		}
	}
}

// Release removes the resources of those Records that have been deleted, kept or not. Those that are declared stay.
func (d *Driver) Release(records []*v1alpha1.Record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var released []*Resource
	for _, record := range records {
		r := d.resources[record.Name]
		// The caller's copy may be of an earlier Record of that name.
		if r == nil || r.recordUID != record.UID || record.DeletionTimestamp == nil {
			continue
		}
		if r.goal.intent == intentNone || r.goal.intent == intentKeep {
			released = append(released, r)
		}
	}
	d.startRemoval(released)
}

// keepOrRemove keeps those of the resources that ask for it, with what they need, and removes the others.
func (d *Driver) keepOrRemove(undeclared []*Resource) {
	var removing []*Resource
	for i, until := range keptUntil(undeclared, time.Now()) {
		switch r := undeclared[i]; {
		case until.IsZero():
			removing = append(removing, r)
		case r.goal.intent != intentKeep || !until.Equal(r.goal.keptUntil):
			r.spec.KeptUntil = &metav1.Time{Time: until}
			r.setGoal(goal{intent: intentKeep, keptUntil: until})
		}
	}
	d.startRemoval(removing)
}

// keptUntil has a zero time for each resource that is not kept.
func keptUntil(resources []*Resource, now time.Time) []time.Time {
	in := scheduler.KeepInput{Specs: specsOf(resources), NeverReady: make([]bool, len(resources)), Now: now}
	for i, r := range resources {
		in.NeverReady[i] = r.state.NeverReady
	}
	return scheduler.KeptUntil(in)
}

// expireKept removes all that has been kept long enough, at once, so that the order among them holds.
func (d *Driver) expireKept() {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	var expired []*Resource
	for _, r := range d.resources {
		if r.goal.intent == intentKeep && !now.Before(r.goal.keptUntil) {
			expired = append(expired, r)
		}
	}
	d.startRemoval(expired)
}

// startRemoval adds resources to those that are being removed, and works out the order among all of them again.
func (d *Driver) startRemoval(resources []*Resource) {
	if len(resources) == 0 {
		return
	}
	if len(d.beingRemoved()) == 0 {
		d.removals.resetAllClusters() // A cluster that an earlier teardown could not reach gets its full time again.
	}
	for _, r := range resources {
		r.goal.intent = intentRemove
	}
	removing := d.beingRemoved()
	for i, before := range scheduler.RemovedBefore(specsOf(removing)) {
		g := goal{intent: intentRemove}
		for _, j := range before {
			g.removeAfter = append(g.removeAfter, removing[j])
		}
		removing[i].setGoal(g)
	}
	d.notify()
}

// beingRemoved is sorted, so that a cycle is always broken at the same edge.
func (d *Driver) beingRemoved() []*Resource {
	var removing []*Resource
	for _, r := range d.resources {
		if r.goal.intent == intentRemove {
			removing = append(removing, r)
		}
	}
	slices.SortFunc(removing, func(a, b *Resource) int { return cmp.Compare(a.name, b.name) })
	return removing
}

// specsOf gives each target its resolved namespace, where that is known.
func specsOf(resources []*Resource) []v1alpha1.RecordSpec {
	specs := make([]v1alpha1.RecordSpec, len(resources))
	for i, r := range resources {
		specs[i] = r.spec
		specs[i].Target = cmp.Or(r.resolvedTarget, r.spec.Target)
	}
	return specs
}

// InRemovalOrder sorts Records so that each comes after those that must be gone before it.
func InRemovalOrder(records []*v1alpha1.Record) (sorted []*v1alpha1.Record) {
	specs := make([]v1alpha1.RecordSpec, len(records))
	for i, record := range records {
		specs[i] = record.Spec
	}
	for _, i := range scheduler.RemovalOrder(specs) {
		sorted = append(sorted, records[i])
	}
	return sorted
}
