package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/platformd/platformd/pipeline/internal/panics"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// watchSeconds is how long a watch can outlive the rights or the kubeconfig that opened it.
const watchSeconds = 600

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
	// subscriptions, by object name, is guarded by the Access.
	subscriptions map[string][]*subscription
}

// rewatchBackoff gives the pauses between watches that end at once.
func rewatchBackoff() wait.Backoff {
	return wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Cap: 30 * time.Second, Steps: math.MaxInt}
}

// keepWatching treats no error as final. While there is no watch, the resources poll.
//
// client-go's RetryWatcher does not fit. It needs a list to start from, stops for good on an expired version or a refusal,
// and does not say when it has no watch, which is when a resource must read its object for itself.
func (a *Access) keepWatching(ctx context.Context, key watchKey, w *watcher) {
	// If its client was evicted, the watcher ends before its subscriptions do. Their resources must read for themselves.
	defer func() {
		w.open.Store(false)
		a.deliver(w, "", missedEvents)
	}()
	pauses := rewatchBackoff()
	pauses.Step() // Skip the shortest pause, which only follows a watch that ran for over a second.
	version := ""
	wasFailing := false
	for {
		began := time.Now()
		from := version
		version = "" // After a panic, the next watch starts over.
		err := panics.Catch(a.log, "a watch", func() (err error) {
			version, err = a.watchOnce(ctx, key, w, from)
			return err
		})
		if version == "" {
			w.open.Store(false)
			w.markTried()
		}
		if time.Since(began) > time.Second {
			pauses = rewatchBackoff()
		}
		isFailing := err != nil && ctx.Err() == nil && !apierrors.IsResourceExpired(err)
		if isFailing && !wasFailing {
			a.log.Info("Polling until a watch works", "resource", key.resource.GroupResource().String(), "namespace", key.namespace, "error", err)
		}
		wasFailing = isFailing
		select {
		case <-ctx.Done():
			return
		case <-time.After(pauses.Step()):
		}
	}
}

// watchOnce returns the version from which to go on, or "" to start over.
func (a *Access) watchOnce(ctx context.Context, key watchKey, w *watcher, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchSeconds*time.Second+CallTimeout)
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
		a.deliver(w, "", missedEvents)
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

// deliver sends an event to the subscriptions of one object, or of all if name is "".
func (a *Access) deliver(w *watcher, name string, event watch.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	subscriptions := w.subscriptions[name]
	if name == "" {
		subscriptions = slices.Concat(slices.Collect(maps.Values(w.subscriptions))...)
	}
	object, hasObject := event.Object.(*Object)
	for _, s := range subscriptions {
		if hasObject && len(subscriptions) > 1 { // Each receiver drops the managedFields of its copy.
			event.Object = object.DeepCopy()
		}
		s.send(event)
	}
}
