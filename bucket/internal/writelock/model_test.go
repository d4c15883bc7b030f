package writelock

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var histories = flag.Int("histories", 400, "how many random histories the model plays")

// model plays three gateways over a network that delays, reorders, loses and partitions. A gateway that takes no step is
// as good as frozen. One at a time is killed, or replaced by a new member.
type model struct {
	*testing.T
	seed     int
	random   *rand.Rand
	now      time.Time
	view     View
	gateways []*modelGateway
	// network holds what happens when each message under way arrives.
	network []func()
	// cut is a pair of nodes that cannot reach each other.
	cut    [2]string
	serial uint64
	grants int
}

type modelGateway struct {
	node   string
	table  *Table
	writes []*modelWrite
	dead   bool
}

type modelWrite struct {
	intent  Intent
	granted bool
}

func TestNoHistoryGrantsTwoConflictingLocksOrStalls(t *testing.T) {
	grants := 0
	for seed := range *histories {
		nodes := []string{"a", "b", "c"}
		m := &model{T: t, seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 0)), now: time.Unix(1e9, 0), view: View{Layout: 1, Voters: nodes, Members: nodes}}
		for _, node := range nodes {
			m.gateways = append(m.gateways, m.start(node))
		}
		for range 1500 {
			m.step()
		}
		grants += m.grants
		m.drain()
	}
	t.Logf("%d locks were granted", grants)
	require.Greater(t, grants, 10**histories, "too few locks were granted for the histories to prove anything")
}

func (m *model) start(node string) *modelGateway {
	m.serial++
	g := &modelGateway{node: node, table: NewTable(fmt.Sprint(node, "/", m.serial), false)}
	m.refresh(g)
	return g
}

func (m *model) refresh(g *modelGateway) {
	view := m.view
	view.Self = g.node
	g.table.SetView(view, m.now)
}

func (m *model) step() {
	m.now = m.now.Add(time.Millisecond)
	at := m.random.IntN(len(m.gateways))
	g := m.gateways[at]
	switch roll := m.random.IntN(100); {
	case roll < 8 && len(g.writes) < 3:
		m.serial++
		intent := Intent{ID: m.serial, Names: []Name{Name(1 + m.random.IntN(4))}, Exclusive: m.random.IntN(2) == 0, Since: int64(m.serial) + m.random.Int64N(8)}
		g.writes = append(g.writes, &modelWrite{intent: intent})
	case roll < 30:
		m.tryAll(g)
	case roll < 36 && len(g.writes) > 0:
		// Some give up before they have their lock.
		if write := g.writes[m.random.IntN(len(g.writes))]; write.granted || m.random.IntN(10) == 0 {
			m.finish(g, write)
		}
	case roll < 55:
		if peers := g.table.View().Peers(); len(peers) > 0 {
			m.send(g, peers[m.random.IntN(len(peers))])
		}
	case roll < 95 && len(m.network) > 0:
		i := m.random.IntN(len(m.network))
		arrive := m.network[i]
		m.network = slices.Delete(m.network, i, i+1)
		if m.random.IntN(8) > 0 {
			arrive()
		}
	case roll < 97:
		m.refresh(g)
	case roll == 97 && m.isRecovered():
		g.dead = true
		m.gateways[at] = m.start(g.node)
	case roll == 98 && m.isRecovered():
		m.changeLayout()
	case roll == 99:
		m.cut = [2]string{g.node, m.gateways[m.random.IntN(len(m.gateways))].node}
	}
}

// isRecovered reports whether the last fault is over.
func (m *model) isRecovered() bool {
	return !slices.ContainsFunc(m.gateways, func(g *modelGateway) bool {
		return g.table.sync < Synced || g.table.View().Layout < m.view.Layout
	})
}

// changeLayout lets a new member take over from one that goes on writing, or ends that one.
func (m *model) changeLayout() {
	if len(m.gateways) > len(m.view.Voters) {
		m.gateways[0].dead = true
		m.gateways = m.gateways[1:]
		m.view.Members = m.view.Voters
		return
	}
	node := fmt.Sprint("n", m.view.Layout)
	members := append(slices.Clone(m.view.Voters), node)
	m.view = View{Layout: m.view.Layout + 1, Voters: members[1:], Members: members}
	m.gateways = append(m.gateways, m.start(node))
}

func (m *model) send(from *modelGateway, node string) {
	message, revision := from.table.MessageTo(node), from.table.Revision()
	at := slices.IndexFunc(m.gateways, func(g *modelGateway) bool { return g.node == node })
	if at < 0 || m.cut == [2]string{from.node, node} || m.cut == [2]string{node, from.node} {
		return
	}
	// A connection leads to one process, and what a process has sent may arrive after its death.
	to := m.gateways[at]
	m.network = append(m.network, func() {
		if to.dead {
			return
		}
		reply, err := to.table.Answer(message, m.now)
		require.NoError(m, err)
		m.network = append(m.network, func() { require.NoError(m, from.table.NoteReply(revision, reply, m.now)) })
	})
}

func (m *model) tryAll(g *modelGateway) {
	for _, write := range g.writes {
		if write.granted || g.table.Try(write.intent) != Granted {
			continue
		}
		for _, holder := range m.gateways {
			for _, held := range holder.writes {
				if held.granted && held.intent.conflictsWith(write.intent) {
					m.Fatalf("seed %d: %s got %+v while %s holds %+v", m.seed, g.node, write.intent, holder.node, held.intent)
				}
			}
		}
		write.granted = true
		m.grants++
	}
}

func (m *model) finish(g *modelGateway, write *modelWrite) {
	if write.granted && m.random.IntN(4) == 0 {
		g.table.Abandon(write.intent, m.now)
	} else {
		g.table.Release(write.intent.ID)
	}
	g.writes = slices.DeleteFunc(g.writes, func(w *modelWrite) bool { return w == write })
}

// drain ends the faults. Sending only what IsBehind asks for, every write must get its lock, and then all must fall silent.
func (m *model) drain() {
	m.cut = [2]string{}
	for range 100 {
		for len(m.network) > 0 {
			arrive := m.network[0]
			m.network = m.network[1:]
			arrive()
		}
		busy := false
		for _, g := range m.gateways {
			m.refresh(g)
			m.tryAll(g)
			for _, write := range slices.Clone(g.writes) {
				busy = true
				if write.granted {
					m.finish(g, write)
				}
			}
			for _, node := range g.table.View().Peers() {
				if g.table.IsBehind(node) {
					busy = true
					m.send(g, node)
				}
			}
		}
		if !busy {
			return
		}
	}
	m.Fatalf("seed %d: the gateways do not come to rest", m.seed)
}
