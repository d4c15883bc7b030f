package kube

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// Scope narrows a cache. The zero value is every object in the cluster.
type Scope struct {
	Namespace string
	Labels    string // a label selector
	Fields    string // a field selector
}

func (s Scope) narrow(options *metav1.ListOptions) {
	options.LabelSelector, options.FieldSelector = s.Labels, s.Fields
}

// Cache is an informer with typed methods. Its objects are shared: copy one
// before changing it. They have no managedFields.
type Cache[T Object] struct {
	informer cache.SharedIndexInformer
	log      *slog.Logger
}

// StartCache watches resource until ctx ends, and returns once the cache is
// filled. If the first list fails, so does StartCache: a missing CRD or right
// is reported, not waited for.
func StartCache[T Object](ctx context.Context, config *rest.Config, resource schema.GroupVersionResource, scope Scope, log *slog.Logger) (*Cache[T], error) {
	source, err := newSource[T](config, resource, scope, log)
	if err != nil {
		return nil, err
	}
	informer := cache.NewSharedIndexInformer(listThenWatch{source}, newObject[T](), 0,
		cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	if err := informer.SetTransform(new(trimmer).trim); err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	err = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		if reflector.LastSyncResourceVersion() == "" {
			fail(err)
			return
		}
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	})
	if err != nil {
		fail(err)
		return nil, err
	}
	go informer.RunWithContext(ctx)

	select {
	case <-informer.HasSyncedChecker().Done():
		return &Cache[T]{informer, log.With("resource", resource.Resource)}, nil
	case <-ctx.Done():
		return nil, Explain(context.Cause(ctx), resource.GroupResource())
	}
}

func newSource[T Object](config *rest.Config, resource schema.GroupVersionResource, scope Scope, log *slog.Logger) (*cache.ListWatch, error) {
	if !scheme.Scheme.IsVersionRegistered(resource.GroupVersion()) {
		client, err := NewClient[T](config, resource)
		if err != nil {
			return nil, err
		}
		return client.listWatch(scope, log), nil
	}
	client, err := restClient(config, resource.GroupVersion(), runtime.ContentTypeProtobuf, scheme.Codecs.WithoutConversion())
	if err != nil {
		return nil, err
	}
	return cache.NewFilteredListWatchFromClient(client, resource.Resource, scope.Namespace, scope.narrow), nil
}

// listThenWatch turns streaming lists off. They retry a refused connection for
// ever without telling the error handler.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// Get returns the named object, if the cache has it.
func (c *Cache[T]) Get(namespace, name string) (T, bool) {
	item, _, _ := c.informer.GetStore().GetByKey(cache.NewObjectName(namespace, name).String())
	object, ok := item.(T)
	return object, ok
}

// List returns every object, in no order.
func (c *Cache[T]) List() []T { return typed[T](c.informer.GetStore().List()) }

// InNamespace returns the objects of one namespace, in no order.
func (c *Cache[T]) InNamespace(namespace string) []T {
	return c.ByIndex(cache.NamespaceIndex, namespace)
}

// AddIndex files every object, present and future, under the values that it gives.
func (c *Cache[T]) AddIndex(name string, values func(T) []string) error {
	return c.informer.AddIndexers(cache.Indexers{name: func(item any) ([]string, error) {
		defer c.logPanic()
		return values(item.(T)), nil
	}})
}

// ByIndex returns the objects filed under value. It panics if there is no such index.
func (c *Cache[T]) ByIndex(name, value string) []T {
	items, err := c.informer.GetIndexer().ByIndex(name, value)
	if err != nil {
		panic(fmt.Sprintf("cache of %T: %v", newObject[T](), err))
	}
	return typed[T](items)
}

// OnChange calls changed for each present object and then for each change, one
// call at a time, until stop is called. For a new object before is nil; for a
// deleted one after is nil.
func (c *Cache[T]) OnChange(changed func(before, after T)) (stop func()) {
	var none T
	notify := func(before, after T) {
		defer c.logPanic()
		changed(before, after)
	}
	registration, err := c.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { notify(none, item.(T)) },
		UpdateFunc: func(before, after any) { notify(before.(T), after.(T)) },
		DeleteFunc: func(item any) {
			if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
				item = tombstone.Obj
			}
			if object, ok := item.(T); ok {
				notify(object, none)
			}
		},
	})
	if err != nil {
		return func() {} // The informer has stopped, so nothing will change.
	}
	return func() { _ = c.informer.RemoveEventHandler(registration) }
}

// logPanic is deferred around callers' code that runs on the informer's goroutines, where a panic would end the process.
func (c *Cache[T]) logPanic() {
	if cause := recover(); cause != nil {
		c.log.Error("An event handler or an index panicked", "panic", cause, "stack", string(debug.Stack()))
	}
}

func typed[T Object](items []any) []T {
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects
}
