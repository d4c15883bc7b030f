package gateway

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

const (
	// refusalAge is the oldest reading that a write may be refused on. It lets a flood of refusals share one.
	refusalAge = time.Second
	// recountPause separates the recounts of a bucket, each of which costs Garage 25 ms of CPU or more.
	recountPause = 250 * time.Millisecond
	// maxRecounts bounds how often a write near the quota waits for a bucket to hold still.
	maxRecounts = 8
	// admissionTimeout bounds all of a write's waiting.
	admissionTimeout = 30 * time.Second
)

var errBucketDeleted = accessDenied("The bucket that this key was issued for has been deleted.")

// usageSource is Garage.
type usageSource interface {
	AwaitCounters(context.Context) error
	Bucket(context.Context, accesskey.BucketID) (garage.Bucket, error)
}

// quotas enforces what Garage does not: it checks a PUT only against finished
// objects, and a copy or a part not at all.
//
// A write is admitted if it fits on top of Garage's last reading, the writes
// in flight, and all that have ended since the last recount. This sum is never
// too low. Only when it says no does the gateway pay for a recount.
type quotas struct {
	source   usageSource
	counters *counterWatch

	mu       sync.Mutex
	accounts map[accesskey.BucketID]*account
}

func newQuotas(source usageSource) *quotas {
	return &quotas{
		source:   source,
		counters: &counterWatch{awaitCounters: source.AwaitCounters},
		accounts: map[accesskey.BucketID]*account{},
	}
}

// account is one bucket's figures. All but readings are guarded by quotas.mu.
type account struct {
	// readings lets the writes that wait for a refresh or a recount share it.
	readings singleflight.Group

	reading  reading
	inFlight amount
	// uncounted sums the finished writes that no recount has included.
	uncounted amount
	// changed is when a write or a deletion last ended.
	changed time.Time
	// completing counts the multipart uploads that are being completed, and completed is when one last was.
	completing int
	completed  time.Time
	// invalid is when the quotas were last set.
	invalid time.Time
}

// write is what an operation asks of a bucket's quota.
type write struct {
	bucket accesskey.BucketID
	adds   amount
	// replaces, if set, returns the size of the object that would be overwritten.
	replaces func(context.Context) (amount, error)
	// completes is set for the end of a multipart upload, whose bytes were admitted as parts.
	completes bool
	// hasPeers is set if other gateways write to the bucket too.
	hasPeers bool
}

// checkQuota decides whether a bucket has room. A write that makes a figure no
// larger passes even if that figure is over its limit.
func checkQuota(used, adds, limit amount) error {
	switch {
	case adds.count > 0 && adds.count > limit.count-used.count:
		return accessDenied("Object quota is reached: the bucket may hold %d objects. Delete some, or raise the SystemBucket's spec.size.", limit.count)
	case adds.bytes > 0 && adds.bytes > limit.bytes-used.bytes:
		return accessDenied("Bucket size quota is reached: the bucket may hold %d bytes, has %d with its unfinished uploads, and this would add %d. "+
			"Delete objects, or raise the SystemBucket's spec.size.", limit.bytes, used.bytes, adds.bytes)
	}
	return nil
}

// reserve sets room aside for a write. The caller must call settle once, with
// false only if Garage is known to have stored nothing.
func (q *quotas) reserve(ctx context.Context, w write) (settle func(stored bool), err error) {
	a := q.open(w.bucket)
	ctx, cancel := context.WithTimeout(ctx, admissionTimeout)
	defer cancel()
	if err := q.admit(ctx, a, w); err != nil {
		return nil, err
	}
	return func(stored bool) {
		q.mu.Lock()
		defer q.mu.Unlock()
		a.finish(w, stored, time.Now())
	}, nil
}

