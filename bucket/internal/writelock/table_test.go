package writelock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

const object, otherObject Name = 7, 9

// store is a set of gateways whose messages arrive only when a test says so.
type store struct {
	*testing.T
	now    time.Time
	view   View
	tables map[string]*Table
	ids    uint64
	// newVolumes holds for the gateways that start from now on.
	newVolumes bool
}

// newStore returns gateways that have all heard from each other, long enough ago for nothing to be in doubt.
func newStore(t *testing.T, nodes ...string) *store {
	s := &store{T: t, now: time.Unix(1e9, 0), view: View{Layout: 1, Voters: nodes, Members: nodes}, tables: map[string]*Table{}}
	for _, node := range nodes {
		s.start(node)
	}
	s.exchangeAll(nodes...)
	s.now = s.now.Add(startupDoubt)
	s.exchangeAll(nodes...)
	return s
}

func (s *store) start(node string) {
	s.ids++
	s.tables[node] = NewTable(node+string(rune('0'+s.ids)), s.newVolumes)
	s.refresh(node)
}

func (s *store) refresh(nodes ...string) {
	for _, node := range nodes {
		view := s.view
		view.Self = node
		s.tables[node].SetView(view, s.now)
	}
}

func (s *store) exchange(from, to string) {
	revision := s.tables[from].Revision()
	reply, err := s.tables[to].Answer(s.tables[from].MessageTo(to), s.now)
	require.NoError(s, err)
	require.NoError(s, s.tables[from].NoteReply(revision, reply, s.now))
}

func (s *store) exchangeAll(nodes ...string) {
	for range 3 {
		for _, from := range nodes {
			for _, to := range nodes {
				if from != to {
					s.exchange(from, to)
				}
			}
		}
	}
}

func (s *store) intent(exclusive bool, names ...Name) Intent {
	s.ids++
	return Intent{ID: s.ids, Names: names, Exclusive: exclusive, Since: int64(s.ids)}
}

// try asks for a lock on the first node, which reaches only the others that are named.
func (s *store) try(intent Intent, node string, reached ...string) Verdict {
	for range 2 {
		s.tables[node].Try(intent)
		for _, to := range reached {
			s.exchange(node, to)
		}
	}
	return s.tables[node].Try(intent)
}

func (s *store) hold(exclusive bool, node string, reached ...string) Intent {
	intent := s.intent(exclusive, object)
	require.Equal(s, Granted, s.try(intent, node, reached...))
	return intent
}

const shared, exclusive = false, true

