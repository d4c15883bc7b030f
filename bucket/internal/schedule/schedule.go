// Package schedule decides which bucket's usage to read from Garage next. A reading costs Garage about 25 ms of CPU, so
// buckets that were written to come first, and idle ones are read rarely. It does no I/O, and the time is an input.
package schedule

import (
	"maps"
	"time"

	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/shared/accesskey"
)

const (
	// firstReadDelay follows a write. Garage's counters have usually caught up by then, but nothing depends on it: a
	// bucket is read again until two readings agree.
	firstReadDelay = time.Second
	// idlePause separates the readings of idle buckets, which only look for changes made by hand.
	idlePause = 10 * time.Second
)

// Schedule is not safe for concurrent use.
type Schedule struct {
	// interval separates two attempts at a busy bucket, and idleInterval two at an idle one.
	interval     time.Duration
	idleInterval time.Duration
	pending      map[accesskey.BucketID]pendingRead
	lastIdleRead time.Time
}

// pendingRead is a bucket whose last reading may be out of date.
type pendingRead struct {
	due time.Time
	// written is set from a write until the first reading after it.
	written bool
	// failedAt is when the last attempt failed, if it did.
	failedAt time.Time
}

// New takes the least time between two readings of a busy bucket, and of an idle one.
func New(interval, idleInterval time.Duration) *Schedule {
	return &Schedule{interval: interval, idleInterval: idleInterval, pending: map[accesskey.BucketID]pendingRead{}}
}

// NoteWrite records that a gateway has changed the bucket.
func (s *Schedule) NoteWrite(id accesskey.BucketID, now time.Time) {
	read, isPending := s.pending[id]
	if !isPending {
		read.due = now.Add(firstReadDelay)
	}
	read.written = true
	s.pending[id] = read
}

// WasWritten reports whether there has been a write since the bucket's last reading.
func (s *Schedule) WasWritten(id accesskey.BucketID) bool { return s.pending[id].written }

// NoteReading records a reading. changed is set if its figures differ from those of the reading before.
func (s *Schedule) NoteReading(id accesskey.BucketID, changed bool, now time.Time) {
	if changed || s.WasWritten(id) {
		s.pending[id] = pendingRead{due: now.Add(s.interval)}
	} else {
		delete(s.pending, id)
	}
}

// NoteFailure sends the bucket to the back of the queue. Otherwise it would stay the one read longest ago, and no other
// would be read.
func (s *Schedule) NoteFailure(id accesskey.BucketID, now time.Time) {
	s.pending[id] = pendingRead{due: now.Add(s.interval), written: s.WasWritten(id), failedAt: now}
}

// Forget drops the buckets that have been deleted.
func (s *Schedule) Forget(isDeleted func(accesskey.BucketID) bool) {
	maps.DeleteFunc(s.pending, func(id accesskey.BucketID, _ pendingRead) bool { return isDeleted(id) })
}

// NextDue returns the bucket that was tried longest ago, of those whose usage may be out of date.
func (s *Schedule) NextDue(stored []catalog.Entry, now time.Time) (next catalog.Entry, found bool) {
	return s.longestAgo(stored, func(e catalog.Entry) bool { return s.isDue(e, now) })
}

// TakeIdle returns the bucket that was tried longest ago, if it is time to read an idle one. Call it when none is due.
func (s *Schedule) TakeIdle(stored []catalog.Entry, now time.Time) (next catalog.Entry, found bool) {
	if now.Sub(s.lastIdleRead) < min(idlePause, s.idleInterval) {
		return catalog.Entry{}, false
	}
	next, found = s.longestAgo(stored, func(e catalog.Entry) bool { return now.Sub(s.lastTried(e)) >= s.idleInterval })
	if found {
		s.lastIdleRead = now
	}
	return next, found
}

func (s *Schedule) isDue(e catalog.Entry, now time.Time) bool {
	read, isPending := s.pending[e.ID]
	neverTried := !e.IsRead() && read.failedAt.IsZero()
	return neverTried || (isPending && !now.Before(read.due))
}

func (s *Schedule) longestAgo(stored []catalog.Entry, isEligible func(catalog.Entry) bool) (oldest catalog.Entry, found bool) {
	for _, e := range stored {
		if !isEligible(e) {
			continue
		}
		if !found || s.lastTried(e).Before(s.lastTried(oldest)) {
			oldest = e
			found = true
		}
	}
	return oldest, found
}

func (s *Schedule) lastTried(e catalog.Entry) time.Time {
	if failedAt := s.pending[e.ID].failedAt; failedAt.After(e.ReadAt) {
		return failedAt
	}
	return e.ReadAt
}
