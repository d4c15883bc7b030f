package ledger

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAdmit(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	in := func(minutes int) time.Time { return now.Add(time.Duration(minutes) * time.Minute) }
	key := func(subject string, minutes int) Entry {
		return Entry{Subject: subject, Expires: in(minutes), Issuer: "current"}
	}
	ofEarlierRoot := Entry{Subject: "old", Expires: in(20), Issuer: "earlier"}

	for name, test := range map[string]struct {
		limit              int
		stored, candidates []Entry
		want               []Entry
		verdicts           []error
	}{
		"the last free slot is given out": {
			limit: 2, stored: []Entry{key("a", 10)}, candidates: []Entry{key("b", 30)},
			want: []Entry{key("a", 10), key("b", 30)}, verdicts: []error{nil},
		},
		"a batch is admitted in order, and cannot pass the limit together": {
			limit: 2, stored: []Entry{key("a", 10)}, candidates: []Entry{key("b", 30), key("c", 30)},
			want:     []Entry{key("a", 10), key("b", 30)},
			verdicts: []error{nil, &FullError{Limit: 2, FreesAt: in(10), TopHolder: "a", TopCount: 1}},
		},
		"a key frees its slot at the instant of its expiry": {
			limit: 1, stored: []Entry{key("a", 0)}, candidates: []Entry{key("b", 30)},
			want: []Entry{key("b", 30)}, verdicts: []error{nil},
		},
		"a key of an earlier root secret holds no slot, and stays in case that secret comes back": {
			limit: 1, stored: []Entry{ofEarlierRoot}, candidates: []Entry{key("b", 30)},
			want: []Entry{ofEarlierRoot, key("b", 30)}, verdicts: []error{nil},
		},
		"a refusal names the soonest expiry and who holds the most": {
			limit: 3, stored: []Entry{key("b", 25), key("a", 5), key("b", 15)}, candidates: []Entry{key("c", 30)},
			want:     []Entry{key("b", 25), key("a", 5), key("b", 15)},
			verdicts: []error{&FullError{Limit: 3, FreesAt: in(5), TopHolder: "b", TopCount: 2}},
		},
		"after the limit was lowered, no key is dropped and several must expire": {
			limit: 2, stored: []Entry{key("a", 5), key("a", 15), key("a", 25)}, candidates: []Entry{key("b", 30)},
			want:     []Entry{key("a", 5), key("a", 15), key("a", 25)},
			verdicts: []error{&FullError{Limit: 2, FreesAt: in(15), TopHolder: "a", TopCount: 3}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			stored := Ledger{Entries: slices.Clone(test.stored)}
			next, verdicts := stored, make([]error, len(test.candidates))
			for i, candidate := range test.candidates {
				next, _, verdicts[i] = admit(next, Request{Entry: candidate, Limit: test.limit}, now)
			}
			require.Equal(t, test.want, next.Entries)
			require.Equal(t, test.verdicts, verdicts)
			require.Equal(t, test.stored, stored.Entries, "the write may fail, so the stored ledger must not change")
		})
	}
}