func TestWhoGetsALock(t *testing.T) {
	for _, test := range []struct {
		name string
		play func(*store) Verdict
		want Verdict
	}{
		{"one peer is enough", func(s *store) Verdict { return s.try(s.intent(exclusive, object), "a", "b") }, Granted},
		{"no peer is too few, even for a plain write", func(s *store) Verdict { return s.try(s.intent(shared, object), "a") }, Unconfirmed},
		{"plain writes do not wait for each other", func(s *store) Verdict {
			s.hold(shared, "a", "b")
			return s.try(s.intent(shared, object), "c", "b")
		}, Granted},
		{"a conditional write learns of a plain one through their common peer", func(s *store) Verdict {
			s.hold(shared, "a", "b")
			return s.try(s.intent(exclusive, object), "c", "b")
		}, Contended},
		{"a batch of deletions waits for a conditional write of any of its objects", func(s *store) Verdict {
			s.hold(exclusive, "a", "b")
			return s.try(s.intent(shared, otherObject, object), "c", "b")
		}, Contended},
		{"another object is free", func(s *store) Verdict {
			s.hold(exclusive, "a", "b")
			return s.try(s.intent(exclusive, otherObject), "c", "b")
		}, Granted},
		{"the lock of a frozen gateway never runs out", func(s *store) Verdict {
			s.hold(exclusive, "a", "b")
			s.now = s.now.Add(1000 * time.Hour)
			return s.try(s.intent(exclusive, object), "c", "b")
		}, Contended},
		{"a lock ends when its holder's successor is heard", func(s *store) Verdict {
			s.hold(exclusive, "a", "b")
			s.start("a")
			return s.try(s.intent(exclusive, object), "b", "a", "c")
		}, Granted},
		{"a lock ends when its holder has left the store", func(s *store) Verdict {
			s.hold(exclusive, "a", "b")
			s.view = View{Layout: 2, Voters: []string{"b", "c", "d"}, Members: []string{"b", "c", "d"}}
			s.refresh("b", "c")
			return s.try(s.intent(exclusive, object), "c", "b")
		}, Granted},
		{"a holder that has left the layout but still runs keeps its lock", func(s *store) Verdict {
			s.hold(exclusive, "a", "b")
			s.view = View{Layout: 2, Voters: []string{"b", "c", "d"}, Members: []string{"b", "c", "d"}, Connected: []string{"a"}}
			s.refresh("b", "c")
			return s.try(s.intent(exclusive, object), "c", "b")
		}, Contended},
		{"a restarted peer that has not heard everyone does not count for a conditional write", func(s *store) Verdict {
			s.hold(shared, "a", "b")
			s.start("b")
			s.exchange("b", "c")
			s.tables["b"].NoteSilence("a", s.now)
			return s.try(s.intent(exclusive, object), "c", "b")
		}, Unconfirmed},
		{"but it does for a plain one", func(s *store) Verdict {
			s.start("b")
			s.exchange("b", "c")
			s.tables["b"].NoteSilence("a", s.now)
			return s.try(s.intent(shared, object), "c", "b")
		}, Granted},
		{"and for an abort", func(s *store) Verdict {
			s.start("b")
			s.exchange("b", "c")
			s.tables["b"].NoteSilence("a", s.now)
			abort := s.intent(exclusive, object)
			abort.BestEffort = true
			return s.try(abort, "c", "b")
		}, Granted},
		{"a restarted peer that has not asked everyone counts for nothing", func(s *store) Verdict {
			s.start("b")
			return s.try(s.intent(shared, object), "c", "b")
		}, Unconfirmed},
		{"a gateway that has heard of a newer layout waits to see it", func(s *store) Verdict {
			s.view.Layout = 2
			s.refresh("b")
			return s.try(s.intent(shared, object), "a", "b")
		}, Unconfirmed},
		{"of two that see each other the earlier goes first", func(s *store) Verdict {
			earlier, later := s.intent(exclusive, object), s.intent(exclusive, object)
			s.tables["a"].Try(earlier)
			require.Equal(s, Contended, s.try(later, "b", "a"))
			return s.try(earlier, "a", "b")
		}, Granted},
	} {
		t.Run(test.name, func(t *testing.T) { require.Equal(t, test.want, test.play(newStore(t, "a", "b", "c"))) })
	}
}

func TestALoneGatewayNeedsNobodyAndDoubtsNothing(t *testing.T) {
	s := newStore(t, "a")
	s.start("a")
	held := s.hold(exclusive, "a")
	require.Equal(t, Contended, s.try(s.intent(shared, object), "a"))
	s.tables["a"].Abandon(held, s.now)
	require.False(t, s.tables["a"].InDoubt(object))
}

func TestDuringAnUpgradeOnlyPlainWritesPass(t *testing.T) {
	s := newStore(t, "a", "b", "c")
	s.start("a")
	table := s.tables["a"]
	for wants, verdict := range map[bool]Verdict{shared: Granted, exclusive: Unconfirmed} {
		intent := s.intent(wants, object)
		table.Try(intent)
		for range 2 {
			table.NoteOutdated("b", table.Revision(), s.now)
			table.NoteOutdated("c", table.Revision(), s.now)
		}
		require.Equal(t, verdict, table.Try(intent))
		require.False(t, table.IsBehind("b"), "an outdated member is not asked again and again")
		table.Release(intent.ID)
	}
}

