package ledger

// steadyKeys is what a healthy consumer holds: its key, and the one that it has just replaced.
const steadyKeys = 2

// keyToTakeOver returns the live key that must give way to a newcomer at the limit, if any. live is in the order of issue.
//
// A client whose key is revoked fails until it gets another, so the spare keys of a pod that hoards go first. A pod
// loses a key that it may need only to an account that would otherwise be locked out. Nobody takes more than a healthy
// consumer holds, since even a hoard may be in use.
func keyToTakeOver(live []Entry, newcomer Entry) (Entry, bool) {
	byAccount, byPod := map[string]int{}, map[podOfAccount]int{}
	for _, e := range live {
		byAccount[e.Subject]++
		byPod[podOf(e)]++
	}
	ownAccount, ownPod := byAccount[newcomer.Subject], byPod[podOf(newcomer)]

	isSpare := func(e Entry) bool {
		mayTake := e.Subject == newcomer.Subject || isRicher(byAccount[e.Subject], ownAccount)
		return mayTake && ownPod < steadyKeys && byPod[podOf(e)] > steadyKeys && isRicher(byPod[podOf(e)], ownPod)
	}
	if spare, found := oldestOfHighest(live, isSpare, func(e Entry) int { return byPod[podOf(e)] }); found {
		return spare, true
	}

	crowdsOut := func(e Entry) bool {
		held := byAccount[e.Subject]
		return ownAccount < steadyKeys && isRicher(held, ownAccount) && (held > steadyKeys || held == len(live))
	}
	// The account with the most keys, and in it a pod that has a second key.
	rank := func(e Entry) int { return byAccount[e.Subject]*(len(live)+1) + byPod[podOf(e)] }
	return oldestOfHighest(live, crowdsOut, rank)
}

// podOfAccount counts an account's keys with no known pod as those of one pod.
type podOfAccount struct{ subject, podUID string }

func podOf(e Entry) podOfAccount { return podOfAccount{e.Subject, e.PodUID()} }

// isRicher reports whether a holder still has as many keys as the taker after losing one to it. Otherwise the two would
// take a key from each other in turn.
func isRicher(held, taker int) bool { return held-1 >= taker+1 }

func oldestOfHighest(live []Entry, eligible func(Entry) bool, rank func(Entry) int) (best Entry, found bool) {
	for _, e := range live {
		if eligible(e) && (!found || rank(e) > rank(best)) {
			best = e
			found = true
		}
	}
	return best, found
}
