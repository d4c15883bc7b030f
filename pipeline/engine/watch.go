package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/platformd/platformd/pipeline/internal/panics"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

const (
	// watchSeconds is how long a watch can outlive the rights or the kubeconfig that opened it.
	watchSeconds = 600
	// maxNews bounds the changes that wait for one resource. Beyond it the oldest are dropped.
	maxNews = 16
)

type watchKey struct {
	secret string
	// cluster is the client that the Secret led to. Another version of the Secret may lead to another cluster.
	cluster   *Cluster
	resource  schema.GroupVersionResource
	namespace string
}

// watcher follows the labelled objects of one kind in one namespace. It caches nothing.
type watcher struct {
	stop context.CancelFunc
	open atomic.Bool
	// tried is closed once the first watch is open, or has failed.
	tried     chan struct{}
	markTried func()
	// feeds, by object name, is guarded by the Access.
	feeds map[string][]*feed
}

// feed carries the changes of one object to its resource.
type feed struct {
	watcher *watcher
	wake    func()
	close   func()

	mu   sync.Mutex
	news []watch.Event
}

// gap tells a feed that changes may have been missed.
var gap = watch.Event{Type: watch.Error}

func (f *feed) send(event watch.Event) {
	f.mu.Lock()
	f.news = append(f.news[max(0, len(f.news)+1-maxNews):], event)
	f.mu.Unlock()
	f.wake()
}

// next returns the oldest change, and asks for another step if there are more.
func (f *feed) next() (event watch.Event, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.news) == 0 {
		return event, false
	}
	event, f.news = f.news[0], slices.Clone(f.news[1:])
	if len(f.news) > 0 {
		f.wake()
	}
	return event, true
}

func (a *Access) subscribe(secret string, place Place, wake func()) *feed {
	key, name := watchKey{secret, place.cluster, place.kind.Resource, place.Target.Namespace}, place.Target.Name
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.watchers[key]
	if w == nil {
		ctx, stop := context.WithCancel(context.Background())
		w = &watcher{stop: stop, feeds: map[string][]*feed{}, tried: make(chan struct{})}
		w.markTried = sync.OnceFunc(func() { close(w.tried) })
		a.watchers[key] = w
		go a.keepWatching(ctx, key, w)
	}
	f := &feed{watcher: w, wake: wake}
	w.feeds[name] = append(w.feeds[name], f)
	f.close = func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if w.feeds[name] = slices.DeleteFunc(w.feeds[name], func(other *feed) bool { return other == f }); len(w.feeds[name]) == 0 {
			delete(w.feeds, name)
		}
		if len(w.feeds) == 0 {
			w.stop()
			delete(a.watchers, key)
		}
	}
	return f
}

// keepWatching treats no error as final. While there is no watch, the resources poll.
func (a *Access) keepWatching(ctx context.Context, key watchKey, w *watcher) {
	const firstPause, lastPause = 100 * time.Millisecond, 30 * time.Second
	version, pause, logged := "", firstPause, false
	// If its client was evicted, the watcher ends before its feeds do. Their resources must look for themselves.
	defer func() {
		w.open.Store(false)
		a.deliver(w, "", gap)
	}()
	for {
		began, from := time.Now(), version
		version = "" // After a panic, the next watch starts over.
		err := panics.Catch(a.log, "a watch", func() (err error) {
			version, err = a.watchOnce(ctx, key, w, from)
			return err
		})
		if version == "" {
			w.open.Store(false)
			w.markTried()
		}
		if pause = min(2*pause, lastPause); time.Since(began) > time.Second {
			pause = firstPause
		}
		failed := err != nil && ctx.Err() == nil && !apierrors.IsResourceExpired(err)
		if failed && !logged {
			a.log.Info("Polling until a watch works", "resource", key.resource.GroupResource().String(), "namespace", key.namespace, "error", err)
		}
		logged = failed
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// watchOnce returns the version from which to go on, or "" to start over.
func (a *Access) watchOnce(ctx context.Context, key watchKey, w *watcher, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchSeconds*time.Second+callTimeout)
	defer cancel()
	cluster, err := a.Connect(ctx, key.secret)
	if err != nil {
		return "", err
	}
	if cluster != key.cluster {
		w.stop()
		return "", errors.New("the kubeconfig has changed")
	}
	// Version 0 starts from whatever the server has cached. On an old etcd, asking for the newest times out. Bookmarks would
	// make it a streaming list, which an old etcd cannot serve either.
	stream, err := cluster.dynamic.Resource(key.resource).Namespace(key.namespace).Watch(ctx, metav1.ListOptions{
		LabelSelector: v1alpha1.RunLabel, ResourceVersion: cmp.Or(version, "0"), AllowWatchBookmarks: version != "", TimeoutSeconds: new(int64(watchSeconds)),
	})
	if err != nil {
		return "", err
	}
	defer stream.Stop()
	if version == "" {
		a.deliver(w, "", gap)
	}
	w.open.Store(true)
	w.markTried()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(*Object)
		if !ok || event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		// The first events of a new watch come in no order.
		if order, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), version); err != nil || order > 0 {
			version = object.GetResourceVersion()
		}
		if event.Type != watch.Bookmark {
			a.deliver(w, object.GetName(), event)
		}
	}
	return version, nil
}

// deliver sends an event to the feeds of one object, or of all if name is "".
func (a *Access) deliver(w *watcher, name string, event watch.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	feeds := w.feeds[name]
	if name == "" {
		feeds = slices.Concat(slices.Collect(maps.Values(w.feeds))...)
	}
	object, hasObject := event.Object.(*Object)
	for _, f := range feeds {
		if hasObject && len(feeds) > 1 { // Its receiver trims it.
			event.Object = object.DeepCopy()
		}
		f.send(event)
	}
}