func TestWhenAnObjectIsInDoubt(t *testing.T) {
	all := []string{"a", "b", "c"}
	abandon := func(s *store) {
		s.tables["a"].Abandon(s.hold(shared, "a", "b"), s.now)
		s.exchangeAll(all...)
	}
	for _, test := range []struct {
		name string
		play func(*store)
		want bool
	}{
		{"not after a write that has ended", func(s *store) { s.tables["a"].Release(s.hold(shared, "a", "b").ID) }, false},
		{"after a write whose outcome is not known", abandon, true},
		{"after its writer was killed", func(s *store) { s.hold(shared, "a", "b"); s.start("a") }, true},
		{"still after the doubter has restarted", func(s *store) { abandon(s); s.start("a") }, true},
		{"not after an idle gateway has restarted", func(s *store) { s.start("a") }, false},
		{"after all gateways have restarted at once", func(s *store) { s.start("a"); s.start("b"); s.start("c") }, true},
		{"not in a store that is new", func(s *store) { s.newVolumes = true; s.start("a"); s.start("b"); s.start("c") }, false},
		{"not once Garage has had time to copy the write", func(s *store) { abandon(s); s.now = s.now.Add(doubtLife) }, false},
		{"not once another gateway has written it anew", func(s *store) { abandon(s); s.tables["b"].Settle(object) }, false},
		{"still after another object was written anew", func(s *store) { abandon(s); s.tables["b"].Settle(otherObject) }, true},
		{"not when another object fails again and again", func(s *store) {
			for range maxDoubts + 1 {
				s.tables["a"].Abandon(s.intent(shared, otherObject), s.now)
			}
		}, false},
		{"when too many other objects are", func(s *store) {
			for i := range Name(maxDoubts + 1) {
				s.tables["a"].Abandon(s.intent(shared, 100+i), s.now)
			}
		}, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newStore(t, all...)
			test.play(s)
			s.exchangeAll(all...)
			require.Equal(t, test.want, s.tables["c"].InDoubt(object))

			s.now = s.now.Add(doubtLife)
			s.exchangeAll(all...)
			for _, state := range s.tables["c"].MessageTo("a").States {
				require.Empty(t, state.Doubts)
				require.Empty(t, state.Settled)
			}
			require.Len(t, s.tables["c"].others, 2, "stopped processes are forgotten")
		})
	}
}

func TestAnIdleGatewayTellsItsPeersWhenADoubtIsOver(t *testing.T) {
	s := newStore(t, "a", "b", "c")
	s.tables["a"].Abandon(s.hold(shared, "a", "b"), s.now)
	s.exchangeAll("a", "b", "c")
	s.tables["a"].Expire(s.now.Add(doubtLife - time.Second))
	require.False(t, s.tables["a"].IsBehind("b"))
	s.tables["a"].Expire(s.now.Add(doubtLife))
	require.True(t, s.tables["a"].IsBehind("b"))
	s.exchange("a", "b")
	require.False(t, s.tables["b"].InDoubt(object))
}

func TestAMessageForAnotherNodeOrInALaterFormatIsRefused(t *testing.T) {
	s := newStore(t, "a", "b", "c")
	_, err := s.tables["b"].Answer(s.tables["a"].MessageTo("c"), s.now)
	require.ErrorContains(t, err, `is for the node "c"`)
	later := s.tables["a"].MessageTo("b")
	later.Version++
	_, err = s.tables["b"].Answer(later, s.now)
	require.ErrorContains(t, err, "format 2")
}

// Gateways of different releases must agree on it.
func TestTheNameOfAnObjectIsPinned(t *testing.T) {
	require.Equal(t, Name(0x813c78281fb6033b), NameOf(accesskey.BucketID{1}, "state/lock"))
}

func TestWhoIsAMember(t *testing.T) {
	status := garage.Status{LayoutVersion: 4, Nodes: []garage.Node{
		{ID: "serves", Role: &garage.Role{}, Up: true}, {ID: "down", Role: &garage.Role{}}, {ID: "drains", Draining: true}, {ID: "joins", Up: true},
	}}
	require.Equal(t, View{
		Self: "serves", Layout: 4, Voters: []string{"serves", "down"}, Members: []string{"serves", "down", "drains"}, Connected: []string{"serves", "joins"},
	}, ViewOf("serves", status))
}
