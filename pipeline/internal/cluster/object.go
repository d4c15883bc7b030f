package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// ObjectClient reads, watches and writes the object of one resource. Only one goroutine may use it. Requests go to the
// place that the last successful Connect found.
type ObjectClient struct {
	access *Access
	// manager is the field manager of the Run's writes.
	manager string
	wake    func()

	place        Place
	subscription *subscription
}

// NewObjectClient makes no request. wake is called when NextEvent has something, and must not block.
func NewObjectClient(access *Access, manager string, wake func()) *ObjectClient {
	return &ObjectClient{access: access, manager: manager, wake: wake}
}

// Versions says in which API versions an object is looked for.
type Versions int

const (
	// DeclaredVersion is the target's own.
	DeclaredVersion Versions = iota
	// AnyVersion also finds an object whose version is no longer served, so that it can be deleted.
	AnyVersion
)

// Location is what Connect has found.
type Location struct {
	// Target has a namespace exactly if its kind does.
	Target    v1alpha1.Target
	HasStatus bool
	// IsNew says that a new subscription has started, so events may have been missed.
	IsNew bool
}

// Connect resolves the target's cluster, kind and namespace, and subscribes to the object's events.
func (c *ObjectClient) Connect(ctx context.Context, spec v1alpha1.RecordSpec, versions Versions) (Location, error) {
	cluster, err := c.access.Connect(ctx, spec.KubeconfigSecret)
	if err != nil {
		return Location{}, err
	}
	locate := cluster.Locate
	if versions == AnyVersion {
		locate = cluster.locateAnyVersion
	}
	place, err := locate(ctx, spec.Target)
	if err != nil {
		return Location{}, err
	}
	isNew := c.subscription == nil || place.Target != c.place.Target || place.cluster != c.place.cluster
	if isNew {
		c.Disconnect()
		c.subscription = c.access.subscribe(spec.KubeconfigSecret, place, c.wake)
	}
	c.place = place
	return Location{Target: place.Target, HasStatus: place.kind.HasStatus, IsNew: isNew}, nil
}

// Disconnect ends the subscription, if there is one.
func (c *ObjectClient) Disconnect() {
	if c.subscription != nil {
		c.access.unsubscribe(c.subscription)
		c.subscription = nil
	}
}

// IsWatching reports whether changes of the object come through NextEvent just now.
func (c *ObjectClient) IsWatching() bool {
	return c.subscription != nil && c.subscription.watcher.open.Load()
}

// AwaitWatch returns once the first watch is open or has failed, or ctx ends.
func (c *ObjectClient) AwaitWatch(ctx context.Context) {
	select {
	case <-c.subscription.watcher.tried:
	case <-ctx.Done():
	}
}

// NextEvent returns the oldest queued event. One without an object says that changes may have been missed.
func (c *ObjectClient) NextEvent() (watch.Event, bool) {
	if c.subscription == nil {
		return watch.Event{}, false
	}
	return c.subscription.next()
}

// Get returns nil for an object that is not there.
func (c *ObjectClient) Get(ctx context.Context) (*Object, error) { return c.place.get(ctx) }

// Create fails with a conflict if anything has the name. It is an apply, since the fields that a plain create sets would
// stay behind when a later apply drops them.
func (c *ObjectClient) Create(ctx context.Context, object *Object) (*Object, error) {
	// No object has this version, and the server ignores it when there is none.
	object.SetResourceVersion("1")
	return c.place.apply(ctx, object, c.manager, false)
}

// DryRunCreate returns the server's answer to a create that changes nothing.
func (c *ObjectClient) DryRunCreate(ctx context.Context, object *Object) error {
	_, err := c.place.Client.Create(ctx, object, metav1.CreateOptions{DryRun: dryRunIf(true), FieldManager: c.manager})
	return err
}

// Edit changes the live object. If that takes dry runs, it asks mayWrite again after them.
func (c *ObjectClient) Edit(ctx context.Context, plan lifecycle.Edit, mayWrite func() error) (*Object, error) {
	return edit{Edit: plan, place: c.place, manager: c.manager, mayWrite: mayWrite}.run(ctx)
}

// Delete spares an object with another UID.
func (c *ObjectClient) Delete(ctx context.Context, uid types.UID) error {
	return c.place.delete(ctx, uid)
}

// Release takes the Run's label and the owner annotation off the object with this UID.
func (c *ObjectClient) Release(ctx context.Context, uid types.UID) error {
	return c.place.release(ctx, uid)
}
