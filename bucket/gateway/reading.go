package gateway

import (
	"context"
	"errors"
	"math"
	"time"

	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

const (
	// Alone, a gateway sees every write, and reads again only to find a quota that was changed by hand.
	readingAgeAlone = time.Minute
	// With peers, a reading is too low by what they wrote since.
	readingAgeWithPeers = 5 * time.Second
	// peerPatience is how long a write then waits for a new one. Garage's answer may hang on a silent peer, while writes
	// could go on without it.
	peerPatience = time.Second
	// maxReadingAgeWithPeers is the oldest reading that a write may go on with after that.
	maxReadingAgeWithPeers = time.Minute

	readingTimeout = 30 * time.Second
)

// reading is a bucket's usage as Garage has counted it.
type reading struct {
	// at is when Garage was asked.
	at          time.Time
	used, limit amount
	// recounted is when the recount that gave this reading began, if one did. All that had ended by then is in it.
	recounted time.Time
}

// awaitUsableReading returns once the account has a reading that writes may be admitted on.
func (q *quotas) awaitUsableReading(ctx context.Context, a *account, w write) error {
	maxAge := readingAgeWithPeers
	if !w.hasPeers {
		maxAge = readingAgeAlone
		// An earlier gateway's last writes may still be on their way into the counters. With peers that needs a quorum, and
		// after the loss of one Garage rests for up to a minute, so writes must not depend on it.
		if err := q.counters.await(ctx, time.Time{}); err != nil {
			return err
		}
	}
	refresh := func() error { return q.refresh(a, w.bucket) }
	for arrived := time.Now(); ; {
		q.mu.Lock()
		age := arrived.Sub(a.reading.at)
		valid := a.reading.at.After(a.invalid)
		q.mu.Unlock()
		if valid && age <= maxAge {
			return nil
		}
		if valid && w.hasPeers && age <= maxReadingAgeWithPeers {
			patience, cancel := context.WithTimeout(ctx, peerPatience)
			err := share(patience, &a.readings, "refresh", refresh)
			cancel()
			if errors.Is(err, errBucketDeleted) {
				return err
			}
			return nil
		}
		if err := share(ctx, &a.readings, "refresh", refresh); err != nil {
			return err
		}
	}
}

// refresh takes a reading that may lack the latest writes.
func (q *quotas) refresh(a *account, id accesskey.BucketID) error {
	fresh, err := q.read(id)
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	a.acceptRefresh(fresh)
	return nil
}

// acceptRefresh learns of new quotas and of the peers' writes. It never lowers the usage, which only a recount may do.
func (a *account) acceptRefresh(fresh reading) {
	if fresh.at.Before(a.reading.at) {
		return
	}
	fresh.used = amount{max(fresh.used.bytes, a.reading.used.bytes), max(fresh.used.count, a.reading.used.count)}
	a.reading = fresh
}

// recount takes a reading that is known to include every write which has ended.
func (q *quotas) recount(a *account, id accesskey.BucketID) error {
	q.mu.Lock()
	began, included, changed := time.Now(), a.uncounted, a.changed
	q.mu.Unlock()
	if err := q.counters.await(context.Background(), changed); err != nil {
		return err
	}
	fresh, err := q.read(id)
	if err != nil {
		return err
	}
	fresh.recounted = began
	q.mu.Lock()
	defer q.mu.Unlock()
	a.acceptRecount(fresh, included)
	return nil
}

// acceptRecount puts a reading in place of the old one and of the writes that it includes.
func (a *account) acceptRecount(fresh reading, included amount) {
	// Completing an upload moves its bytes from one of Garage's counters to another, and a reading in between has them in neither.
	if a.completing > 0 || !a.completed.Before(fresh.recounted) {
		fresh.used.bytes = max(fresh.used.bytes, a.reading.used.bytes+included.bytes)
		fresh.recounted = time.Time{}
	}
	a.uncounted = a.uncounted.minus(included)
	a.reading = fresh
}

func (q *quotas) read(id accesskey.BucketID) (reading, error) {
	ctx, cancel := context.WithTimeout(context.Background(), readingTimeout)
	defer cancel()
	at := time.Now()
	bucket, err := q.source.Bucket(ctx, id)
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
	}, nil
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
