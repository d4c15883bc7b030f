// Package integrity decides when the store's data is checked and copied, and what counts as damage. It does no I/O.
package integrity

import (
	"slices"
	"time"

	"github.com/platformd/platformd/bucket/garage"
)

const (
	// scrubSlack keeps a scrub with a short interval from counting as late for one slow pass.
	scrubSlack = time.Hour
	// firstSnapshotAfter is long enough for a new store to have its first buckets. A snapshot without any saves nothing.
	firstSnapshotAfter = 5 * time.Minute
)

// NextScrub returns the index of the member that starts a scrub now. One scrubs at a time, the one that has waited longest
// goes first, and the starts are spread evenly over the interval.
func NextScrub(members []garage.Integrity, interval time.Duration, now time.Time) (index int, due bool) {
	for i, m := range members {
		tooClose := now.Sub(m.Scrubs.StartedAt) < interval/time.Duration(len(members))
		if m.Scrubs.Running() || tooClose {
			return 0, false
		}
		if uncheckedSince(m).Before(uncheckedSince(members[index])) {
			index = i
		}
	}
	return index, len(members) > 0 && now.Sub(uncheckedSince(members[index])) >= interval
}

func uncheckedSince(m garage.Integrity) time.Time {
	if m.Scrubs.StartedAt.IsZero() {
		return m.Since
	}
	return m.Scrubs.StartedAt
}

// ScrubDeadline is when a member's next scrub is late. It allows for a whole interval of waiting for the others.
func ScrubDeadline(m garage.Integrity, interval time.Duration) time.Time {
	last := m.Scrubs.FinishedAt
	if last.IsZero() {
		last = m.Since
	}
	return last.Add(2*interval + scrubSlack)
}

// SnapshotDue returns when the snapshot after last is taken; last is zero if there is none. A volume that came into use at
// since gets one each time that its age has doubled, until that is less often than the interval.
func SnapshotDue(since, last time.Time, interval time.Duration) time.Time {
	if last.IsZero() {
		last = since
	}
	return last.Add(min(interval, max(firstSnapshotAfter, last.Sub(since))))
}

// Snapshot is a whole copy of a replica's database.
type Snapshot struct {
	TakenAt time.Time `json:"takenAt"`
	// Doubted is set if Garage had failed to read a row since the snapshot before. A copy takes such a row along.
	Doubted bool `json:"doubted,omitempty"`
}

// KeptSnapshot returns the index of the snapshot that stays beside the newest. They are given newest first. It is the
// last one that is not in doubt, so that no number of doubted ones pushes it out.
func KeptSnapshot(snapshots []Snapshot) int {
	if len(snapshots) < 2 {
		return 0
	}
	return 1 + max(0, slices.IndexFunc(snapshots[1:], func(s Snapshot) bool { return !s.Doubted }))
}

// ShouldRetry reports whether a block that failed is tried again ahead of Garage's own wait, which grows from a minute to
// an hour. lacking is false once the block is back or is no longer needed: the try then only clears the error.
func ShouldRetry(block garage.BlockError, lacking, hasPeers bool) bool {
	const longestWaitExponent = 9
	return !lacking || hasPeers && block.SecondsFromTry >= 1<<min(max(block.Tries, 0), longestWaitExponent)
}

// LackedByAll returns the hashes that are in each of the lists.
func LackedByAll(lists [][]string) []string {
	count := map[string]int{}
	var shared []string
	for _, list := range lists {
		for _, hash := range list {
			count[hash]++
			if count[hash] == len(lists) {
				shared = append(shared, hash)
			}
		}
	}
	return shared
}
