package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// How long the store may be silent. A frozen gateway keeps its connections open, so only time shows that it is gone.
const (
	readSilence = 20 * time.Second
	// writeSilence leaves room for the gateway to wait 30 s for a lock and 30 s for the quota.
	writeSilence = 75 * time.Second
	// longWorkSilence is for work that grows with the objects, during which the store sends nothing.
	longWorkSilence = time.Hour
)

var errSilent = errors.New("it was silent")

// replySilence is how long the store may take over the reply to a request that it has in full.
func replySilence(r request) time.Duration {
	switch {
	case isRead(r):
		return readSilence
	case r.method == http.MethodPost || isCopy(r) || r.target.Query.Has("tagging"): // Tags are changed by a copy.
		return longWorkSilence
	default:
		return writeSilence
	}
}

// watchdog cancels an attempt that waits too long for the store.
type watchdog struct {
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

// start begins a wait, in place of any earlier one.
func (w *watchdog) start(limit time.Duration) {
	w.pause()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.timer = time.AfterFunc(limit, func() { w.cancel(fmt.Errorf("%w for %s", errSilent, limit)) })
	}
}

func (w *watchdog) pause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
}

// stop is final, since net/http may go on reading a request's body after the reply has come.
func (w *watchdog) stop() {
	w.mu.Lock()
	w.stopped = true
	w.mu.Unlock()
	w.pause()
}

// watchedUpload times the store between reads. The time in a read is the program's.
type watchedUpload struct {
	io.ReadCloser
	watchdog *watchdog
}

func (u watchedUpload) Read(p []byte) (int, error) {
	u.watchdog.pause()
	defer u.watchdog.start(writeSilence)
	return u.ReadCloser.Read(p)
}

// watchedReply times the store in each read. The time between reads is the program's.
type watchedReply struct {
	io.ReadCloser
	watchdog *watchdog
	limit    time.Duration
}

func (r watchedReply) Read(p []byte) (int, error) {
	r.watchdog.start(r.limit)
	defer r.watchdog.pause()
	return r.ReadCloser.Read(p)
}

func (r watchedReply) Close() error {
	defer r.watchdog.cancel(nil)
	return r.ReadCloser.Close()
}
