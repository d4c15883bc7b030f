package gateway

import (
	"context"
	"errors"
	"math"
	"time"

	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/garage"
)

const (
	// Alone, a gateway sees every write, so an old reading can only be too high, and is renewed in the background.
	readingAgeAlone = time.Minute
	// With peers it is also too low by what they wrote since, so writes wait for a new one.
	readingAgeWithPeers = 5 * time.Second
	// peerPatience is how long they wait. Garage's answer may hang on a silent peer, while writes could go on without it.
	peerPatience = 2 * time.Second
	// maxReadingAgeWithPeers is the oldest reading that writes may then go on with.
	maxReadingAgeWithPeers = time.Minute

	// recountPause separates the readings of a bucket, each of which costs Garage about 25 ms of CPU.
	recountPause   = 250 * time.Millisecond
	readingTimeout = 30 * time.Second
)

// reading is a bucket's usage as Garage has counted it.
type reading struct {
	// at is when the reading began.
	at          time.Time
	used, limit amount
	// exact is set if used is known to include all that this gateway had done by then.
	exact bool
}

// renewal is a reading under way. err may be read once done is closed.
type renewal struct {
	done chan struct{}
	err  error
}

// awaitUsableReading returns once the account has a reading that writes may be admitted on.
func (q *quotas) awaitUsableReading(ctx context.Context, a *account, w write) error {
	now := time.Now()
	q.mu.Lock()
	age := now.Sub(a.reading.at)
	valid := a.reading.at.After(a.invalid)
	if valid && !w.hasPeers && age > readingAgeAlone {
		q.renew(a, w)
	}
	q.mu.Unlock()

	switch {
	case valid && (!w.hasPeers || age <= readingAgeWithPeers):
		return nil
	case valid && age <= maxReadingAgeWithPeers:
		patience, cancel := context.WithTimeout(ctx, peerPatience)
		defer cancel()
		if _, err := q.awaitReading(patience, a, w, now.Add(-readingAgeWithPeers)); errors.Is(err, errBucketDeleted) {
			return err
		}
		return ctx.Err()
	default:
		_, err := q.awaitReading(ctx, a, w, now.Add(-readingAgeWithPeers))
		return err
	}
}

// awaitReading returns once the account's reading is from notBefore or later, and says when it is from.
func (q *quotas) awaitReading(ctx context.Context, a *account, w write, notBefore time.Time) (time.Time, error) {
	if err := sleep(ctx, time.Until(notBefore)); err != nil {
		return time.Time{}, err
	}
	for {
		q.mu.Lock()
		at := a.reading.at
		if !at.Before(notBefore) && at.After(a.invalid) {
			q.mu.Unlock()
			return at, nil
		}
		pending := q.renew(a, w)
		q.mu.Unlock()

		select {
		case <-pending.done:
			if pending.err != nil {
				return time.Time{}, pending.err
			}
		case <-ctx.Done():
			return time.Time{}, ctx.Err()
		}
	}
}

// renew starts a reading unless one is under way. It outlives the write that asked for it. The caller holds q.mu.
func (q *quotas) renew(a *account, w write) *renewal {
	if a.renewal != nil {
		return a.renewal
	}
	pending := &renewal{done: make(chan struct{})}
	a.renewal = pending
	at := time.Now()
	a.unseen.cut()
	go func() {
		fresh, err := q.read(w, at)
		q.mu.Lock()
		defer q.mu.Unlock()
		if err == nil {
			a.accept(fresh)
		}
		if errors.Is(err, errBucketDeleted) {
			a.invalid = time.Now()
		}
		a.renewal = nil
		pending.err = err
		close(pending.done)
	}()
	return pending
}

func (q *quotas) read(w write, at time.Time) (reading, error) {
	ctx, cancel := context.WithTimeout(context.Background(), readingTimeout)
	defer cancel()
	exact, err := q.awaitCounters(ctx, w.hasPeers)
	if err != nil {
		return reading{}, err
	}
	bucket, err := q.source.Bucket(ctx, w.bucket)
	if garage.IsNotFound(err) {
		return reading{}, errBucketDeleted
	}
	if err != nil {
		return reading{}, err
	}
	return reading{
		at:    at,
		used:  amount{bucket.Bytes + bucket.UnfinishedBytes, bucket.Objects},
		limit: amount{ptr.Deref(bucket.Quotas.MaxSize, math.MaxInt64), ptr.Deref(bucket.Quotas.MaxObjects, math.MaxInt64)},
		exact: exact,
	}, nil
}

// awaitCounters reports whether Garage's counters have caught up. With peers they need a quorum, and after the loss of
// one Garage rests for up to a minute before it tries again, so writes must not depend on them.
func (q *quotas) awaitCounters(ctx context.Context, hasPeers bool) (caughtUp bool, err error) {
	if !hasPeers {
		err := q.source.AwaitCounters(ctx)
		return err == nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, peerPatience/2)
	defer cancel()
	return q.source.AwaitCounters(ctx) == nil, nil
}

// accept puts a new reading in place of the old one, and of the writes that it is known to include.
func (a *account) accept(fresh reading) {
	before := a.reading.used.plus(a.unseen.total)
	if fresh.exact {
		a.unseen.forget(fresh.at)
	}
	// Completing an upload moves its bytes from one of Garage's counters to another, and a reading in between has them in neither.
	if a.completing > 0 || !a.completed.Before(fresh.at) {
		fresh.used.bytes = max(fresh.used.bytes, before.bytes-a.unseen.total.bytes)
		fresh.exact = false
	}
	a.reading = fresh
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
