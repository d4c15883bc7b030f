package pipelinetest

import (
	"maps"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

type key struct {
	resource        schema.GroupResource
	namespace, name string
}

// isBookkeeping tells the engine's own objects from those of the function under test.
func (k key) isBookkeeping() bool {
	return k.resource.Group == v1alpha1.GroupVersion.Group || k.resource.Resource == "events" || strings.HasPrefix(k.name, v1alpha1.LeaseName(""))
}

type script struct {
	kind, name string
	delay      time.Duration
	status     map[string]any
}

type fault struct {
	verb       Verb
	kind, name string
	left       int
	err        error
}

// cluster holds objects with just the semantics that the engine relies on: UIDs, versions, generations, finalizers and
// watches. Stored objects are never changed in place.
type cluster struct {
	mu            sync.Mutex
	version       int
	objects       map[key]*engine.Object
	kinds         map[schema.GroupResource]string
	clusterScoped sets.Set[string]
	watches       map[*stream]key
	scripts       []script
	faults        []*fault

	// What the Harness reports.
	records map[types.UID]v1alpha1.RecordSpec
	events  []Event
	made    sets.Set[types.UID]
	deleted []string
}

func newCluster() *cluster {
	return &cluster{
		objects: map[key]*engine.Object{}, kinds: map[schema.GroupResource]string{}, watches: map[*stream]key{},
		records: map[types.UID]v1alpha1.RecordSpec{}, made: sets.New[types.UID](),
		clusterScoped: sets.New("Namespace", "Node", "PersistentVolume", "StorageClass", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition",
			"PriorityClass", "IngressClass", "RuntimeClass", "CSIDriver", "APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
			"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
	}
}

func (c *cluster) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// kind stands in for discovery. Every kind has a status, so a custom resource waits for the test to give it one.
func (c *cluster) kind(gvk schema.GroupVersionKind) (kind engine.Kind) {
	resource, _ := meta.UnsafeGuessKindToResource(gvk)
	c.locked(func() {
		c.kinds[resource.GroupResource()] = gvk.Kind
		kind = engine.Kind{Resource: resource, Namespaced: !c.clusterScoped.Has(gvk.Kind), HasStatus: true}
	})
	return kind
}

func nameOf(object *engine.Object) string { return object.GetKind() + " " + object.GetName() }

func (c *cluster) each(kind, name string, do func(key, *engine.Object)) {
	c.locked(func() {
		for at, object := range maps.Clone(c.objects) {
			if object.GetKind() == kind && at.name == name {
				do(at, object)
			}
		}
	})
}

func (c *cluster) script(s script) {
	c.locked(func() { c.scripts = append(c.scripts, s) })
	c.each(s.kind, s.name, func(at key, object *engine.Object) { c.play(s, at, object.GetUID()) })
}

func (c *cluster) play(s script, at key, uid types.UID) {
	write := func() {
		if object := c.objects[at].DeepCopy(); object != nil && object.GetUID() == uid {
			object.Object["status"] = runtime.DeepCopyJSON(s.status)
			c.store(at, object)
		}
	}
	if s.delay == 0 {
		write()
	} else {
		time.AfterFunc(s.delay, func() { c.locked(write) })
	}
}

func (c *cluster) insert(at key, object *engine.Object) *engine.Object {
	object.SetNamespace(at.namespace)
	object.SetUID(uuid.NewUUID())
	object.SetGeneration(1)
	object.SetCreationTimestamp(metav1.Now())
	c.store(at, object)
	for _, s := range c.scripts {
		if s.kind == object.GetKind() && s.name == at.name {
			c.play(s, at, object.GetUID())
		}
	}
	return object
}

func (c *cluster) store(at key, object *engine.Object) *engine.Object {
	change := watch.Added
	old := c.objects[at]
	if old != nil {
		if reflect.DeepEqual(old, object) {
			return old
		}
		change = watch.Modified
		if !reflect.DeepEqual(old.Object["spec"], object.Object["spec"]) {
			object.SetGeneration(old.GetGeneration() + 1)
		}
	}
	c.version++
	object.SetResourceVersion(strconv.Itoa(c.version + 1)) // Never 1, as on a real server.
	c.objects[at] = object
	if object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
		delete(c.objects, at)
		change = watch.Deleted
		if !at.isBookkeeping() {
			c.deleted = append(c.deleted, nameOf(object))
		}
	}
	for s, scope := range c.watches {
		if scope.resource == at.resource && scope.namespace == at.namespace {
			s.send(change, object)
		}
	}
	c.note(object)
	return object
}

func (c *cluster) remove(at key) {
	if object := c.objects[at].DeepCopy(); object.GetDeletionTimestamp() == nil {
		object.SetDeletionTimestamp(new(metav1.Now()))
		c.store(at, object)
	}
}

// note remembers Records and Events, which a test may ask about after they have gone.
func (c *cluster) note(object *engine.Object) {
	var record v1alpha1.Record
	var event corev1.Event
	switch convert := runtime.DefaultUnstructuredConverter.FromUnstructured; {
	case object.GroupVersionKind() == v1alpha1.GroupVersion.WithKind("Record") && convert(object.Object, &record) == nil:
		c.records[record.UID] = record.Spec
	case object.GetKind() == "Event" && convert(object.Object, &event) == nil:
		c.events = append(c.events, Event{c.records[event.InvolvedObject.UID].ID, event.Reason, event.Message, event.Type == corev1.EventTypeWarning})
	}
}

func (c *cluster) injected(verb Verb, at key) error {
	for _, f := range c.faults {
		if f.left > 0 && f.verb == verb && f.kind == c.kinds[at.resource] && (f.name == "" || f.name == at.name) {
			f.left--
			return f.err
		}
	}
	return nil
}
