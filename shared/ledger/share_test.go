package ledger

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// keyOf takes a holder such as "a1", for pod 1 of account a, or "a" for a key with no pod.
func keyOf(holder string, serial int) Entry {
	key := Entry{KeyID: fmt.Sprint(holder, "#", serial), Subject: holder[:1], Expires: start.Add(30 * time.Minute), Issuer: "current"}
	if len(holder) > 1 {
		key.Holder = &Holder{PodUID: holder}
	}
	return key
}

func TestWhoGivesWayAtTheLimit(t *testing.T) {
	for name, test := range map[string]struct {
		// holders has one word for each live key, oldest first. They fill the bucket, and exceed its limit by excess.
		holders, newcomer, ended string
		excess                   int
		// want lists the revoked keys with their places in holders. With none, the newcomer is refused.
		want string
	}{
		"a lone account keeps every slot, and is refused":            {holders: "a a a a", newcomer: "a"},
		"another account takes the oldest key of the top holder":     {holders: "b a a a a", newcomer: "c", want: "a#1"},
		"the top holder takes nothing back":                          {holders: "b a a a", newcomer: "a"},
		"two accounts do not take a key from each other in turn":     {holders: "a a a a b b b", newcomer: "b"},
		"a crash loop loses its keys before its healthy sibling":     {holders: "a1 a1 a2 a2 a2", newcomer: "b", want: "a2#2"},
		"a crash loop does not lock out its own account's next pod":  {holders: "a1 a1 a1", newcomer: "a2", want: "a1#0"},
		"a pod of the same account takes no key that may be needed":  {holders: "a1 a1 a2 a2", newcomer: "a3"},
		"an account with many pods gives one key to one with none":   {holders: "a1 a2 a3 a3", newcomer: "b1", want: "a3#2"},
		"and a second, so that the other can renew":                  {holders: "a1 a2 a3 b1", newcomer: "b1", want: "a1#0"},
		"but a crash loop takes no third from pods that need theirs": {holders: "a1 a2 a3 a4 a5 a6 b1 b1", newcomer: "b1"},
		"nor from a pod whose many processes each have one":          {holders: "a1 a1 a1 a1 a1 a1 b1 b1", newcomer: "b1"},
		"a new pod of a rich account takes nothing from a poor one":  {holders: "b b b a1 a2 a3 a4", newcomer: "a5"},
		"accounts that hold only what they need lose nothing":        {holders: "a a b b", newcomer: "c"},
		"even a limit of two is not one account's alone":             {holders: "a a", newcomer: "b", want: "a#0"},
		"the only slot does not change hands":                        {holders: "a", newcomer: "b"},
		"ended pods lose all their keys, and nobody else any":        {holders: "a1 a1 a1 b1 b2 b2", newcomer: "c", ended: "b2", want: "b2#4 b2#5"},
		"over a lowered limit, no key is revoked in vain":            {holders: "a1 a2 a2 a2", newcomer: "b", ended: "a1", excess: 1},
	} {
		t.Run(name, func(t *testing.T) {
			var stored Ledger
			for i, holder := range strings.Fields(test.holders) {
				stored.Entries = append(stored.Entries, keyOf(holder, i))
			}
			request := Request{Entry: keyOf(test.newcomer, -1), Limit: len(stored.Entries) - test.excess, MakeRoom: true}
			if test.ended != "" {
				request.EndedPods = map[string]bool{test.ended: true}
			}
			next, ended, err := admit(stored, request, start)
			require.Equal(t, test.want, idsOf(ended))
			require.Equal(t, test.want, idsOf(next.Revoked(start)))
			if test.want == "" {
				require.IsType(t, &FullError{}, err)
				require.Equal(t, stored, next)
			} else {
				require.NoError(t, err)
				require.Contains(t, next.Live("current", start), request.Entry)
			}
		})
	}
}

func idsOf(entries []Entry) string {
	var ids []string
	for _, e := range entries {
		ids = append(ids, e.KeyID)
	}
	return strings.Join(ids, " ")
}

func TestNoHistoryPassesTheLimitOrLosesAKey(t *testing.T) {
	holders := strings.Fields("a a1 a1 a1 a2 b b1 b2 c1")
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit, issued := 1+random.IntN(12), 0
		var l Ledger
		for step := range 100 {
			holder, other := holders[random.IntN(len(holders))], holders[random.IntN(len(holders))]
			if step%10 == 9 {
				l, _ = revoke(l, func(e Entry) bool { return e.PodUID() == other })
			}
			var err error
			l, _, err = admit(l, Request{Entry: keyOf(holder, step), Limit: limit, MakeRoom: true, EndedPods: map[string]bool{other: step%7 == 0}}, start)
			if err == nil {
				issued++
			}
			live := len(l.Live("current", start))
			require.LessOrEqual(t, live, limit, "seed %d", seed)
			require.Equal(t, issued, live+len(l.Revoked(start)), "seed %d: each key is either counted or revoked", seed)
		}
	}
}

func TestTakingAndGivingBackInALoopStopsOnlyThatAccount(t *testing.T) {
	var l Ledger
	loop := func(account string) (rounds int) {
		for ; rounds < 2000; rounds++ {
			key := keyOf(account, rounds)
			next, _, err := admit(l, Request{Entry: key, Limit: 50}, start)
			if err != nil {
				require.Equal(t, &BacklogError{Subject: account, Own: rounds, All: len(l.Entries), FreesAt: key.Expires}, err)
				break
			}
			l, _ = revokeKey(next, key.KeyID, key.Expires)
		}
		return rounds
	}
	var rounds []int
	for _, account := range "abcdefghijkl" {
		rounds = append(rounds, loop(string(account)))
	}
	require.Equal(t, []int{550, 275, 138, 69, 34, 17, 9, 4, 2, 2, 2, 2}, rounds)

	l, _, err := admit(l, Request{Entry: keyOf("a", -1), Limit: 50}, start.Add(30*time.Minute))
	require.NoError(t, err)
	require.Len(t, l.Entries, 1, "revoked keys are forgotten when they expire")
}