func (q *quotas) admit(ctx context.Context, a *account, w write) error {
	arrived := time.Now()
	if err := q.awaitUsableReading(ctx, a, w); err != nil {
		return err
	}
	q.mu.Lock()
	admitted := a.take(w, amount{})
	q.mu.Unlock()
	if admitted {
		return nil
	}

	// The write may fit after all: it may replace an object, and the sum counts some writes twice and misses deletions.
	for recounts := 0; ; recounts++ {
		readAt, admitted, err := q.lookCloser(ctx, a, w, arrived)
		if admitted || err != nil {
			return err
		}
		if recounts == maxRecounts {
			return slowDown("The bucket is close to its quota and is changing too fast to tell whether this write fits. Try again.")
		}
		if err := sleep(ctx, time.Until(readAt.Add(recountPause))); err != nil {
			return err
		}
		if err := share(ctx, &a.readings, "recount", func() error { return q.recount(a, w.bucket) }); err != nil {
			return err
		}
	}
}

// lookCloser admits a write by its net effect, or refuses it, or does neither if only a recount can tell. It returns when
// the reading that it went by is from.
func (q *quotas) lookCloser(ctx context.Context, a *account, w write, arrived time.Time) (readAt time.Time, admitted bool, err error) {
	q.mu.Lock()
	readAt = a.reading.at
	q.mu.Unlock()
	var replaced amount
	if w.replaces != nil {
		if replaced, err = w.replaces(ctx); err != nil {
			return readAt, false, err
		}
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	// The replaced object is sure to be counted only in a reading from before it was seen.
	if !a.reading.at.Equal(readAt) {
		return a.reading.at, a.take(w, amount{}), nil
	}
	if a.take(w, replaced) {
		return readAt, true, nil
	}
	return readAt, false, a.certainRefusal(w.adds.minus(replaced), arrived)
}

// take admits a write by its net effect, but holds its whole size against
// others: the object that it replaces may be deleted before it ends.
func (a *account) take(w write, replaced amount) bool {
	used := a.reading.used.plus(a.uncounted).plus(a.inFlight)
	if checkQuota(used, w.adds.minus(replaced), a.reading.limit) != nil {
		return false
	}
	a.inFlight = a.inFlight.plus(w.adds)
	if w.completes {
		a.completing++
	}
	return true
}

// certainRefusal returns why a write does not fit, or nil if another reading might find room for it.
func (a *account) certainRefusal(adds amount, arrived time.Time) error {
	recounted := a.reading.recounted
	// A client that deletes and then writes must find the room.
	mayMissDeletion := recounted.Before(arrived) && !recounted.After(a.changed)
	if mayMissDeletion || arrived.Sub(recounted) > refusalAge {
		return nil
	}
	return checkQuota(a.reading.used.plus(a.inFlight), adds, a.reading.limit)
}

func (a *account) finish(w write, stored bool, now time.Time) {
	a.inFlight = a.inFlight.minus(w.adds)
	if w.completes {
		a.completing--
		a.completed = now
	}
	if stored {
		a.changed = now
		a.uncounted = a.uncounted.plus(w.adds)
	}
}

// open returns a bucket's account. It is kept while the bucket exists, since only it knows of the uncounted writes.
func (q *quotas) open(id accesskey.BucketID) *account {
	q.mu.Lock()
	defer q.mu.Unlock()
	a := q.accounts[id]
	if a == nil {
		a = &account{}
		q.accounts[id] = a
	}
	return a
}

// freed notes a deletion, so that no write is refused on a reading from before it.
func (q *quotas) freed(id accesskey.BucketID) {
	a := q.open(id)
	q.mu.Lock()
	defer q.mu.Unlock()
	a.changed = time.Now()
}

// invalidate makes the next write see the bucket's new quotas.
func (q *quotas) invalidate(id accesskey.BucketID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if a := q.accounts[id]; a != nil {
		a.invalid = time.Now()
	}
}

// forget is for a bucket that has been deleted.
func (q *quotas) forget(id accesskey.BucketID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.accounts, id)
}
