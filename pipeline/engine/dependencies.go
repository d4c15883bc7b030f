package engine

import (
	"slices"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/scheduler"
)

// Resources hear of each other only here: requestFor gathers what one reconcile may know, and publish shares its result.

func (d *Driver) requestFor(r *Resource) request {
	d.mu.Lock()
	defer d.mu.Unlock()
	req := request{goal: r.goal, generation: r.generation, keep: r.spec.Keep}
	var blocker *scheduler.Blocker
	switch r.goal.intent {
	case intentApply:
		req.reads, blocker = d.followDependencies(r)
	case intentRemove:
		blocker = d.followRemovals(r)
	}
	if blocker != nil {
		req.blocked = &lifecycle.State{Phase: blocker.Phase, Reason: blocker.Reason, Message: blocker.Message}
	}
	return req
}

// followDependencies returns the live objects of those that are ready, and subscribes r to the changes that concern it.
func (d *Driver) followDependencies(r *Resource) (map[string]*Object, *scheduler.Blocker) {
	declaration := r.goal.declaration
	objects := map[string]*Object{}
	dependencies := make([]scheduler.Dependency, len(declaration.Spec.DependsOn))
	for i, id := range declaration.Spec.DependsOn {
		other := d.declared[id]
		outcome := outcomeOf(other)
		dependencies[i] = scheduler.Dependency{ID: id, Outcome: outcome}
		if outcome == scheduler.Ready {
			objects[id] = other.state.Live
		}
		interest := scheduler.InterestIn(outcome, slices.Contains(declaration.Reads, id))
		if interest == scheduler.InNothing {
			continue
		}
		if d.dependents[id] == nil {
			d.dependents[id] = map[*Resource]scheduler.Interest{}
		}
		d.dependents[id][r] = interest
	}
	return objects, scheduler.BlockerOf(dependencies)
}

// outcomeOf takes nil for a dependency that is not declared.
func outcomeOf(dependency *Resource) scheduler.Outcome {
	switch {
	case dependency == nil:
		return scheduler.Failed
	case dependency.isReady():
		return scheduler.Ready
	case dependency.state.Failed():
		return scheduler.Failed
	}
	return scheduler.Pending
}

// followRemovals finds a resource that must go before r and is still there, and has r woken once it has gone.
func (d *Driver) followRemovals(r *Resource) *scheduler.Blocker {
	for _, other := range r.goal.removeAfter {
		if d.resources[other.name] == other && other.goal.intent == intentRemove {
			other.removalWaiters[r] = true
			return scheduler.RemovalBlocker(other.spec.ID)
		}
	}
	return nil
}

// publish reports whether the resource has ended.
func (d *Driver) publish(r *Resource, req request, res result) (ended bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if record := r.reconciler.record.progress.Record; record != nil {
		r.recordUID = record.UID
		r.resolvedTarget = record.Spec.Target
	}
	hasNewGoal := r.goal.intent != req.intent || r.goal.declaration != req.declaration
	if hasNewGoal || req.intent == intentNone {
		return false // A new goal has woken it already.
	}
	// A resource that is declared or kept again holds up no removal either.
	if res.gone || req.intent != intentRemove {
		for waiter := range r.removalWaiters {
			waiter.wake()
		}
		clear(r.removalWaiters)
	}
	if res.gone {
		delete(d.resources, r.name)
		d.notify()
		return true
	}
	if res.state.Phase != "" {
		d.setState(r, res.state, r.generation != req.generation)
	}
	return false
}

// setState wakes the dependents, and those who wait on the Driver, if the change concerns them.
func (d *Driver) setState(r *Resource, state lifecycle.State, stale bool) {
	before := r.state
	wasStale := r.stale
	r.state = state
	r.stale = stale

	change := scheduler.Change{IsReady: r.isReady(), FailedChanged: before.Failed() != state.Failed(), ObjectChanged: before.Live != state.Live}
	for dependent, interest := range d.dependents[r.spec.ID] {
		if interest.IsMetBy(change) {
			delete(d.dependents[r.spec.ID], dependent)
			dependent.markStale()
		}
	}
	readsTheSame := before.Phase == state.Phase && before.Reason == state.Reason && before.Message == state.Message
	if !readsTheSame || wasStale != stale || state.Unwritable {
		d.notify()
	}
}
