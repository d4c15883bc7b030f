package writelock

import (
	"slices"
	"time"
)

const (
	// doubtLife allows for three of the passes, ten minutes apart, in which Garage's nodes compare their tables.
	doubtLife = 30 * time.Minute
	// startupDoubt allows for the pass that a node makes 20 s after its start.
	startupDoubt = time.Minute
	// maxDoubts keeps Messages small. Beyond it every name is in doubt.
	maxDoubts = 1000
)

// Abandon is Release for a write whose outcome is not known.
func (t *Table) Abandon(intent Intent, now time.Time) {
	t.doubt(now.Add(doubtLife), intent.Names...)
	t.Release(intent.ID)
}

// InDoubt reports whether a read of the object must ask every member. The caller holds the exclusive lock.
func (t *Table) InDoubt(name Name) bool {
	for state := range t.states {
		for _, doubt := range state.Doubts {
			if (doubt.Name == name || doubt.Name == everyName) && !t.isSettled(doubt) {
				return true
			}
		}
	}
	return false
}

// Settle ends the Doubts about an object. The caller holds the exclusive lock, and has seen on every member that its own
// write is the latest.
func (t *Table) Settle(name Name) {
	for state := range t.states {
		for _, doubt := range state.Doubts {
			if doubt.Name == name && !t.isSettled(doubt) {
				t.own.Settled = append(t.own.Settled, doubt)
				t.own.Revision++
			}
		}
	}
}

func (t *Table) isSettled(doubt Doubt) bool {
	for state := range t.states {
		if slices.Contains(state.Settled, doubt) {
			return true
		}
	}
	return false
}

func (t *Table) doubt(until time.Time, names ...Name) {
	// A lone Garage has either stored a write or not.
	if len(t.view.Members) == 1 || len(names) == 0 {
		return
	}
	if len(t.own.Doubts)+len(names) > maxDoubts {
		for _, doubt := range t.own.Doubts {
			until = time.UnixMicro(max(until.UnixMicro(), doubt.Until))
		}
		t.own.Doubts = nil
		names = []Name{everyName}
	}
	for _, name := range names {
		t.own.Doubts = append(t.own.Doubts, Doubt{Name: name, Until: until.UnixMicro()})
	}
	t.own.Revision++
}

// dropDoubts removes this gateway's Doubts that are over or settled, and what it says about Doubts that nobody has.
func (t *Table) dropDoubts(now time.Time) {
	before := len(t.own.Doubts) + len(t.own.Settled)
	t.own.Doubts = slices.DeleteFunc(t.own.Doubts, func(doubt Doubt) bool { return doubt.isOver(now) || t.isSettled(doubt) })
	t.own.Settled = slices.DeleteFunc(t.own.Settled, func(settled Doubt) bool {
		for _, state := range t.others {
			if slices.Contains(state.Doubts, settled) {
				return false
			}
		}
		return true
	})
	if len(t.own.Doubts)+len(t.own.Settled) != before {
		t.own.Revision++
	}
}

// adoptStopped turns the Intents of stopped processes into Doubts of this one, and forgets the States that have been adopted.
func (t *Table) adoptStopped(now time.Time) {
	for process, state := range t.others {
		if !t.isAdopted(state) && t.view.hasStopped(state) {
			t.adopt(state, now)
		}
		if t.isAdopted(state) {
			delete(t.others, process)
		}
	}
}

func (t *Table) adopt(stopped State, now time.Time) {
	for _, intent := range stopped.Intents {
		t.doubt(now.Add(doubtLife), intent.Names...)
	}
	for _, doubt := range stopped.Doubts {
		// Garage may have been down for all of the Doubt's time, and catches up only after its start.
		until := max(doubt.Until, now.Add(startupDoubt).UnixMicro())
		if !t.isSettled(doubt) {
			t.doubt(time.UnixMicro(until), doubt.Name)
		}
	}
	if t.own.Adopted == nil {
		t.own.Adopted = map[string]uint64{}
	}
	t.own.Adopted[stopped.Process] = stopped.Revision
	t.own.Revision++
}

// isAdopted is false for a later revision than the adopted one, which may have Intents that nobody has adopted yet.
func (t *Table) isAdopted(stopped State) bool {
	for state := range t.states {
		if state.Adopted[stopped.Process] >= stopped.Revision {
			return true
		}
	}
	return false
}
