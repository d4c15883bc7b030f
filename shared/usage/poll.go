package usage

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/platformd/platformd/shared/loop"
)

const (
	// A node that holds no watched claim is read once in idleRounds intervals.
	idleRounds = 5
	// seekRounds is long enough, at the default interval, for a pod to start and its kubelet to measure it.
	seekRounds = 8

	readOK Fault = "OK"
)

// readFunc's errors are of type *Error.
type readFunc func(context.Context) (Report, error)

// source is a node, or Prometheus.
type source struct {
	name    string
	stop    context.CancelFunc
	wake    chan struct{}
	initial bool

	// Guarded by the Monitor's lock.
	read    readFunc
	failure *Error

	// Used by the source's own goroutine alone.
	claims []Key
	skew   time.Duration
}

func (m *Monitor) poll(ctx context.Context, s *source) {
	defer m.store(s, nil)
	m.readOnce(ctx, s)
	if s.initial {
		m.mu.Lock()
		m.unread--
		m.mu.Unlock()
	}

	// A random phase spreads the nodes, and the work that they cause, over the interval.
	timer := time.NewTimer(rand.N(m.options.Interval))
	defer timer.Stop()
	for skipped := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-timer.C:
			timer.Reset(m.options.Interval)
			skipped++
			if skipped < idleRounds && m.idle(s) {
				continue
			}
		}
		skipped = 0
		m.readOnce(ctx, s)
	}
}

func (m *Monitor) idle(s *source) bool {
	m.mu.RLock()
	busy := s.failure != nil || time.Now().Before(m.seekUntil)
	m.mu.RUnlock()
	if !busy {
		m.callConsumer(func() { busy = slices.ContainsFunc(s.claims, m.consumer.Watches) })
	}
	return !busy
}

// callConsumer keeps a panic in the consumer from ending the process.
func (m *Monitor) callConsumer(call func()) {
	err := loop.CatchPanic(func() error {
		call()
		return nil
	})
	if err != nil {
		m.log.Error("A consumer of volume usage failed", "error", err)
	}
}

// readOnce leaves the samples of a source that fails in place, to expire by their age.
func (m *Monitor) readOnce(ctx context.Context, s *source) {
	m.mu.RLock()
	read := s.read
	m.mu.RUnlock()
	var report Report
	err := loop.CatchPanic(func() (err error) {
		report, err = read(ctx)
		return err
	})
	if ctx.Err() != nil {
		return
	}

	failure := asError(err)
	m.mu.Lock()
	previous := s.failure
	s.failure = failure
	m.mu.Unlock()
	if failure != nil {
		m.reads.WithLabelValues(string(failure.Fault)).Inc()
		if previous == nil || previous.Fault != failure.Fault {
			m.log.Warn("Cannot read volume usage", "source", s.name, "error", failure)
		}
		return
	}
	m.reads.WithLabelValues(string(readOK)).Inc()
	if previous != nil {
		m.log.Info("Reading volume usage again", "source", s.name)
	}

	s.skew = nextSkew(s.skew, report)
	// A sample from the future would stay the newest, and fresh, for as long as it is ahead.
	horizon := time.Now().Add(2 * skewTolerance)
	for key, sample := range report.Samples {
		sample.Time = sample.Time.Add(-s.skew).UTC()
		report.Samples[key] = sample
		if sample.Time.After(horizon) {
			delete(report.Samples, key)
		}
	}
	m.store(s, report.Samples)
}

// store replaces all that a source has reported, and tells the consumer what has changed.
func (m *Monitor) store(s *source, samples map[Key]Sample) {
	var changed []Key
	m.mu.Lock()
	for _, key := range s.claims {
		if _, still := samples[key]; !still {
			if m.claims[key].drop(s); len(m.claims[key].reports) == 0 {
				delete(m.claims, key)
			}
			changed = append(changed, key)
		}
	}
	s.claims = s.claims[:0]
	for key, sample := range samples {
		s.claims = append(s.claims, key)
		known := m.claims[key]
		if known == nil {
			known = &claimUsage{}
			m.claims[key] = known
		}
		if known.put(s, sample, m.options.MaxAge) {
			changed = append(changed, key)
		}
	}
	m.mu.Unlock()

	for _, key := range changed {
		m.callConsumer(func() { m.consumer.Sampled(key) })
	}
}
