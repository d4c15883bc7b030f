package quota

import (
	"math"
	"time"

	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/garage"
)

// Garage's counters trail its writes by any time, so there are two ways to read them. A refresh takes them as they are.
// A recount first waits until they include every write that has ended.

const (
	// readingAgeAlone is long: a gateway with no peers sees every write, and reads again only to find a quota that was
	// changed by hand.
	readingAgeAlone = time.Minute
	// ReadingAgeWithPeers is short: a reading lacks what the other gateways have written since.
	ReadingAgeWithPeers = 5 * time.Second
	// MaxReadingAgeWithPeers is the oldest reading that a write may use when a refresh does not answer.
	MaxReadingAgeWithPeers = time.Minute
)

// Reading is a bucket's usage and quotas as Garage reported them.
type Reading struct {
	// At is when Garage was asked.
	At          time.Time
	Used, Limit Amount
	// recountedAt is when the recount that gave this reading began, if one did. All that had ended by then is in it.
	recountedAt time.Time
}

// ReadingOf takes the figures from Garage's reply. The parts of unfinished uploads count as used.
func ReadingOf(bucket garage.Bucket, askedAt time.Time) Reading {
	return Reading{
		At:   askedAt,
		Used: Amount{Bytes: bucket.Bytes + bucket.UnfinishedBytes, Count: bucket.Objects},
		Limit: Amount{
			Bytes: ptr.Deref(bucket.Quotas.MaxSize, math.MaxInt64),
			Count: ptr.Deref(bucket.Quotas.MaxObjects, math.MaxInt64),
		},
	}
}

// Freshness says whether writes may be admitted on an account's reading.
type Freshness int

const (
	// Fresh means that they may.
	Fresh Freshness = iota
	// Stale means that a write tries a refresh first, and goes on without it if that takes long.
	Stale
	// Unusable means that a write must wait for a refresh.
	Unusable
)

// Freshness judges the reading. hasPeers is set if other gateways write to the bucket too.
func (a *Account) Freshness(hasPeers bool, now time.Time) Freshness {
	age := now.Sub(a.reading.At)
	switch {
	case !a.reading.At.After(a.invalidatedAt):
		return Unusable
	case !hasPeers && age <= readingAgeAlone, hasPeers && age <= ReadingAgeWithPeers:
		return Fresh
	case hasPeers && age <= MaxReadingAgeWithPeers:
		return Stale
	default:
		return Unusable
	}
}

// ReadAt returns when Garage was asked for the current reading.
func (a *Account) ReadAt() time.Time { return a.reading.At }

// Invalidate makes the reading unusable, because the bucket's quotas have been set.
func (a *Account) Invalidate(now time.Time) { a.invalidatedAt = now }

// AcceptRefresh learns of new quotas and of the peers' writes. It never lowers the usage, which only a recount may do.
func (a *Account) AcceptRefresh(fresh Reading) {
	if fresh.At.Before(a.reading.At) {
		return
	}
	fresh.Used.Bytes = max(fresh.Used.Bytes, a.reading.Used.Bytes)
	fresh.Used.Count = max(fresh.Used.Count, a.reading.Used.Count)
	a.reading = fresh
}

// Recount is a recount that has begun.
type Recount struct {
	// LastChange is the time that Garage's counters must have caught up with before they are read.
	LastChange time.Time
	beganAt    time.Time
	// includes is the sum of the uncounted writes that the reading will include.
	includes Amount
}

// BeginRecount notes which writes a recount will include. An account may have only one under way.
func (a *Account) BeginRecount(now time.Time) Recount {
	return Recount{LastChange: a.changedAt, beganAt: now, includes: a.uncounted}
}

// AcceptRecount puts a reading in place of the old one and of the writes that it includes.
func (a *Account) AcceptRecount(recount Recount, fresh Reading) {
	overlapsCompletion := a.completing > 0 || !a.completedAt.Before(recount.beganAt)
	if overlapsCompletion {
		// Completing an upload moves its bytes from one of Garage's counters to another, and a reading in between has them
		// in neither. So this reading frees no bytes, and no write is refused on it.
		fresh.Used.Bytes = max(fresh.Used.Bytes, a.reading.Used.Bytes+recount.includes.Bytes)
	} else {
		fresh.recountedAt = recount.beganAt
	}
	a.uncounted = a.uncounted.minus(recount.includes)
	a.reading = fresh
}
