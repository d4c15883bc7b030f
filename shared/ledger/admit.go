package ledger

import (
	"fmt"
	"slices"
	"time"
)

// FullError says that a bucket has as many live keys as it may.
type FullError struct {
	Limit int
	// FreesAt is when enough keys will have expired to admit one more.
	FreesAt time.Time
	// TopHolder is the subject with the most live keys, and TopCount their number.
	TopHolder string
	TopCount  int
}

func (e *FullError) Error() string {
	return fmt.Sprintf("the limit of %d live keys is reached; a slot frees at %s; %s holds the most (%d)",
		e.Limit, e.FreesAt.UTC().Format(time.RFC3339), e.TopHolder, e.TopCount)
}

// BacklogError says that a ledger has no room to remember one more revoked key of a subject. Each must be remembered until
// it expires, so a loop that takes keys and gives them back has to be stopped somewhere.
type BacklogError struct {
	Subject string
	// Own and All count the revoked keys that have not expired: the subject's, and the bucket's.
	Own, All int
	// FreesAt is when the first entry expires.
	FreesAt time.Time
}

func (e *BacklogError) Error() string {
	return fmt.Sprintf("%d keys were given back or revoked and have yet to expire, %d of them from %s; the next key expires at %s",
		e.All, e.Own, e.Subject, e.FreesAt.UTC().Format(time.RFC3339))
}

// Request asks for a slot.
type Request struct {
	Entry Entry
	// Limit is the most live keys that the bucket may have.
	Limit int
	// MakeRoom lets a request at the limit revoke other keys: those of EndedPods, or else one of a holder that has more.
	MakeRoom bool
	// EndedPods has the UIDs of pods that are gone or have finished.
	EndedPods map[string]bool
}

// admit drops what has expired and adds the key if it fits. It also returns the keys that it revoked to make room.
// With an error, nothing changes.
func admit(stored Ledger, r Request, now time.Time) (_ Ledger, ended []Entry, _ error) {
	l := stored
	l.Entries = slices.DeleteFunc(slices.Clone(l.Entries), func(e Entry) bool { return !e.Expires.After(now) })
	if backlog := checkBacklog(l, r, now); backlog != nil {
		return stored, nil, backlog
	}
	live := l.Live(r.Entry.Issuer, now)
	if len(live) >= r.Limit && r.MakeRoom {
		l, ended = revoke(l, keysToTakeBack(live, r))
	}
	if len(live)-len(ended) >= r.Limit {
		return stored, nil, describeFull(live, r.Limit)
	}
	l.Entries = append(l.Entries, r.Entry)
	return l, ended, nil
}

// keysToTakeBack chooses among the live keys of a full bucket.
func keysToTakeBack(live []Entry, r Request) func(Entry) bool {
	isOrphan := func(e Entry) bool { return e.Issuer == r.Entry.Issuer && r.EndedPods[e.PodUID()] }
	if slices.ContainsFunc(live, isOrphan) {
		return isOrphan
	}
	victim, found := keyToTakeOver(live, r.Entry)
	return func(e Entry) bool { return found && e.KeyID == victim.KeyID }
}

// checkBacklog lets a subject have only as many revoked keys as there is room left for. So one subject can use half of
// the room, the next half of the rest, and one with next to none is not refused for the sake of others.
func checkBacklog(l Ledger, r Request, now time.Time) *BacklogError {
	// Revoking every key of a full bucket must never stop it, whatever its limit.
	room := 1000 + 2*r.Limit
	revoked := l.Revoked(now)
	own := 0
	for _, e := range revoked {
		if e.Subject == r.Entry.Subject {
			own++
		}
	}
	fits := bareSize(l.Entries...)+bareSize(r.Entry) <= maxBytes
	if len(l.Entries) == 0 || (fits && own < max(room-len(revoked), steadyKeys)) {
		return nil
	}
	first := slices.MinFunc(l.Entries, func(a, b Entry) int { return a.Expires.Compare(b.Expires) })
	return &BacklogError{Subject: r.Entry.Subject, Own: own, All: len(revoked), FreesAt: first.Expires}
}

func describeFull(live []Entry, limit int) *FullError {
	slices.SortFunc(live, func(a, b Entry) int { return a.Expires.Compare(b.Expires) })
	// After the limit was lowered, more than one key must expire first.
	full := &FullError{Limit: limit, FreesAt: live[len(live)-limit].Expires}
	held := map[string]int{}
	for _, e := range live {
		held[e.Subject]++
		if held[e.Subject] > full.TopCount {
			full.TopHolder, full.TopCount = e.Subject, held[e.Subject]
		}
	}
	return full
}
