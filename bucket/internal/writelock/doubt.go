package writelock

import (
	"cmp"
	"slices"
	"time"
)

const (
	// doubtLife allows for three of the passes, ten minutes apart, in which Garage's nodes compare their tables.
	doubtLife = 30 * time.Minute
	// startupDoubt allows for the pass that a node makes 20 s after its start.
	startupDoubt = time.Minute
	// maxDoubts keeps Messages small. Beyond it every name is in doubt.
	maxDoubts = 200
)

// Abandon is Release for a write whose outcome is not known.
func (t *Table) Abandon(intent Intent, now time.Time) {
	t.doubt(now.Add(doubtLife), intent.Names...)
	t.Release(intent.ID)
}

// InDoubt reports whether a read of the object must ask every member. The caller holds the exclusive lock.
func (t *Table) InDoubt(name Name) bool { return t.WasCutShort(name) || t.WasCutShort(everyName) }

// WasCutShort reports whether a Doubt names this very object.
func (t *Table) WasCutShort(name Name) bool {
	for state := range t.states {
		for _, doubt := range state.Doubts {
			if doubt.Name == name && !t.isSettled(doubt) {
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
	for _, name := range names {
		t.own.Doubts = append(t.own.Doubts, Doubt{Name: name, Until: until.UnixMicro()})
	}
	// Of each name, keep the Doubt that lasts longest.
	slices.SortFunc(t.own.Doubts, func(a, b Doubt) int { return cmp.Compare(b.Until, a.Until) })
	longest := t.own.Doubts[0].Until
	slices.SortStableFunc(t.own.Doubts, func(a, b Doubt) int { return cmp.Compare(a.Name, b.Name) })
	t.own.Doubts = slices.CompactFunc(t.own.Doubts, func(a, b Doubt) bool { return a.Name == b.Name })
	if len(t.own.Doubts) > maxDoubts {
		t.own.Doubts = []Doubt{{Name: everyName, Until: longest}}
	}
	t.own.Revision++
}

// Expire ends this gateway's Doubts that are over. Call it now and then: only their author can end them, since only
// while it runs has its Garage passed the write on.
func (t *Table) Expire(now time.Time) { t.dropDoubts(now) }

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

// recoverStopped turns the Intents of stopped processes into Doubts of this one, and forgets the States that have been recovered.
func (t *Table) recoverStopped(now time.Time) {
	for process, state := range t.others {
		if !t.isRecovered(state) && t.view.hasStopped(state) {
			t.recover(state, now)
		}
		if t.isRecovered(state) {
			delete(t.others, process)
		}
	}
}

func (t *Table) recover(stopped State, now time.Time) {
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
	if t.own.Recovered == nil {
		t.own.Recovered = map[string]uint64{}
	}
	t.own.Recovered[stopped.Process] = stopped.Revision
	t.own.Revision++
}

// isRecovered is false for a later revision than the recovered one, which may have Intents that nobody has recovered yet.
func (t *Table) isRecovered(stopped State) bool {
	for state := range t.states {
		if state.Recovered[stopped.Process] >= stopped.Revision {
			return true
		}
	}
	return false
}
