package engine

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platformd/platformd/pipeline/internal/panics"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// maxFailures is how many calls may fail in a row.
const maxFailures = 10

// never is the wait of a step after which only news can help.
const never time.Duration = math.MaxInt64

type aim int

const (
	aimNothing aim = iota
	aimHold
	aimKeep
	aimRemove
)

// goal is what the Driver wants of a resource.
type goal struct {
	aim         aim
	declaration *Declaration // for aimHold
	until       time.Time    // for aimKeep
	after       []*Resource  // for aimRemove
}

// State is what a resource tells others.
type State struct {
	Phase           v1alpha1.RecordPhase
	Reason, Message string
	// Cause is the error that the user's own check returned, if this process saw it.
	Cause error
	Live  *Object
	// Stuck says that the Record cannot be written. Vain says that the resource failed and left no object.
	Stuck, Vain bool
}

// Failed reports whether waiting for the resource is of no use.
func (s State) Failed() bool {
	return s.Phase == v1alpha1.RecordFailed || s.Phase == v1alpha1.RecordFailing || s.Reason == v1alpha1.ReasonDependencyFailed || s.Stuck
}

func stateOf(status v1alpha1.RecordStatus) State {
	s := State{Phase: cmp.Or(status.Phase, v1alpha1.RecordConverging), Reason: v1alpha1.ReasonWaiting}
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil {
		s.Reason, s.Message = ready.Reason, ready.Message
	}
	s.Vain = s.Failed() && !status.WasReady
	return s
}

// Resource is the part of one resource that its goroutine shares with others. The Driver's lock guards it.
type Resource struct {
	driver *Driver
	name   string
	wakeUp chan struct{}
	// slots is shared with the resources in the same cluster.
	slots chan struct{}
	work  *life
	// found is the Record as an earlier process left it, or nil. It never changes.
	found *v1alpha1.Record

	goal goal
	// uid is that of the Record, once there is one, and placed its target, whose namespace is resolved.
	uid    types.UID
	placed v1alpha1.Target
	// outline is the Record's spec as last declared or stored.
	outline v1alpha1.RecordSpec
	state   State
	// stale says that something has changed which the state does not reflect yet, and epoch counts such changes.
	stale bool
	epoch int
	// waitedFor are the resources whose removal waits for this one.
	waitedFor map[*Resource]bool
}

func newResource(d *Driver, name string, record *v1alpha1.Record) *Resource {
	r := &Resource{driver: d, name: name, found: record, wakeUp: make(chan struct{}, 1), waitedFor: map[*Resource]bool{}}
	r.work = &life{driver: d, name: name, sight: sight{access: d.Access, wake: r.wake, manager: "platformd/" + d.Run}}
	if record != nil {
		r.uid, r.placed, r.outline, r.state = record.UID, record.Spec.Target, record.Spec, stateOf(record.Status)
		r.work.adopt(record)
	}
	return r
}

// Await returns the resource's state once it is ready or has failed.
func (r *Resource) Await(ctx context.Context) (state State, err error) {
	err = r.driver.await(ctx, func() bool {
		if state = r.state; r.goal.aim != aimHold && !state.Failed() {
			state = State{Phase: v1alpha1.RecordFailed, Reason: v1alpha1.ReasonEnding, Message: "the run has ended"}
		}
		return state.Failed() || r.usable()
	})
	return state, err
}

// State returns the resource's state now.
func (r *Resource) State() State {
	r.driver.mu.Lock()
	defer r.driver.mu.Unlock()
	return r.state
}

func (r *Resource) usable() bool { return r.state.Phase == v1alpha1.RecordReady && !r.stale }

func (r *Resource) settledAsKept() bool { return r.goal.aim == aimKeep && !r.stale }

func (r *Resource) wake() {
	select {
	case r.wakeUp <- struct{}{}:
	default:
	}
}

func (r *Resource) poke() {
	r.stale = true
	r.epoch++
	r.wake()
}

func (r *Resource) aimAt(g goal) {
	r.goal = g
	r.poke()
}

