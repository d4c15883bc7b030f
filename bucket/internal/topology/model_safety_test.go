package topology_test

import (
	"math/bits"
	"slices"
	"time"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// writeSet has a bit for each write of a history.
type writeSet uint64

func (w writeSet) count() int64 { return int64(bits.OnesCount64(uint64(w))) }

// contents is what one or more volumes hold. A write can be read only with both its metadata and its block.
type contents struct{ metadata, blocks writeSet }

func (c contents) plus(other contents) contents {
	return contents{metadata: c.metadata | other.metadata, blocks: c.blocks | other.blocks}
}

func (c contents) readable() writeSet { return c.metadata & c.blocks }

// truth is what the daemon cannot see.
type truth struct {
	writes int
	// promised are the acknowledged writes whose loss no operator has accepted.
	promised writeSet
}

// heldBy sums up the volumes of the members that have a role, leaving out those that were destroyed by the given time.
func (s *simulation) heldBy(record v1alpha1.Cluster, asOf time.Time) contents {
	var held contents
	for _, m := range record.Members {
		if v := s.volumeOfNode(m.NodeID); topology.HasRole(m) && v.existedAt(asOf) {
			held = held.plus(v.contents)
		}
	}
	return held
}

// checkRecordChange fails if a member loses its role while its volume has, or had, the only copy of a write. A volume that
// was destroyed after the observation still counts as a copy, since no daemon could have known.
func (s *simulation) checkRecordChange(last, next v1alpha1.Cluster, observed *topology.ObservedState) {
	kept := s.heldBy(next, observed.Now)
	all := kept
	for _, m := range topology.Filter(last.Members, topology.HasRole) {
		keepsRole := slices.ContainsFunc(next.Members, func(n v1alpha1.Member) bool { return n.Name == m.Name && topology.HasRole(n) })
		if !keepsRole {
			all = all.plus(s.volumeOfNode(m.NodeID).contents)
		}
	}
	givenUp := s.promised & all.readable() &^ kept.readable()
	accepted := observed.ResetAccepted || observed.RebuildAccepted
	switch {
	case accepted && all != kept:
		s.forget(s.promised &^ kept.readable())
	case givenUp != 0:
		s.failf("the record gives up the only copy of writes %b", givenUp)
	}
}

// forget stands for the operator who deletes the objects whose loss they accepted.
func (s *simulation) forget(writes writeSet) {
	s.promised &^= writes
	for _, v := range s.volumes {
		v.metadata &^= writes
	}
}

// checkDispensable fails if the volume has part of a write that never reached the members that remain.
func (s *simulation) checkDispensable(v *volume, action string) {
	if v == nil {
		return
	}
	others := v1alpha1.Cluster{Members: topology.Filter(s.record.Members, func(m v1alpha1.Member) bool { return m.NodeID != v.nodeID })}
	kept := s.heldBy(others, time.Time{})
	if only := s.promised & kept.plus(v.contents).readable() &^ kept.readable(); only != 0 {
		s.failf("volume %s %s with the only copy of writes %b", v.name, action, only)
	}
}

// checkNothingIsLost is for a store at rest.
func (s *simulation) checkNothingIsLost() {
	if lost := s.promised &^ s.heldBy(s.record, s.now).readable(); lost != 0 {
		s.failf("the store is at rest without writes %b, and no operator accepted that", lost)
	}
}

// checkTakesWrites is for a store at rest.
func (s *simulation) checkTakesWrites() {
	for _, m := range s.record.Members {
		if o := s.objectsOf(m); o.process() != nil && s.pauseOf(o) != "" {
			s.failf("the store is at rest, and %s refuses writes", m.Name)
		}
	}
}
