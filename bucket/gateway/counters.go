package gateway

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// Asking whether Garage's counters have caught up makes it count the rows of every table, which takes seconds on a
	// large store. So after each time it is left alone for as long as that took, within these bounds.
	minCounterRest, maxCounterRest = 10 * time.Millisecond, 10 * time.Second
	counterTimeout                 = 2 * time.Minute
)

// counterWatch knows up to when Garage's counters include this gateway's writes. All buckets share it.
type counterWatch struct {
	awaitCounters func(context.Context) error
	asking        singleflight.Group

	mu        sync.Mutex
	counted   time.Time
	restUntil time.Time
}

// await returns once the counters include all that had ended by a time. The zero time stands for the gateway's start.
func (w *counterWatch) await(ctx context.Context, ended time.Time) error {
	for {
		w.mu.Lock()
		counted := w.counted
		w.mu.Unlock()
		if counted.After(ended) {
			return nil
		}
		if err := share(ctx, &w.asking, "", w.ask); err != nil {
			return err
		}
	}
}

func (w *counterWatch) ask() error {
	w.mu.Lock()
	restUntil := w.restUntil
	w.mu.Unlock()
	time.Sleep(time.Until(restUntil))

	ctx, cancel := context.WithTimeout(context.Background(), counterTimeout)
	defer cancel()
	began := time.Now()
	err := w.awaitCounters(ctx)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.restUntil = time.Now().Add(min(max(time.Since(began), minCounterRest), maxCounterRest))
	if err == nil {
		w.counted = began
	}
	return err
}

// share makes a call, or joins the one that is under way for this key. The call goes on if ctx ends.
func share(ctx context.Context, calls *singleflight.Group, key string, call func() error) error {
	select {
	case result := <-calls.DoChan(key, func() (any, error) { return nil, call() }):
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}
