package writelock

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// peer is how far the exchange with one other member has come.
type peer struct {
	// sync is what the member last said of itself.
	sync Sync
	// stored gives, for each Sync, the last of our revisions that the member stored while it was at least that far.
	stored [Synced + 1]uint64
	// asked is set once a Message to it has been answered or has failed, and heard once one has been answered.
	asked, heard bool
	// outdated is set while the member runs a release that has no locks.
	outdated bool
}

func (t *Table) peer(node string) *peer {
	if t.peers[node] == nil {
		t.peers[node] = &peer{}
	}
	return t.peers[node]
}

// View returns the last one that was set.
func (t *Table) View() View { return t.view }

// SetView takes the store's present members.
func (t *Table) SetView(view View, now time.Time) {
	if view.Self != t.own.Node || view.Layout != t.own.Layout {
		t.own.Node = view.Self
		t.own.Layout = view.Layout
		t.own.Revision++
	}
	t.view = view
	t.update(now)
}

// NeedsView reports whether the gateway has not joined the store yet, or has heard of a layout that its View lacks.
func (t *Table) NeedsView() bool {
	return !slices.Contains(t.view.Members, t.view.Self) || t.isViewStale()
}

func (t *Table) isViewStale() bool {
	for _, state := range t.others {
		if state.Layout > t.view.Layout {
			return true
		}
	}
	return false
}

// Revision changes whenever the peers have something new to be told.
func (t *Table) Revision() uint64 { return t.own.Revision }

// IsBehind reports whether a member should be sent a Message.
func (t *Table) IsBehind(node string) bool {
	p := t.peer(node)
	return p.stored[p.sync] < t.own.Revision || (!p.heard && !p.outdated)
}

// MessageTo returns all that this gateway knows. The Message stays as it is when the table changes.
func (t *Table) MessageTo(node string) Message {
	states := slices.Collect(t.states)
	states[0].Intents = slices.Clone(t.own.Intents)
	states[0].Doubts = slices.Clone(t.own.Doubts)
	states[0].Settled = slices.Clone(t.own.Settled)
	states[0].Recovered = maps.Clone(t.own.Recovered)
	return Message{Version: MessageVersion, From: t.view.Self, To: node, Sync: t.sync, States: states}
}

// Answer stores a peer's Message, and returns the reply.
func (t *Table) Answer(m Message, now time.Time) (Message, error) {
	if err := t.merge(m); err != nil {
		return Message{}, err
	}
	t.update(now)
	return t.MessageTo(m.From), nil
}

// NoteReply stores the reply to a Message that was made at the given revision.
func (t *Table) NoteReply(revision uint64, reply Message, now time.Time) error {
	if err := t.merge(reply); err != nil {
		return err
	}
	p := t.peer(reply.From)
	p.heard = true
	p.noteStored(revision)
	t.update(now)
	return nil
}

// NoteOutdated is NoteReply for a member whose release has no locks. That one takes no conditional writes, and its
// successor will ask for our State before it does, so a plain write need not wait for it.
func (t *Table) NoteOutdated(node string, revision uint64, now time.Time) {
	p := t.peer(node)
	p.outdated = true
	p.sync = PartlySynced
	p.noteStored(revision)
	t.update(now)
}

// NoteSilence is called when a Message has got no reply.
func (t *Table) NoteSilence(node string, now time.Time) {
	t.peer(node).asked = true
	t.update(now)
}

func (p *peer) noteStored(revision uint64) {
	p.asked = true
	for sync := range p.sync + 1 {
		p.stored[sync] = max(p.stored[sync], revision)
	}
}

func (t *Table) merge(m Message) error {
	switch {
	case m.Version != MessageVersion || m.Sync > Synced:
		return fmt.Errorf("the message has format %d, and this gateway reads format %d", m.Version, MessageVersion)
	case m.To == "" || m.To != t.view.Self:
		return fmt.Errorf("the message is for the node %.16q, and this is %.16q", m.To, t.view.Self)
	}
	p := t.peer(m.From)
	p.sync = m.Sync
	p.outdated = false
	for _, state := range m.States {
		if state.Process != t.own.Process && state.Revision > t.others[state.Process].Revision {
			t.others[state.Process] = state
		}
	}
	return nil
}

// update draws the conclusions from whatever has just been learnt.
func (t *Table) update(now time.Time) {
	t.recoverStopped(now)
	t.dropDoubts(now)
	if sync := t.syncNow(); sync > t.sync {
		t.sync = sync
		t.own.Revision++
		// Nobody remembers what this member was writing when it stopped, as after all of them have stopped at once.
		if sync == Synced && len(t.own.Recovered) == 0 && !t.newVolume {
			t.doubt(now.Add(startupDoubt), everyName)
		}
	}
}

func (t *Table) syncNow() Sync {
	if t.NeedsView() {
		return Unsynced
	}
	sync := Synced
	for _, node := range t.view.Members {
		switch p := t.peer(node); {
		case node == t.view.Self || p.heard:
		case p.asked:
			sync = PartlySynced
		default:
			return Unsynced
		}
	}
	return sync
}
