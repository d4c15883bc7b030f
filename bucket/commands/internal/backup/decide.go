package backup

import (
	"fmt"
	"strings"
	"time"
)

const (
	// Part sizes belong to the format: a note's digests are of such parts.
	minPartSize = 8 << 20
	maxParts    = 10_000

	// settleTime covers the clocks of the store's replicas, and a write that was under way when a run began.
	settleTime = time.Hour
)

func partSizeFor(size int64) int64 { return max(minPartSize, size/maxParts+1) }

// partCount is 1 for an empty object.
func partCount(size int64) int { return int(max(size-1, 0)/partSizeFor(size)) + 1 }

func partLength(size int64, index int) int64 {
	return min(partSizeFor(size), size-int64(index)*partSizeFor(size))
}

// memoryFor estimates what the transfer manager holds of an object: the first part twice while it grows, and its pool.
func memoryFor(size int64) int64 {
	if partCount(size) == 1 {
		return 2 * size
	}
	return (partsAtOnce + 3) * partSizeFor(size)
}

// isSurelyUnchanged decides from the listings alone. Equal ETags of one part mean equal bytes. A change of headers or
// tags gives an object a new date, so one that is older than the last complete run has the attributes which that run saw.
func isSurelyUnchanged(p pair, lastComplete time.Time) bool {
	return p.copy != nil && p.copy.size == p.original.size && p.copy.etag == p.original.etag && isMD5(p.original.etag) &&
		p.original.modified.Before(lastComplete.Add(-settleTime))
}

// mayBeUnread is true of a copy that was written by a run which did not complete. Both dates are the other service's.
func mayBeUnread(written, unreadSince time.Time) bool { return !written.Before(unreadSince) }

// isMD5 is true of an ETag of the store, unless the object was uploaded in parts.
func isMD5(etag string) bool { return len(etag) == 32 && !strings.Contains(etag, "-") }

// checkOwner keeps two buckets from sharing a prefix.
func checkOwner(recorded, present Owner, adopt bool) error {
	switch {
	case recorded == present || adopt:
		return nil
	case recorded.SystemBucket != present.SystemBucket:
		return fmt.Errorf("it is the backup of the SystemBucket %s; give each bucket a prefix of its own, or add --adopt if this one replaces that", recorded.SystemBucket)
	}
	return fmt.Errorf("it is the backup of another bucket called %s, in another cluster or from before this one was made; "+
		"choose another prefix, or restore it and then back up once with --adopt", recorded.SystemBucket)
}

// checkLoss refuses a run that would delete more than a share of the backup's copies.
func checkLoss(kept, missing int64, maxPercent int) error {
	if total := kept + missing; missing*100 > total*int64(maxPercent) {
		return fmt.Errorf("the bucket lacks %d of the backup's %d objects, which is over %d%%, so the backup is left as it is; "+
			"restore them, or add --max-delete=100 if they were deleted on purpose", missing, total, maxPercent)
	}
	return nil
}
