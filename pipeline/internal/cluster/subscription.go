package cluster

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/watch"
)

// maxQueued bounds the events that wait for one resource. Beyond it the oldest are dropped.
const maxQueued = 16

// missedEvents tells a subscriber that changes may have been missed. It has no object.
var missedEvents = watch.Event{Type: watch.Error}

// subscription queues the watch events of one object for its resource.
type subscription struct {
	key     watchKey
	name    string
	watcher *watcher
	wake    func()

	mu    sync.Mutex
	queue []watch.Event
}

func (s *subscription) send(event watch.Event) {
	s.mu.Lock()
	if len(s.queue) == maxQueued {
		s.queue = s.queue[1:]
	}
	s.queue = append(s.queue, event)
	s.mu.Unlock()
	s.wake()
}

// next returns the oldest event, and asks for another reconcile if there are more.
func (s *subscription) next() (event watch.Event, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return event, false
	}
	event = s.queue[0]
	s.queue = slices.Clone(s.queue[1:]) // A copy, so that the queue does not keep the object in memory.
	if len(s.queue) > 0 {
		s.wake()
	}
	return event, true
}

// subscribe starts the watch of the object's kind and namespace, unless another subscription has.
func (a *Access) subscribe(secret string, place Place, wake func()) *subscription {
	key := watchKey{secret: secret, cluster: place.cluster, resource: place.kind.Resource, namespace: place.Target.Namespace}
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.watchers[key]
	if w == nil {
		ctx, stop := context.WithCancel(context.Background())
		w = &watcher{stop: stop, subscriptions: map[string][]*subscription{}, tried: make(chan struct{})}
		w.markTried = sync.OnceFunc(func() { close(w.tried) })
		a.watchers[key] = w
		go a.keepWatching(ctx, key, w)
	}
	s := &subscription{key: key, name: place.Target.Name, watcher: w, wake: wake}
	w.subscriptions[s.name] = append(w.subscriptions[s.name], s)
	return s
}

// unsubscribe stops the watch with its last subscription.
func (a *Access) unsubscribe(s *subscription) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w := s.watcher
	w.subscriptions[s.name] = slices.DeleteFunc(w.subscriptions[s.name], func(other *subscription) bool { return other == s })
	if len(w.subscriptions[s.name]) == 0 {
		delete(w.subscriptions, s.name)
	}
	if len(w.subscriptions) == 0 {
		w.stop()
		delete(a.watchers, s.key)
	}
}
