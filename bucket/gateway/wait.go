package gateway

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"
)

// callShared makes a call, or joins the one that is under way for this key. The call goes on if ctx ends.
func callShared(ctx context.Context, calls *singleflight.Group, key string, call func() error) error {
	select {
	case result := <-calls.DoChan(key, func() (any, error) { return nil, call() }):
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// signal wakes one goroutine. Raising it again before that has woken does nothing.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
