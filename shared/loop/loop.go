// Package loop is the one workqueue runner behind every controller.
package loop

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/platformd/platformd/shared/kube"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 30 * time.Second
	// drainTime is how long a reconcile may go on once the loop is told to stop.
	// It delays the next leader, and being cut short is safe.
	drainTime = 500 * time.Millisecond
)

// Key names the object to reconcile.
type Key = cache.ObjectName

// Reconcile brings one object towards its spec. The error chooses the retry:
// see Wait and Stall. Any other error is retried with a growing delay.
type Reconcile func(ctx context.Context, key Key) error

// Loop reconciles keys, never the same one twice at once.
type Loop struct {
	name      string
	workers   int
	reconcile Reconcile
	log       *slog.Logger
	metrics   *Metrics
	sources   []func() (stop func())
	queue     atomic.Pointer[queue]
}

type queue struct {
	workqueue.TypedRateLimitingInterface[Key]
}

// New returns a loop that has not started.
func New(name string, workers int, reconcile Reconcile, log *slog.Logger, metrics *Metrics) *Loop {
	return &Loop{name: name, workers: workers, reconcile: reconcile, log: log.With("loop", name), metrics: metrics}
}

// Self is the keysOf for a loop's own kind.
func Self[T kube.Object](object T) []Key { return []Key{cache.MetaObjectToName(object)} }

// On queues the keys of every object in c when the loop starts, and then those
// of each object that changes, as it was and as it is. Call it before Run.
func On[T kube.Object](l *Loop, c *kube.Cache[T], keysOf func(T) []Key) {
	OnChange(l, c, func(before, after T) []Key {
		var keys []Key
		var none T
		for _, object := range []T{before, after} {
			if kube.Object(object) != kube.Object(none) {
				keys = append(keys, keysOf(object)...)
			}
		}
		return keys
	})
}

// OnChange is On for a caller that ignores some changes. For a new object
// before is nil; for a deleted one after is nil.
func OnChange[T kube.Object](l *Loop, c *kube.Cache[T], keysOf func(before, after T) []Key) {
	l.sources = append(l.sources, func() func() {
		return c.OnChange(func(before, after T) { l.Add(keysOf(before, after)...) })
	})
}

// OnStart queues keys when the loop starts, for work that no object triggers.
func (l *Loop) OnStart(keys ...Key) {
	l.sources = append(l.sources, func() func() {
		l.Add(keys...)
		return func() {}
	})
}

// Add queues keys. A loop that is not running drops them, so a follower
// collects nothing.
func (l *Loop) Add(keys ...Key) {
	for _, key := range keys {
		l.AddAfter(key, 0)
	}
}

// AddAfter queues key after delay. Of several waiting times the earliest holds.
func (l *Loop) AddAfter(key Key, delay time.Duration) {
	if q := l.queue.Load(); q != nil {
		q.AddAfter(key, delay)
	}
}

// Run reconciles until ctx ends, and returns when the workers have.
func (l *Loop) Run(ctx context.Context) error {
	q := &queue{workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[Key](firstRetry, lastRetry),
		workqueue.TypedRateLimitingQueueConfig[Key]{Name: l.name, MetricsProvider: queueMetrics{l.metrics}},
	)}
	l.queue.Store(q)
	defer l.queue.Store(nil)
	l.metrics.errors.WithLabelValues(l.name) // An alert on the rate needs the zero.
	for _, start := range l.sources {
		defer start()()
	}

	work, cutShort := context.WithCancel(context.WithoutCancel(ctx))
	defer cutShort()
	var workers sync.WaitGroup
	for range l.workers {
		workers.Go(func() {
			for {
				key, closed := q.Get()
				if closed || ctx.Err() != nil {
					return
				}
				err := CatchPanic(func() error { return l.reconcile(work, key) })
				if ctx.Err() == nil {
					l.schedule(q, key, err)
				}
				q.Done(key)
			}
		})
	}

	<-ctx.Done()
	q.ShutDown()
	defer time.AfterFunc(drainTime, cutShort).Stop()
	workers.Wait()
	return nil
}
