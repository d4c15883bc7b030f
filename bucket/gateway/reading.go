package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/quota"
	"github.com/platformd/platformd/shared/accesskey"
)

const (
	// staleRefreshTimeout is how long a write waits for the refresh of a stale reading. Garage's answer may hang on an
	// unreachable peer, while writes could go on without that peer.
	staleRefreshTimeout = time.Second

	readingTimeout = 30 * time.Second
)

// awaitUsableReading returns once the account has a reading that writes may be admitted on.
func (q *quotaGuard) awaitUsableReading(ctx context.Context, a *account, w write) error {
	if !w.hasPeers {
		// The last writes of the previous gateway process may not be in the counters yet, so wait for them once. With
		// peers, skip that: it needs a quorum, and after the loss of one Garage pauses the counting for up to a minute.
		if err := q.counters.await(ctx, time.Time{}); err != nil {
			return err
		}
	}
	refresh := func() error { return q.refresh(a, w.bucket) }
	arrivedAt := time.Now()
	for {
		q.mu.Lock()
		freshness := a.Freshness(w.hasPeers, arrivedAt)
		q.mu.Unlock()
		switch freshness {
		case quota.Fresh:
			return nil
		case quota.Stale:
			return tryRefresh(ctx, a, refresh)
		case quota.Unusable:
			if err := callShared(ctx, &a.readings, "refresh", refresh); err != nil {
				return err
			}
		}
	}
}

// tryRefresh waits briefly for a refresh. It fails only if the bucket turns out to be deleted.
func tryRefresh(ctx context.Context, a *account, refresh func() error) error {
	ctx, cancel := context.WithTimeout(ctx, staleRefreshTimeout)
	defer cancel()
	err := callShared(ctx, &a.readings, "refresh", refresh)
	if errors.Is(err, errBucketDeleted) {
		return err
	}
	return nil
}

// refresh takes a reading that may lack the latest writes.
func (q *quotaGuard) refresh(a *account, id accesskey.BucketID) error {
	fresh, err := q.read(id)
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	a.AcceptRefresh(fresh)
	return nil
}

// recount takes a reading that is known to include every write which has ended.
func (q *quotaGuard) recount(a *account, id accesskey.BucketID) error {
	q.mu.Lock()
	recount := a.BeginRecount(time.Now())
	q.mu.Unlock()
	if err := q.counters.await(context.Background(), recount.LastChange); err != nil {
		return err
	}
	fresh, err := q.read(id)
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	a.AcceptRecount(recount, fresh)
	return nil
}

// read does not use a request's context, since several requests may share the result.
func (q *quotaGuard) read(id accesskey.BucketID) (quota.Reading, error) {
	ctx, cancel := context.WithTimeout(context.Background(), readingTimeout)
	defer cancel()
	askedAt := time.Now()
	bucket, err := q.source.Bucket(ctx, id)
	if garage.IsNotFound(err) {
		return quota.Reading{}, errBucketDeleted
	}
	if err != nil {
		return quota.Reading{}, err
	}
	return quota.ReadingOf(bucket, askedAt), nil
}
