package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

const (
	// refusalAge is the oldest reading that a write may be refused on. It lets a flood of refusals share one.
	refusalAge = time.Second
	// maxRecounts bounds how long a write near the quota waits for a bucket to hold still.
	maxRecounts = 8
	// idleAccount is how long the figures of a bucket with no writes are kept.
	idleAccount = time.Minute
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
// in flight, and those which that reading may have missed. This sum is never
// too low. Only when it says no does the gateway pay for a closer look.
type quotas struct {
	source usageSource

	mu       sync.Mutex
	accounts map[accesskey.BucketID]*account
	swept    time.Time
}

func newQuotas(source usageSource) *quotas {
	return &quotas{source: source, accounts: map[accesskey.BucketID]*account{}}
}

// account is one bucket's figures. They are guarded by quotas.mu.
type account struct {
	reading reading
	// renewal is the reading under way, if any. Waiting writes share it.
	renewal *renewal

	inFlight amount
	// unseen holds the finished writes that no reading is known to include.
	unseen tally
	// changed is when a write or a deletion last ended.
	changed time.Time
	// completing counts the multipart uploads that are being completed, and completed is when one last was.
	completing int
	completed  time.Time
	// invalid is when the quotas were last set.
	invalid time.Time
	users   int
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
	if err := q.admit(ctx, a, w); err != nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		a.users--
		return nil, err
	}
	return func(stored bool) {
		q.mu.Lock()
		defer q.mu.Unlock()
		a.users--
		a.finish(w, stored, time.Now())
	}, nil
}

func (q *quotas) admit(ctx context.Context, a *account, w write) error {
	notBefore := time.Now().Add(-refusalAge)
	if err := q.awaitUsableReading(ctx, a, w); err != nil {
		return err
	}
	q.mu.Lock()
	admitted := a.take(w, amount{})
	q.mu.Unlock()
	if admitted {
		return nil
	}

	// The write may fit after all: the sum counts some writes twice, and misses deletions.
	arrived := time.Now()
	for range maxRecounts {
		readAt, err := q.awaitReading(ctx, a, w, notBefore)
		if err != nil {
			return err
		}
		var replaced amount
		if w.replaces != nil {
			if replaced, err = w.replaces(ctx); err != nil {
				return err
			}
		}

		q.mu.Lock()
		var refused error
		// The replaced object is sure to be counted only in a reading from before it was seen.
		if a.reading.at.Equal(readAt) {
			admitted = a.take(w, replaced)
			refused = a.certainRefusal(w.adds.minus(replaced), arrived)
		} else {
			admitted = a.take(w, amount{})
		}
		q.mu.Unlock()
		if admitted {
			return nil
		}
		if refused != nil {
			return refused
		}
		notBefore = readAt.Add(recountPause)
	}
	return slowDown("The bucket is close to its quota and is changing too fast to tell whether this write fits. Try again.")
}

// take admits a write by its net effect, but holds its whole size against
// others: the object that it replaces may be deleted before it ends.
func (a *account) take(w write, replaced amount) bool {
	used := a.reading.used.plus(a.unseen.total).plus(a.inFlight)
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
	// A client that deletes and then writes must find the room.
	mayMissDeletion := a.reading.at.Before(arrived) && !a.reading.at.After(a.changed)
	if !a.reading.exact || mayMissDeletion {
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
		a.unseen.add(now, w.adds)
	}
}

// isIdle reports whether the account may be dropped. While Garage's counters trail, only it knows of the last writes.
func (a *account) isIdle(now time.Time) bool {
	countersTrail := !a.reading.exact && a.unseen.total != amount{}
	return a.users == 0 && !countersTrail && now.Sub(a.changed) > idleAccount
}

func (q *quotas) open(id accesskey.BucketID) *account {
	q.mu.Lock()
	defer q.mu.Unlock()
	if now := time.Now(); now.Sub(q.swept) > idleAccount {
		q.swept = now
		for id, a := range q.accounts {
			if a.isIdle(now) {
				delete(q.accounts, id)
			}
		}
	}
	a := q.accounts[id]
	if a == nil {
		a = &account{}
		q.accounts[id] = a
	}
	a.users++
	return a
}

// freed notes a deletion, so that no write is refused on a reading from before it.
func (q *quotas) freed(id accesskey.BucketID) {
	a := q.open(id)
	q.mu.Lock()
	defer q.mu.Unlock()
	a.users--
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