// live takes steps until the resource is gone or ctx ends.
func (r *Resource) live(ctx context.Context) {
	defer r.work.close()
	timer := time.NewTimer(never)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.wakeUp:
		case <-timer.C:
		}
		wait, ended := DefaultPollInterval, false // They stand if the round panics, which Catch logs.
		_ = panics.Catch(r.driver.Log, "the resource "+r.name, func() error {
			wait, ended = r.round(ctx)
			return nil
		})
		if ended {
			return
		}
		timer.Reset(wait)
	}
}

// round takes one step, and tells others its outcome.
func (r *Resource) round(ctx context.Context) (wait time.Duration, ended bool) {
	select {
	case <-ctx.Done():
		return never, true
	case r.slots <- struct{}{}:
	}
	defer func() { <-r.slots }()
	task := r.nextTask()
	result := r.work.step(ctx, task)
	return result.wait, ctx.Err() != nil || r.publish(task, result)
}

// task is all that one step may know of the rest of the Run.
type task struct {
	goal
	epoch int
	keep  *metav1.Duration
	// reads has the live objects of the dependencies. blocked, if set, says which resource is waited for.
	reads   map[string]*Object
	blocked *State
}

// result is the outcome of one step.
type result struct {
	// state is the zero State if there is nothing new to say.
	state State
	wait  time.Duration
	gone  bool
}

func (r *Resource) nextTask() task {
	d := r.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	t := task{goal: r.goal, epoch: r.epoch, keep: r.outline.Keep}
	for _, other := range t.after {
		if d.resources[other.name] == other && other.goal.aim == aimRemove {
			other.waitedFor[r] = true
			t.blocked = &State{Phase: v1alpha1.RecordRemoving, Reason: v1alpha1.ReasonDependencyPending, Message: other.outline.ID + " is removed first"}
			return t
		}
	}
	if t.aim != aimHold {
		return t
	}
	t.reads = map[string]*Object{}
	for _, id := range t.declaration.Spec.DependsOn {
		other := d.declared[id]
		usable, read := other != nil && other.usable(), slices.Contains(t.declaration.Reads, id)
		switch {
		case usable:
			t.reads[id] = other.state.Live
		case other == nil || other.state.Failed():
			t.blocked = &State{Phase: v1alpha1.RecordPending, Reason: v1alpha1.ReasonDependencyFailed, Message: "it depends on " + id + ", which has failed"}
		case t.blocked == nil:
			t.blocked = &State{Phase: v1alpha1.RecordPending, Reason: v1alpha1.ReasonDependencyPending, Message: "it waits for " + id}
		}
		if !usable || read {
			if d.readers[id] == nil {
				d.readers[id] = map[*Resource]bool{}
			}
			d.readers[id][r] = usable
		}
	}
	return t
}

// publish reports whether the resource has ended.
func (r *Resource) publish(t task, result result) bool {
	d := r.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	if record := r.work.record; record != nil {
		r.uid, r.placed = record.UID, record.Spec.Target
	}
	if t.aim == aimNothing || r.goal.aim != t.aim || r.goal.declaration != t.declaration {
		return false // It has been woken for its new goal.
	}
	if result.gone || t.aim != aimRemove {
		for other := range r.waitedFor {
			other.wake()
		}
		clear(r.waitedFor)
	}
	if result.gone {
		delete(d.resources, r.name)
		d.notify()
		return true
	}
	if result.state.Phase == "" {
		return false
	}
	before, wasStale := r.state, r.stale
	r.state, r.stale = result.state, r.epoch != t.epoch
	// A reader that had what it needed hears of a new object. One that waited hears of the outcome.
	for reader, served := range d.readers[r.outline.ID] {
		if served && before.Live != r.state.Live || !served && (r.usable() || before.Failed() != r.state.Failed()) {
			delete(d.readers[r.outline.ID], reader)
			reader.poke()
		}
	}
	if wasStale != r.stale || before.Phase != r.state.Phase || before.Reason != r.state.Reason || before.Message != r.state.Message || r.state.Stuck {
		d.notify()
	}
	return false
}
