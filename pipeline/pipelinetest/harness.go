// Package pipelinetest runs a pipeline function on the real engine, with no cluster and a fake clock.
//
// The cluster is one in memory, which every client leads to. It has no controllers, defaults or validation: an object
// has the status that the test gives it, and a Deployment or Job is not ready until then.
package pipelinetest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// The namespace and ServiceAccount of a harness's runs.
const (
	Namespace      = "test"
	ServiceAccount = "runner"
)

// Harness is an empty cluster, and the means to run functions against it. Objects are named by kind and name.
type Harness struct {
	cluster   *cluster
	fakeClock bool
}

// Test calls body with a fake clock, which moves only while everything waits. So a timeout of an hour takes no time,
// and happens after all that can happen sooner. See testing/synctest.
func Test(t *testing.T, body func(t *testing.T, h *Harness)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { body(t, &Harness{newCluster(), true}) })
}

// New returns a harness on the real clock, for examples.
func New() *Harness { return &Harness{cluster: newCluster()} }

// Run is pipeline.Run against the harness's cluster.
func (h *Harness) Run(ctx context.Context, id string, fn func(pipeline.Context) error, options ...pipeline.Option) error {
	defaults := []pipeline.Option{
		pipeline.WithNamespace(Namespace), pipeline.WithServiceAccount(ServiceAccount), pipeline.WithLogger(slog.New(slog.DiscardHandler)),
	}
	config := pipeline.WithConfig(&rest.Config{Host: "http://pipelinetest.invalid", Transport: h.cluster})
	return pipeline.Run(engine.WithStandIn(ctx, h.cluster.kind), id, fn, slices.Concat(defaults, options, []pipeline.Option{config})...)
}

// Start is Run in the background, for a test that acts meanwhile. It returns a function that waits for the end.
func (h *Harness) Start(ctx context.Context, id string, fn func(pipeline.Context) error, options ...pipeline.Option) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- h.Run(ctx, id, fn, options...) }()
	h.Advance(0)
	return sync.OnceValue(func() error { return <-done })
}

// Advance moves the clock, and returns when all that was due has happened.
func (h *Harness) Advance(d time.Duration) {
	time.Sleep(d)
	if h.fakeClock {
		synctest.Wait()
	}
}

// ClusterScoped says that objects of these custom kinds have no namespace.
func (h *Harness) ClusterScoped(kinds ...string) {
	h.cluster.locked(func() { h.cluster.clusterScoped.Insert(kinds...) })
}

// Add puts an object into the cluster that belongs to nobody, such as one to adopt or a Secret to read. A type that is
// not built in needs its apiVersion and kind set. Add panics on an object that it cannot read.
func (h *Harness) Add(object runtime.Object) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
	if err != nil {
		panic(err)
	}
	added := &engine.Object{Object: content}
	if added.GetKind() == "" {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		if err != nil {
			panic(fmt.Sprintf("pipelinetest: set apiVersion and kind of the %T", object))
		}
		added.SetGroupVersionKind(kinds[0])
	}
	kind := h.cluster.kind(added.GroupVersionKind())
	if kind.Namespaced && added.GetNamespace() == "" {
		added.SetNamespace(Namespace)
	}
	h.cluster.locked(func() {
		h.cluster.insert(key{kind.Resource.GroupResource(), added.GetNamespace(), added.GetName()}, added)
	})
}

// SetStatus gives an object a status: now if it exists, and whenever it is made. status is any value that has the JSON
// form of one, such as an appsv1.DeploymentStatus or a map.
func (h *Harness) SetStatus(kind, name string, status any) { h.SetStatusAfter(0, kind, name, status) }

// SetStatusAfter is SetStatus a while later: counted from now if the object exists, and otherwise from when it is made.
func (h *Harness) SetStatusAfter(delay time.Duration, kind, name string, status any) {
	var fields map[string]any
	text, err := json.Marshal(status)
	if err = cmp.Or(err, utiljson.Unmarshal(text, &fields)); err != nil {
		panic(fmt.Sprintf("pipelinetest: the status of %s %s: %v", kind, name, err))
	}
	h.cluster.script(script{kind, name, delay, fields})
}

// Edit changes an object as someone else would. It does nothing if there is none.
func (h *Harness) Edit(kind, name string, change func(*unstructured.Unstructured)) {
	h.cluster.each(kind, name, func(at key, object *engine.Object) {
		object = object.DeepCopy()
		change(object)
		h.cluster.store(at, object)
	})
}

// Delete deletes an object as someone else would. Finalizers hold it.
func (h *Harness) Delete(kind, name string) {
	h.cluster.each(kind, name, func(at key, _ *engine.Object) { h.cluster.remove(at) })
}

// Object returns a copy of an object, or nil.
func (h *Harness) Object(kind, name string) (found *unstructured.Unstructured) {
	h.cluster.each(kind, name, func(_ key, object *engine.Object) { found = object.DeepCopy() })
	return found
}

// Verb is a kind of call.
type Verb string

// The calls that can be made to fail.
const (
	Apply  Verb = "apply"
	Get    Verb = "get"
	Watch  Verb = "watch"
	Delete Verb = "delete"
)

// Always is the count of a fault that does not end.
const Always = math.MaxInt

// Fail makes the next calls on an object fail, so many times. An empty name means every object of the kind, and is the
// only one that Watch takes. An error from k8s.io/apimachinery/pkg/api/errors keeps its code; any other becomes a 500.
func (h *Harness) Fail(verb Verb, kind, name string, times int, err error) {
	h.cluster.locked(func() { h.cluster.faults = append(h.cluster.faults, &fault{verb, kind, name, times, err}) })
}

// Event is something that happened to a resource.
type Event struct {
	// ID is the resource's id. Reason is one of the events in package v1alpha1, such as "conditions".
	ID, Reason, Message string
	Warning             bool
}

// Events returns the events so far, oldest first.
func (h *Harness) Events() (events []Event) {
	h.cluster.locked(func() { events = slices.Clone(h.cluster.events) })
	return events
}

// Owner returns the id of the resource that owns, or last owned, the one with this id. It is "" for one that the run owns.
func (h *Harness) Owner(id string) (owner string) {
	h.cluster.locked(func() {
		for _, spec := range h.cluster.records {
			if spec.ID == id && spec.Parent != "" {
				owner = spec.Parent
			} else if slices.Contains(spec.Children, id) {
				owner = spec.ID
			}
		}
	})
	return owner
}

// Deleted names the objects that have gone, in that order, as in "ConfigMap settings".
func (h *Harness) Deleted() (names []string) {
	h.cluster.locked(func() { names = slices.Clone(h.cluster.deleted) })
	return names
}

// Kept names the objects that outlive their run on purpose.
func (h *Harness) Kept() []string { return h.left(true) }

// Leaks names the objects that a run made, through a declaration or an ObjectClient, that are still there and that
// nothing keeps.
func (h *Harness) Leaks() []string { return h.left(false) }

func (h *Harness) left(kept bool) (names []string) {
	h.cluster.locked(func() {
		for _, object := range h.cluster.objects {
			keeps := func(spec v1alpha1.RecordSpec) bool {
				return spec.KeptUntil != nil && spec.Target.Kind == object.GetKind() && spec.Target.Name == object.GetName()
			}
			isKept := slices.ContainsFunc(slices.Collect(maps.Values(h.cluster.records)), keeps)
			if h.cluster.made.Has(object.GetUID()) && isKept == kept {
				names = append(names, nameOf(object))
			}
		}
	})
	slices.Sort(names)
	return names
}
