package bucket

import (
	"time"

	"github.com/platformd/platformd/shared/accesskey"
)

// firstReadDelay follows a write. Garage's counters have usually caught up by then, but nothing depends on it: a bucket
// is read again until two readings agree.
const firstReadDelay = time.Second

// usageSchedule decides which bucket's usage to read next.
type usageSchedule struct {
	// interval separates two attempts at one bucket.
	interval time.Duration
	buckets  map[accesskey.BucketID]pendingRead
}

// pendingRead is a bucket whose last reading may be out of date.
type pendingRead struct {
	due time.Time
	// written is set from a write until the first reading after it.
	written bool
	// failed is when the last attempt failed, if it did.
	failed time.Time
}

func newUsageSchedule(interval time.Duration) usageSchedule {
	return usageSchedule{interval: interval, buckets: map[accesskey.BucketID]pendingRead{}}
}

func (s usageSchedule) noteWrite(id accesskey.BucketID, now time.Time) {
	pending, waits := s.buckets[id]
	if !waits {
		pending.due = now.Add(firstReadDelay)
	}
	pending.written = true
	s.buckets[id] = pending
}

// noteReading takes whether the figures differ from those of the reading before.
func (s usageSchedule) noteReading(id accesskey.BucketID, changed bool, now time.Time) {
	if changed || s.buckets[id].written {
		s.buckets[id] = pendingRead{due: now.Add(s.interval)}
	} else {
		delete(s.buckets, id)
	}
}

// noteFailure sends the bucket to the back of the line. Else it would stay the one read longest ago, and take every turn.
func (s usageSchedule) noteFailure(id accesskey.BucketID, now time.Time) {
	s.buckets[id] = pendingRead{due: now.Add(s.interval), written: s.buckets[id].written, failed: now}
}

func (s usageSchedule) lastTried(e entry) time.Time {
	if failed := s.buckets[e.ID].failed; failed.After(e.readAt) {
		return failed
	}
	return e.readAt
}

func (s usageSchedule) isDue(e entry, now time.Time) bool {
	pending, waits := s.buckets[e.ID]
	if !e.read() && pending.failed.IsZero() {
		return true
	}
	return waits && !now.Before(pending.due)
}

// next returns the bucket that was tried longest ago, of those that are due if there are any.
func (s usageSchedule) next(stored []entry, now time.Time) (next entry, due bool) {
	for i, e := range stored {
		isDue := s.isDue(e, now)
		if i == 0 || isDue && !due || isDue == due && s.lastTried(e).Before(s.lastTried(next)) {
			next, due = e, isDue
		}
	}
	return next, due
}
