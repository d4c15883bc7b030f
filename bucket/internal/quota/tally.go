package quota

import "time"

// tallyStep merges writes that are close in time, so that a tally's size does
// not depend on their rate.
const tallyStep = 100 * time.Millisecond

// tally is a sum over a sliding window of time.
type tally struct {
	entries []tallyEntry
	total   Amount
}

type tallyEntry struct {
	first, last time.Time
	amount      Amount
}

func (t *tally) add(now time.Time, a Amount) {
	t.total = t.total.plus(a)
	if len(t.entries) > 0 {
		newest := &t.entries[len(t.entries)-1]
		if now.Sub(newest.first) < tallyStep {
			newest.last = now
			newest.amount = newest.amount.plus(a)
			return
		}
	}
	t.entries = append(t.entries, tallyEntry{first: now, last: now, amount: a})
}

// dropBefore takes out what was added before a time.
func (t *tally) dropBefore(before time.Time) {
	for len(t.entries) > 0 && t.entries[0].last.Before(before) {
		t.total = t.total.minus(t.entries[0].amount)
		t.entries = t.entries[1:]
	}
}
