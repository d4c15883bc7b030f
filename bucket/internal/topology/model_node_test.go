package topology_test

import (
	"slices"
	"time"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// Every volume is tied to a Kubernetes node of its own, and a free one is always at hand.

const modelReplaceAfter = 2 * tt.Settle

// host is the node of one volume.
type host struct {
	// diedAt is zero while it is ready.
	diedAt time.Time
	// closed is set once it takes no new pod, being retired or outside the placement.
	closed bool
}

func (v *volume) isOnDeadNode() bool { return v != nil && !v.diedAt.IsZero() }

func (s *simulation) killNode(o *objects) {
	if o.volume != nil && !o.volume.isOnDeadNode() {
		o.volume.diedAt = s.now
		s.killContainer(o)
	}
}

func (s *simulation) reviveNodes() {
	for _, v := range s.volumes {
		v.diedAt = time.Time{}
	}
}

func (s *simulation) retireNode(o *objects) {
	if o.volume != nil {
		o.volume.closed = true
	}
}

func (s *simulation) changePlacement() {
	for _, o := range s.members {
		s.retireNode(o)
	}
	s.flags.image++ // The placement is part of the pods' configuration.
	s.restartDaemon()
}

// deletePod leaves a pod on a dead node terminating, as Kubernetes does.
func (o *objects) deletePod() {
	if o.pod != nil && o.pod.scheduled && o.volume.isOnDeadNode() {
		o.pod.terminating = true
		return
	}
	o.pod = nil
}

func (s *simulation) siteOf(o *objects) topology.Site {
	switch v := o.volume; {
	case v.isOnDeadNode():
		return topology.Site{Obstacle: "dead", Since: v.diedAt, Away: true, HasFreeNode: true, HostAway: o.pod != nil && o.pod.scheduled}
	case v != nil && v.closed:
		return topology.Site{Obstacle: "closed", Since: tt.Now, Lasting: true, HasFreeNode: true}
	}
	return topology.Site{}
}

// replaceMember is `platformd bucket store replace` without --force.
func (s *simulation) replaceMember(o *objects) {
	ready := topology.Filter(s.record.Members, func(m v1alpha1.Member) bool { return s.isReady(s.objectsOf(m)) })
	switch topology.DecideReplacement(s.record, o.name, topology.Names(ready)) {
	case topology.ReplacementMoves:
		o.request = topology.MoveRequested
	case topology.ReplacementGivesUp:
		s.reach("a member is given up on request")
		o.request = topology.GiveUpRequested
	}
}

// helpStranded is the operator who acts only where the store must not: when more than one copy is in doubt. They open a
// closed node again, and give up the members on dead ones.
func (s *simulation) helpStranded() {
	isStranded := func(m v1alpha1.Member) bool {
		o := s.objectsOf(m)
		return o.volume.isOnDeadNode() || (o.volume != nil && o.volume.closed && (o.pod == nil || !o.pod.scheduled))
	}
	holders := topology.Filter(s.record.Members, topology.HasRole)
	if !slices.ContainsFunc(holders, isStranded) {
		return
	}
	inDoubt := topology.Filter(holders, func(m v1alpha1.Member) bool { return isStranded(m) || !s.hasOwnVolume(m) })
	if len(inDoubt) == 1 && s.hasOwnVolume(inDoubt[0]) && topology.IsSurvivable(s.record, inDoubt) {
		return
	}
	for _, m := range topology.Filter(holders, isStranded) {
		if o := s.objectsOf(m); o.volume.isOnDeadNode() {
			s.reach("a member is given up by force")
			o.request = topology.GiveUpRequested
		} else {
			o.volume.closed = false
		}
	}
}
