package writelock

import (
	"slices"
)

// Table is one gateway's own State and its copies of the others'. It is not safe for concurrent use.
type Table struct {
	newVolume bool
	view      View
	own       State
	sync      Sync
	// others is keyed by process, and peers by node.
	others map[string]State
	peers  map[string]*peer
	// announcedAt gives, by ID, the revision that added each of own's Intents.
	announcedAt map[uint64]uint64
}

// NewTable returns the table of a process that has just started. It grants nothing before SetView. newVolume says that no
// Garage has run on its volume before.
func NewTable(process string, newVolume bool) *Table {
	return &Table{
		newVolume:   newVolume,
		own:         State{Process: process, Revision: 1},
		others:      map[string]State{},
		peers:       map[string]*peer{},
		announcedAt: map[uint64]uint64{},
	}
}

// Verdict is the answer to a request for a lock.
type Verdict uint8

const (
	// Granted holds until Release.
	Granted Verdict = iota
	// Contended waits for another write of the same object.
	Contended
	// Unconfirmed waits for a majority of the gateways, or for a newer View.
	Unconfirmed
)

// Try takes the next step towards a lock. Call it again with the same Intent whenever the table has changed, until it is
// Granted. Whatever the verdict, end with Release.
func (t *Table) Try(intent Intent) Verdict {
	conflicts, yields := t.conflicts(intent)
	// Of two that see each other the later one steps back, so that the earlier one gets through.
	if yields {
		t.Release(intent.ID)
		return Contended
	}
	revision := t.announce(intent)
	switch {
	case conflicts:
		return Contended
	case !t.isConfirmed(revision, intent.Exclusive && !intent.BestEffort):
		return Unconfirmed
	default:
		return Granted
	}
}

// Release ends a lock, or the wait for one.
func (t *Table) Release(id uint64) {
	if _, announced := t.announcedAt[id]; !announced {
		return
	}
	delete(t.announcedAt, id)
	t.own.Intents = slices.DeleteFunc(t.own.Intents, func(i Intent) bool { return i.ID == id })
	t.own.Revision++
}

// announce returns the revision from which on the Intent is in this gateway's State.
func (t *Table) announce(intent Intent) uint64 {
	if _, announced := t.announcedAt[intent.ID]; !announced {
		t.own.Intents = append(t.own.Intents, intent)
		t.own.Revision++
		t.announcedAt[intent.ID] = t.own.Revision
	}
	return t.announcedAt[intent.ID]
}

// conflicts reports whether any Intent conflicts with this one, and whether one of those comes before it.
func (t *Table) conflicts(intent Intent) (found, earlier bool) {
	for state := range t.states {
		for _, other := range state.Intents {
			isItself := state.Process == t.own.Process && other.ID == intent.ID
			if isItself || !intent.conflictsWith(other) {
				continue
			}
			if precedes(other, state.Process, intent, t.own.Process) {
				return true, true
			}
			found = true
		}
	}
	return found, false
}

// isConfirmed reports whether a majority that is synced far enough has stored this revision, or a later one.
func (t *Table) isConfirmed(revision uint64, strict bool) bool {
	if t.isViewStale() {
		return false
	}
	needed := PartlySynced
	if strict {
		needed = Synced
	}
	votes := 0
	for _, node := range t.view.Voters {
		if node == t.view.Self && t.sync >= needed {
			votes++
		}
		if node != t.view.Self && t.peer(node).stored[needed] >= revision {
			votes++
		}
	}
	return votes > len(t.view.Voters)/2
}

// states yields this gateway's State and then the others'.
func (t *Table) states(yield func(State) bool) {
	if !yield(t.own) {
		return
	}
	for _, state := range t.others {
		if !yield(state) {
			return
		}
	}
}
