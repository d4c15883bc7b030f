package gateway

import "time"

// amount is a quantity of two things that run out apart: bytes, and objects
// (for a quota) or files (for a volume).
type amount struct{ bytes, count int64 }

func (a amount) plus(b amount) amount { return amount{a.bytes + b.bytes, a.count + b.count} }

func (a amount) minus(b amount) amount { return amount{a.bytes - b.bytes, a.count - b.count} }

// tally sums what was written and may be missing from a measurement.
type tally struct {
	entries []tallyEntry
	total   amount
}

type tallyEntry struct {
	first, last time.Time
	amount
}

// tallyStep merges writes that are close in time, so that a tally's size does
// not depend on their rate.
const tallyStep = 100 * time.Millisecond

func (t *tally) add(now time.Time, a amount) {
	t.total = t.total.plus(a)
	if n := len(t.entries); n > 0 && now.Sub(t.entries[n-1].first) < tallyStep {
		entry := &t.entries[n-1]
		entry.last, entry.amount = now, entry.plus(a)
		return
	}
	t.entries = append(t.entries, tallyEntry{now, now, a})
}

// forget drops what was written before a time.
func (t *tally) forget(before time.Time) {
	for len(t.entries) > 0 && t.entries[0].last.Before(before) {
		t.total = t.total.minus(t.entries[0].amount)
		t.entries = t.entries[1:]
	}
}
