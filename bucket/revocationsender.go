package bucket

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/ledger"
)

const (
	// sendInterval is how often a gateway is asked, with nothing to send, whether it has started anew.
	sendInterval = 2 * time.Second
	// sendRetry is the pause after a failure. A gateway that has just started holds its requests back for that long.
	sendRetry = 200 * time.Millisecond
	// sendPause gathers the revocations of a burst, since the gateway writes a file for each message.
	sendPause   = 20 * time.Millisecond
	sendTimeout = 3 * time.Second
	// quietFailure is how long a gateway may be out of reach, as for a restart, before that is logged.
	quietFailure = 10 * time.Second
)

// revocationSender keeps one gateway's list of revoked keys complete.
type revocationSender struct {
	pod string
	// client is nil if the pod does not run.
	client *garage.Client
	keyIDs func() []string
	log    *slog.Logger
	stop   context.CancelFunc
	wake   chan struct{}

	// gatewayRun is the start of the gateway that last answered.
	gatewayRun string

	mu sync.Mutex
	// confirmed has the keys that this run of the gateway has stored. Only the sender's goroutine replaces it.
	confirmed map[string]bool
	lastErr   error
}

func (s *revocationSender) run(ctx context.Context) {
	lastSuccess, warned := time.Now(), false
	for {
		err := s.send(ctx)
		s.mu.Lock()
		s.lastErr = err
		s.mu.Unlock()

		pause, idle := sendPause, sendInterval
		switch {
		case err == nil:
			lastSuccess = time.Now()
			warned = false
		case errors.Is(err, garage.ErrNoRevocation):
			pause = sendInterval
		default:
			pause = sendRetry
			idle = 0
		}
		if err != nil && !warned && time.Since(lastSuccess) > quietFailure && len(s.keyIDs()) > 0 {
			s.log.Warn("A gateway may still accept revoked keys", "pod", s.pod, "error", err)
			warned = true
		}
		if !sleep(ctx, pause, nil) || !sleep(ctx, idle, s.wake) {
			return
		}
	}
}

// send gives the gateway the keys that it lacks. To one that has started anew it then sends all of them, and names its
// run, which lets it serve.
func (s *revocationSender) send(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	for {
		all := s.keyIDs()
		lacking := slices.DeleteFunc(slices.Clone(all), func(id string) bool { return s.confirmed[id] })
		run, err := s.client.Revoke(ctx, garage.Revocations{Run: s.gatewayRun, Keys: lacking})
		if err != nil {
			return err
		}
		if run == s.gatewayRun {
			s.setConfirmed(all)
			return nil
		}
		s.gatewayRun = run
		s.setConfirmed(nil)
	}
}

func (s *revocationSender) setConfirmed(ids []string) {
	confirmed := make(map[string]bool, len(ids))
	for _, id := range ids {
		confirmed[id] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.confirmed = confirmed
}

// progress says whether the gateway refuses all of these keys.
func (s *revocationSender) progress(keys []ledger.Entry) ledger.GatewayReceipt {
	s.mu.Lock()
	defer s.mu.Unlock()
	receipt := ledger.GatewayReceipt{Pod: s.pod, State: ledger.GatewayUnconfirmed}
	switch {
	case s.client == nil:
		receipt.State = ledger.GatewayNotRunning
	case errors.Is(s.lastErr, garage.ErrNoRevocation):
		receipt.State = ledger.GatewayTooOld
	case !slices.ContainsFunc(keys, func(e ledger.Entry) bool { return !s.confirmed[e.KeyID] }):
		receipt.State = ledger.GatewayConfirmed
	case s.lastErr != nil:
		receipt.Error = s.lastErr.Error()
	}
	return receipt
}

// sleep ends early on a signal of wake, which may be nil. It returns false if ctx has ended.
func sleep(ctx context.Context, duration time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}
