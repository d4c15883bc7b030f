package gateway

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/quota"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/shared/accesskey"
)

const (
	// recountPause separates the recounts of a bucket, each of which costs Garage 25 ms of CPU or more.
	recountPause = 250 * time.Millisecond
	// maxRecounts bounds the recounts that one write waits for, in a bucket that is near its quota and keeps changing.
	maxRecounts = 8
	// admissionTimeout bounds all of a write's waiting.
	admissionTimeout = 30 * time.Second
)

var errBucketDeleted = s3error.AccessDenied("The bucket that this key was issued for has been deleted.")

// usageSource is the part of Garage's admin API that the quotas need.
type usageSource interface {
	AwaitCounters(context.Context) error
	Bucket(context.Context, accesskey.BucketID) (garage.Bucket, error)
}

// quotaGuard holds a quota.Account for each bucket, and fetches the readings that it needs.
type quotaGuard struct {
	source   usageSource
	counters *counterWatch

	mu       sync.Mutex
	accounts map[accesskey.BucketID]*account
}

func newQuotaGuard(source usageSource) *quotaGuard {
	return &quotaGuard{
		source:   source,
		counters: &counterWatch{awaitCounters: source.AwaitCounters},
		accounts: map[accesskey.BucketID]*account{},
	}
}

type account struct {
	// Account is guarded by quotaGuard.mu.
	quota.Account
	// readings lets the writes that wait for a refresh or a recount share it.
	readings singleflight.Group
}

// write is a request for room in a bucket.
type write struct {
	quota.Write
	bucket accesskey.BucketID
	// replaces, if set, returns the size of the object that would be overwritten.
	replaces func(context.Context) (quota.Amount, error)
	// hasPeers is set if other gateways write to the bucket too.
	hasPeers bool
}

// reserve sets room aside for a write. The caller must call finish once, with
// false only if Garage is known to have stored nothing.
func (q *quotaGuard) reserve(ctx context.Context, w write) (finish func(stored bool), err error) {
	a := q.accountOf(w.bucket)
	ctx, cancel := context.WithTimeout(ctx, admissionTimeout)
	defer cancel()
	if err := q.admit(ctx, a, w); err != nil {
		return nil, err
	}
	return func(stored bool) {
		q.mu.Lock()
		defer q.mu.Unlock()
		a.Finish(w.Write, stored, time.Now())
	}, nil
}

func (q *quotaGuard) admit(ctx context.Context, a *account, w write) error {
	arrivedAt := time.Now()
	if err := q.awaitUsableReading(ctx, a, w); err != nil {
		return err
	}
	q.mu.Lock()
	admitted := a.TryAdmit(w.Write)
	q.mu.Unlock()
	if admitted {
		return nil
	}

	// The write may fit after all: it may replace an object, and the account's estimate may be too high.
	for recounts := 0; ; recounts++ {
		readAt, admitted, err := q.reconsider(ctx, a, w, arrivedAt)
		if admitted || err != nil {
			return err
		}
		if recounts == maxRecounts {
			return s3error.SlowDown("The bucket is close to its quota and is changing too fast to tell whether this write fits. Try again.")
		}
		if err := sleep(ctx, time.Until(readAt.Add(recountPause))); err != nil {
			return err
		}
		if err := callShared(ctx, &a.readings, "recount", func() error { return q.recount(a, w.bucket) }); err != nil {
			return err
		}
	}
}

// reconsider looks up the object that a write would replace, and asks the account again. It also returns the time of
// the reading that the answer is based on.
func (q *quotaGuard) reconsider(ctx context.Context, a *account, w write, arrivedAt time.Time) (readAt time.Time, admitted bool, err error) {
	retry := quota.Retry{Write: w.Write, ArrivedAt: arrivedAt}
	q.mu.Lock()
	retry.ReadAt = a.ReadAt()
	q.mu.Unlock()
	if w.replaces != nil {
		if retry.Replaces, err = w.replaces(ctx); err != nil {
			return retry.ReadAt, false, err
		}
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	admitted, err = a.Reconsider(retry)
	return a.ReadAt(), admitted, err
}

// accountOf returns a bucket's account. It is kept while the bucket exists, since only it knows of the uncounted writes.
func (q *quotaGuard) accountOf(id accesskey.BucketID) *account {
	q.mu.Lock()
	defer q.mu.Unlock()
	a := q.accounts[id]
	if a == nil {
		a = &account{}
		q.accounts[id] = a
	}
	return a
}

// noteDeletion is called after objects or uploads were deleted.
func (q *quotaGuard) noteDeletion(id accesskey.BucketID) {
	a := q.accountOf(id)
	q.mu.Lock()
	defer q.mu.Unlock()
	a.NoteDeletion(time.Now())
}

// invalidate makes the next write see the bucket's new quotas.
func (q *quotaGuard) invalidate(id accesskey.BucketID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if a := q.accounts[id]; a != nil {
		a.Invalidate(time.Now())
	}
}

// forget drops the account of a bucket that has been deleted.
func (q *quotaGuard) forget(id accesskey.BucketID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.accounts, id)
}
