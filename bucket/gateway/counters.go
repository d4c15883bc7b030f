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
	minCounterPause = 10 * time.Millisecond
	maxCounterPause = 10 * time.Second

	counterTimeout = 2 * time.Minute
)

// counterWatch knows up to when Garage's counters include this gateway's writes. All buckets share it.
type counterWatch struct {
	awaitCounters func(context.Context) error
	asking        singleflight.Group

	mu sync.Mutex
	// countedUpTo is the time before which every finished write is in the counters.
	countedUpTo time.Time
	pauseUntil  time.Time
}

// await returns once the counters include all that had ended by a time. The zero time stands for the gateway's start.
func (w *counterWatch) await(ctx context.Context, ended time.Time) error {
	for {
		w.mu.Lock()
		countedUpTo := w.countedUpTo
		w.mu.Unlock()
		if countedUpTo.After(ended) {
			return nil
		}
		if err := callShared(ctx, &w.asking, "", w.ask); err != nil {
			return err
		}
	}
}

func (w *counterWatch) ask() error {
	w.mu.Lock()
	pauseUntil := w.pauseUntil
	w.mu.Unlock()
	time.Sleep(time.Until(pauseUntil))

	ctx, cancel := context.WithTimeout(context.Background(), counterTimeout)
	defer cancel()
	began := time.Now()
	err := w.awaitCounters(ctx)

	w.mu.Lock()
	defer w.mu.Unlock()
	pause := min(max(time.Since(began), minCounterPause), maxCounterPause)
	w.pauseUntil = time.Now().Add(pause)
	if err == nil {
		w.countedUpTo = began
	}
	return err
}
