package replica

import (
	"context"
	"time"
)

// signal wakes one goroutine. Raising it again before that has woken does nothing.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// pause returns false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// restAfter is how long to leave Garage alone after work that began then, so that such work takes a small share of its time.
func restAfter(began time.Time, atLeast time.Duration) time.Duration {
	return max(atLeast, 10*time.Since(began))
}
