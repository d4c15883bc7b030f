package quota

import (
	"time"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// maxRefusalAge is the oldest recount that a write may be refused on. It lets a flood of refusals share one recount.
const maxRefusalAge = time.Second

// Account is what one gateway knows of one bucket's usage. The zero value has no reading yet.
//
// A write is admitted if it fits on top of Garage's last reading, the writes in flight, and all writes that have ended
// since the last recount. That estimate is never too low for this gateway's writes, but it can be too high: it counts
// some twice, and misses deletions. So a write that does not fit is refused only after a recount, which is costly.
type Account struct {
	reading Reading
	// invalidatedAt is when the bucket's quotas were last set. An earlier reading has the old limits.
	invalidatedAt time.Time

	inFlight Amount
	// uncounted sums the finished writes that no recount has included.
	uncounted Amount
	// changedAt is when a write or a deletion last ended.
	changedAt time.Time

	// completing counts the multipart uploads that are being completed, and completedAt is when one last was.
	completing  int
	completedAt time.Time
}

// Write is what an operation asks of a bucket's quota.
type Write struct {
	Adds Amount
	// CompletesUpload is set for the end of a multipart upload, whose bytes were admitted as parts.
	CompletesUpload bool
}

// TryAdmit reserves room for a write if it fits by the estimate. Call Finish for each write that is admitted.
func (a *Account) TryAdmit(w Write) bool { return a.tryAdmit(w, Amount{}) }

// tryAdmit judges a write by its net effect, but reserves its whole size: the object that it replaces may be deleted
// before it ends.
func (a *Account) tryAdmit(w Write, replaced Amount) bool {
	estimate := a.reading.Used.plus(a.uncounted).plus(a.inFlight)
	if checkQuota(estimate, w.Adds.minus(replaced), a.reading.Limit) != nil {
		return false
	}
	a.inFlight = a.inFlight.plus(w.Adds)
	if w.CompletesUpload {
		a.completing++
	}
	return true
}

// Retry is a write that TryAdmit did not admit.
type Retry struct {
	Write Write
	// ArrivedAt is when the write first asked.
	ArrivedAt time.Time
	// Replaces is the size of the object that the write would overwrite, if there is one.
	Replaces Amount
	// ReadAt is what Account.ReadAt returned before that object was looked up.
	ReadAt time.Time
}

// Reconsider admits a write by its net effect, or returns why it is refused. It does neither if only a recount can tell.
func (a *Account) Reconsider(r Retry) (admitted bool, refusal error) {
	if !a.reading.At.Equal(r.ReadAt) {
		// The replaced object may have been deleted before this newer reading, and its room must not be given out twice.
		return a.TryAdmit(r.Write), nil
	}
	if a.tryAdmit(r.Write, r.Replaces) {
		return true, nil
	}
	if !a.canRefuse(r.ArrivedAt) {
		return false, nil
	}
	return false, checkQuota(a.reading.Used.plus(a.inFlight), r.Write.Adds.minus(r.Replaces), a.reading.Limit)
}

// canRefuse reports whether the reading is a recount that is recent enough to refuse a write on.
func (a *Account) canRefuse(arrivedAt time.Time) bool {
	recountedAt := a.reading.recountedAt
	// A client that deletes and then writes must find the room.
	mayMissDeletion := recountedAt.Before(arrivedAt) && !recountedAt.After(a.changedAt)
	return !mayMissDeletion && arrivedAt.Sub(recountedAt) <= maxRefusalAge
}

// Finish ends an admitted write. stored may be false only if Garage is known to have stored nothing.
func (a *Account) Finish(w Write, stored bool, now time.Time) {
	a.inFlight = a.inFlight.minus(w.Adds)
	if w.CompletesUpload {
		a.completing--
		a.completedAt = now
	}
	if stored {
		a.changedAt = now
		a.uncounted = a.uncounted.plus(w.Adds)
	}
}

// NoteDeletion keeps later writes from being refused on a recount from before the deletion.
func (a *Account) NoteDeletion(now time.Time) { a.changedAt = now }

// checkQuota returns why a bucket has no room, or nil. A write that makes a figure no larger passes even if that figure
// is over its limit.
func checkQuota(used, adds, limit Amount) error {
	switch {
	case adds.Count > 0 && adds.Count > limit.Count-used.Count:
		return s3error.AccessDenied("Object quota is reached: the bucket may hold %d objects. Delete some, or raise the SystemBucket's spec.size.", limit.Count)
	case adds.Bytes > 0 && adds.Bytes > limit.Bytes-used.Bytes:
		return s3error.AccessDenied("Bucket size quota is reached: the bucket may hold %d bytes, has %d with its unfinished uploads, and this would add %d. "+
			"Delete objects, or raise the SystemBucket's spec.size.", limit.Bytes, used.Bytes, adds.Bytes)
	}
	return nil
}
