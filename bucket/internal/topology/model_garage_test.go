package topology_test

import (
	"slices"
	"strconv"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// The simulated Garage promises no more than the real one. A write reaches only a quorum. Its metadata goes to every
// layout in use, and its block only to the current one. A new node gets nothing until the tables are synced, and a block
// worker looks idle while it waits.

// layoutHistory is shared by the nodes that have the same version.
type layoutHistory struct {
	version int64
	roles   map[string]topology.Role
	// older are the earlier versions that are still in use.
	older  []map[string]topology.Role
	staged bool
	// renewed is set if this version has the roles of the last.
	renewed bool
	// synced are the nodes that have pushed their tables under this version.
	synced           []string
	skipDead         bool
	allowMissingData bool
}

func (h *layoutHistory) stores(id string) bool { return h.roles[id].Capacity > 0 }

func (h *layoutHistory) unacknowledged() (ids []string) {
	for _, roles := range h.older {
		for id := range roles {
			if !h.skipDead && !slices.Contains(h.synced, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// process is one run of Garage. All of it is lost in a restart.
type process struct {
	runID   string
	started time.Time
	// connected is set once the daemon has told it where its peers are.
	connected bool

	tableRepairDue bool
	blockRepairRan bool
	// queued are the blocks to fetch, and failed those that no peer had.
	queued, failed writeSet
	attempts       int64

	// While frozen it answers nobody. While muted it answers the daemon, and none of its packets reaches a peer.
	frozen, muted bool
	// undigested are the rows that a comparison of tables does not see yet.
	undigested              writeSet
	syncCalls, syncFailures int64
	pause                   string
	pausedUntil             time.Time
}

func (o *objects) process() *process {
	if o.pod == nil {
		return nil
	}
	return o.pod.process
}

func (s *simulation) startGarage(o *objects) {
	v := o.volume
	if v.factor > o.pod.factor && !v.sealed {
		return // The replica refuses to start.
	}
	if v.factor != o.pod.factor {
		v.factor = o.pod.factor
		v.layout = &layoutHistory{}
	}
	s.runs++
	o.pod.process = &process{runID: strconv.Itoa(s.runs), started: s.now}
}

// isHeard needs both directions, as TCP does.
func (p *process) isHeard() bool { return p.connected && !p.frozen && !p.muted }

func (s *simulation) freeze(o *objects) {
	if p := o.process(); p != nil {
		p.frozen = true
	}
}

func (s *simulation) mute(o *objects) {
	if p := o.process(); p != nil {
		p.muted = true
	}
}

// corruptBlock spoils one block that two other replicas have, as a single fault.
func (s *simulation) corruptBlock(o *objects) {
	if !o.volume.exists() || s.writes == 0 {
		return
	}
	block := writeSet(1) << s.random.IntN(s.writes)
	hasIt := func(m v1alpha1.Member) bool {
		v := s.objectsOf(m).volume
		return topology.IsActive(m) && v.exists() && v.blocks&block != 0
	}
	if topology.Count(s.record.Members, hasIt) == topology.HighlyAvailable && o.volume.blocks&block != 0 {
		o.volume.blocks &^= block
		o.volume.rotten |= block
	}
}

// scrub finds the bad blocks, and has them fetched again.
func (s *simulation) scrub(o *objects) {
	if v := o.volume; v.rotten&v.blocks != 0 {
		s.reach("a bad block is repaired")
		v.rotten &^= v.blocks
	}
	o.process().queued |= o.volume.rotten & o.volume.metadata
}

// reachable returns the running nodes that o, which runs, is connected to, and o itself.
func (s *simulation) reachable(o *objects) []*objects {
	if !o.process().isHeard() {
		return []*objects{o}
	}
	nodes := make([]*objects, 0, 4)
	for _, other := range s.members {
		if p := other.process(); p != nil && p.isHeard() && other.pod.factor == o.pod.factor {
			nodes = append(nodes, other)
		}
	}
	return nodes
}

func hasNode(nodes []*objects, id string) bool {
	return slices.ContainsFunc(nodes, func(o *objects) bool { return o.volume.nodeID == id })
}

// isQuorum reports whether most of the nodes that store data under these roles are among the given ones.
func isQuorum(nodes []*objects, roles map[string]topology.Role, factor int32) bool {
	var count int32
	for _, o := range nodes {
		if roles[o.volume.nodeID].Capacity > 0 {
			count++
		}
	}
	return count > factor/2
}

// clientWrites sends a write to a random pod in the Service. It may miss any node, if enough others take it.
func (s *simulation) clientWrites() {
	if len(s.members) == 0 {
		return
	}
	entry := s.members[s.random.IntN(len(s.members))]
	if entry.process() == nil || !entry.pod.inService || entry.process().frozen {
		return
	}
	if s.pauseOf(entry) != "" {
		s.reached["a write is refused in a pause"]++
		return
	}
	layout := entry.volume.layout
	nodes := s.reachable(entry)
	missesReplica := s.chance(70)
	if missesReplica {
		missed := s.random.IntN(len(nodes))
		nodes = slices.Delete(nodes, missed, missed+1)
	}
	inUse := append(slices.Clone(layout.older), layout.roles)
	for _, roles := range inUse {
		if !isQuorum(nodes, roles, entry.pod.factor) {
			return
		}
	}
	if missesReplica {
		s.reached["a write misses a replica"]++
	}

	write := writeSet(1) << s.writes
	s.writes++
	// After a reset the old pods serve until they are stopped. What they take is part of the loss that was accepted.
	isOfThisStore := func(m v1alpha1.Member) bool { return topology.HasRole(m) && layout.stores(m.NodeID) }
	if slices.ContainsFunc(s.record.Members, isOfThisStore) {
		s.promised |= write
	}
	for _, o := range nodes {
		v := o.volume
		if slices.ContainsFunc(inUse, func(roles map[string]topology.Role) bool { return roles[v.nodeID].Capacity > 0 }) {
			v.metadata |= write
			o.process().undigested |= write
		}
		if layout.stores(v.nodeID) {
			v.blocks |= write
			s.logf("write %b reaches %s", write, o.name)
		}
	}
}

// runGarage is the nodes' background work.
func (s *simulation) runGarage() {
	for _, o := range s.members {
		p := o.process()
		if p == nil {
			continue
		}
		if s.progresses(30) {
			p.frozen, p.muted = false, false
		}
		if p.frozen {
			continue
		}
		if s.progresses(25) {
			p.undigested = 0
			s.scrub(o)
		}
		peers := s.reachable(o)
		for _, peer := range peers {
			if peer.volume.layout.version > o.volume.layout.version && s.progresses(90) {
				o.volume.layout = peer.volume.layout
			}
		}
		if s.progresses(60) {
			s.syncTables(o, peers)
		}
		if s.progresses(50) {
			fetchBlocks(o, peers)
		}
		retireOlderLayouts(o, peers)
	}
}

// syncTables pushes a node's metadata after a repair or a change of layout. It fails unless all receivers are up.
func (s *simulation) syncTables(o *objects, peers []*objects) {
	layout := o.volume.layout
	if layout.renewed {
		s.compareTables(o, peers)
	}
	layoutChanged := !layout.renewed && len(layout.older) > 0 && !slices.Contains(layout.synced, o.volume.nodeID)
	if !layoutChanged && !o.process().tableRepairDue {
		return
	}
	var receivers int32
	for _, peer := range peers {
		if layout.stores(peer.volume.nodeID) {
			peer.volume.metadata |= o.volume.metadata
			receivers++
		}
	}
	if receivers == o.pod.factor {
		o.process().tableRepairDue = false
		layout.synced = append(layout.synced, o.volume.nodeID)
	}
}

func fetchBlocks(o *objects, peers []*objects) {
	p := o.process()
	for _, peer := range peers {
		o.volume.blocks |= p.queued & peer.volume.blocks
	}
	p.attempts += p.queued.count()
	p.failed = (p.failed | p.queued) &^ o.volume.blocks
	p.queued = 0
}

// retireOlderLayouts ends their use once every node of theirs has synced, or is dead and may be skipped.
func retireOlderLayouts(o *objects, peers []*objects) {
	layout := o.volume.layout
	if layout.allowMissingData {
		layout.older = nil // Garage then counts every node as synced, the live ones too.
		return
	}
	for _, roles := range layout.older {
		var deadWithData int32
		for id, role := range roles {
			switch {
			case slices.Contains(layout.synced, id):
			case hasNode(peers, id) || !layout.skipDead:
				return
			case role.Capacity > 0:
				deadWithData++
			}
		}
		if deadWithData > o.pod.factor/2 {
			return
		}
	}
	layout.older = nil
}

// describeNode is what the admin API says of a running node.
func (s *simulation) describeNode(o *objects) *topology.Node {
	layout := o.volume.layout
	peers := s.reachable(o)
	node := &topology.Node{
		ID:            o.volume.nodeID,
		LayoutVersion: layout.version,
		HasQuorum:     isQuorum(peers, layout.roles, o.pod.factor),
		Peers:         map[string]topology.Peer{},
		CanPause:      true,
		Paused:        s.pauseOf(o) != "",
	}
	for _, roles := range layout.older {
		for id, role := range roles {
			_, hasRole := layout.roles[id]
			node.Peers[id] = topology.Peer{Draining: node.Peers[id].Draining || (role.Capacity > 0 && !hasRole)}
		}
	}
	for _, peer := range peers {
		id := peer.volume.nodeID
		node.Peers[id] = topology.Peer{Up: true, Draining: node.Peers[id].Draining}
	}
	return node
}

// answerResyncCall makes one call of a proof. The sources and the target all run.
func answerResyncCall(call topology.Call, sources []*objects, target *objects, e *topology.Evidence) {
	rowsOf := func(o *objects) topology.TableRows { return topology.TableRows{"object": o.volume.metadata.count()} }
	p := target.process()
	switch call {
	case topology.CountSourceRows:
		var counts []topology.TableRows
		for _, source := range sources {
			counts = append(counts, rowsOf(source))
		}
		e.SourceRows = topology.MostRows(counts)
	case topology.RepairSourceTables:
		for _, source := range sources {
			source.process().tableRepairDue = true
		}
	case topology.ListSourceWorkers:
		if slices.ContainsFunc(sources, func(o *objects) bool { return o.process().tableRepairDue }) {
			e.Workers = []garage.Worker{{Name: "object sync", State: garage.WorkerBusy}}
		}
	case topology.CountTargetRows:
		e.TargetRows = rowsOf(target)
	case topology.ReadResyncCounts:
		e.Counts = garage.ResyncCounts{Blocks: target.volume.metadata.count(), Attempts: p.attempts, Failing: p.failed.count()}
	case topology.RepairBlocks:
		p.blockRepairRan = true
		p.queued = target.volume.metadata
	case topology.ListTargetWorkers:
		if p.blockRepairRan {
			e.Workers = []garage.Worker{{Name: "Block repair worker", State: garage.WorkerDone}}
		}
	case topology.FindMissingBlocks:
		e.MissingBlocks = int((p.failed & target.volume.metadata).count())
	case topology.RetryMissingBlocks:
		p.queued |= p.failed
	}
}
