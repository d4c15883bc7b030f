// Package placement works out, for each member of the store, whether a new pod could run where its volume is. It judges
// by labels, taints and readiness, and leaves room and resources to the scheduler. It does no I/O.
package placement

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// Rules are what the flags ask of a store pod's node.
type Rules struct {
	Affinity    nodeaffinity.RequiredNodeAffinity
	Tolerations []corev1.Toleration
	// SpreadKey is the label in which the slots' nodes must differ, or empty.
	SpreadKey string
}

// Input is all that the sites depend on.
type Input struct {
	Rules Rules
	// Together is how close in time two nodes must go to have gone at once.
	Together time.Duration
	Record   v1alpha1.Cluster
	Observed *topology.ObservedState
	Nodes    []*corev1.Node
	// Volumes is keyed by the member's name.
	Volumes map[string]*corev1.PersistentVolume
}

// Sites returns each member's site by its name, and the memory for the next call.
func Sites(in Input, last Memory) (map[string]topology.Site, Memory) {
	now := in.Observed.Now
	memory := last.withNodes(in.Nodes, now, in.Together)
	nodes := map[string]*corev1.Node{}
	for _, node := range in.Nodes {
		nodes[node.Name] = node
	}
	sites := map[string]topology.Site{}
	for _, m := range in.Record.Members {
		var site topology.Site
		if topology.ShouldRun(m) {
			site = in.siteOf(m, in.occupiedByOthers(m, nodes))
		}
		if site.IsTied() {
			site.Since = memory.noteTie(last, m.Name, site)
			isDown := site.Away || in.Observed.Of(m).Node == nil
			site.AmongMany = isDown && memory.wentWithMany(site.Since, in.Together)
		}
		if pod := in.Observed.Of(m).Pod; pod != nil && pod.Host != "" {
			site.HostAway = nodes[pod.Host] == nil || !awaySince(nodes[pod.Host]).IsZero()
		}
		sites[m.Name] = site
	}
	return sites, memory
}

// occupiedByOthers returns the failure domains in which members of other slots have pods, each with such a member's name.
func (in Input) occupiedByOthers(m v1alpha1.Member, nodes map[string]*corev1.Node) map[string]string {
	occupied := map[string]string{}
	for _, other := range topology.Filter(in.Record.Members, topology.ShouldRun) {
		pod := in.Observed.Of(other).Pod
		if other.Slot == m.Slot || pod == nil || nodes[pod.Host] == nil {
			continue
		}
		if domain, has := nodes[pod.Host].Labels[in.Rules.SpreadKey]; has {
			occupied[domain] = other.Name
		}
	}
	return occupied
}

func (in Input) siteOf(m v1alpha1.Member, occupied map[string]string) topology.Site {
	volume := in.Volumes[m.Name]
	if volume == nil || volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return topology.Site{} // The volume follows the pod.
	}
	reaches := nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required)
	var hasFreeNode bool
	var best *home
	for _, node := range in.Nodes {
		candidate := home{node: node.Name, obstacle: in.Rules.obstacleOn(node, occupied)}
		// A member that is still on a dead node cannot hand its data over, whatever else is wrong with that node.
		if pod := in.Observed.Of(m).Pod; pod != nil && pod.Host == node.Name && !awaySince(node).IsZero() {
			candidate.obstacle, candidate.holdsPod = notReady(node), true
		}
		isFree := candidate.text == ""
		hasFreeNode = hasFreeNode || isFree
		if isHome, _ := reaches.Match(node); !isHome {
			continue
		}
		if isFree {
			return topology.Site{}
		}
		if best == nil || candidate.isLikelierThan(*best) {
			best = &candidate
		}
	}
	site := topology.Site{Obstacle: "its node is gone", Away: true, Since: in.Observed.Now, HasFreeNode: hasFreeNode}
	if best != nil {
		site.Obstacle = fmt.Sprintf("node %s %s", best.node, best.text)
		site.Lasting = best.lasting
		site.Away = !best.awaySince.IsZero()
		site.Since = cmp.Or(best.awaySince, site.Since)
	}
	return site
}

// home is a node that can mount a member's volume. A volume of a zone has many.
type home struct {
	node string
	obstacle
	// holdsPod is set for a dead node that the member's pod is still on.
	holdsPod bool
}

// isLikelierThan orders homes by how soon the member may run there again: the node that has its pod, then a cordoned one,
// then the last to go away.
func (h home) isLikelierThan(other home) bool {
	switch {
	case h.holdsPod != other.holdsPod:
		return h.holdsPod
	case h.lasting != other.lasting:
		return other.lasting
	case h.awaySince.IsZero() != other.awaySince.IsZero():
		return h.awaySince.IsZero()
	case !h.awaySince.Equal(other.awaySince):
		return h.awaySince.After(other.awaySince)
	}
	return h.node < other.node
}
