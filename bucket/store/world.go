package store

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// world is what one pass has observed.
type world struct {
	now     time.Time
	members map[string]*parts
	demand  Demand
	// class is the StorageClass for new claims. If there is none, classFault says why.
	class, classFault string
	// layout is the newest that any member holds, or nil when none answers.
	layout *layout
	// reset and rebuild are set when an operator has accepted a loss.
	reset, rebuild bool
}

// parts is what exists of one member. Any pointer may be nil.
type parts struct {
	claim *corev1.PersistentVolumeClaim
	// retained is set once the volume is known to outlive the claim.
	retained bool
	set      *appsv1.StatefulSet
	pod      *corev1.Pod
	node     *node
	// silence says why a running pod has no node.
	silence error
	fill    progress
	// outdated is set when the pod, or its StatefulSet, has another configuration than the flags ask for.
	outdated bool
	// caughtUp is set when the node knows the buckets and keys that its peers know.
	caughtUp bool
}

// node is a Garage process that answered.
type node struct {
	id            string
	client        *garage.Client
	layoutVersion int64
	hasQuorum     bool
	peers         map[string]peer
	disk          garage.Space
}

// peer is one node as another sees it.
type peer struct {
	up, draining bool
}

// progress says how far the present step of filling a member has come.
type progress struct {
	proven bool
	detail string
}

func (w *world) of(m v1alpha1.Member) *parts {
	if p := w.members[m.Name]; p != nil {
		return p
	}
	return &parts{}
}

// answers reports whether the very node that the record names is running.
func (w *world) answers(m v1alpha1.Member) bool {
	n := w.of(m).node
	return n != nil && n.id == m.NodeID
}

// allAnswer reports whether every member that has a role is running.
func (w *world) allAnswer(c v1alpha1.Cluster) bool {
	return !slices.ContainsFunc(c.Members, func(m v1alpha1.Member) bool { return hasRole(m) && !w.answers(m) })
}

// meshed reports whether all members that have a role run, see each other and agree on the layout.
func (w *world) meshed(c v1alpha1.Cluster) bool {
	if w.layout == nil || !w.allAnswer(c) {
		return false
	}
	members := filter(c.Members, hasRole)
	for _, m := range members {
		n := w.of(m).node
		if n.layoutVersion != w.layout.version || factorOf(w.of(m).pod) != c.ReplicationFactor {
			return false
		}
		for _, other := range members {
			if other.Name != m.Name && !n.peers[other.NodeID].up {
				return false
			}
		}
	}
	return true
}

// atRest reports whether every copy is whole and reachable and nothing is moving, so that a change may begin.
func (w *world) atRest(c v1alpha1.Cluster) bool {
	return len(filter(c.Members, isActive)) == len(c.Members) && w.meshed(c) && w.layout.holds(c) && !w.layout.draining
}

// isServing reports whether the Service sends clients to the member and it can answer them.
func (w *world) isServing(m v1alpha1.Member) bool {
	p := w.of(m)
	_, ready := readySince(p.pod)
	return mayServe(m) && w.answers(m) && p.node.hasQuorum && ready && isLabelledServing(p.pod)
}

// readyFor is how long the member's pod has been ready without a break; it is negative while the pod is not.
func (w *world) readyFor(m v1alpha1.Member) time.Duration {
	since, ready := readySince(w.of(m).pod)
	if !ready {
		return -1
	}
	return max(w.now.Sub(since), 0)
}

func readySince(pod *corev1.Pod) (time.Time, bool) {
	if pod == nil || pod.DeletionTimestamp != nil {
		return time.Time{}, false
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return c.LastTransitionTime.Time, c.Status == corev1.ConditionTrue
		}
	}
	return time.Time{}, false
}

func isActive(m v1alpha1.Member) bool  { return m.Phase == v1alpha1.MemberActive }
func isJoining(m v1alpha1.Member) bool { return m.Phase == v1alpha1.MemberJoining }
func isLeaving(m v1alpha1.Member) bool { return m.Phase == v1alpha1.MemberLeaving }

func isFilling(m v1alpha1.Member) bool {
	return m.Phase == v1alpha1.MemberCopyingMetadata || m.Phase == v1alpha1.MemberCopyingBlocks
}

// isSource reports whether the member had a whole copy when the present change began.
func isSource(m v1alpha1.Member) bool { return isActive(m) || m.Phase == v1alpha1.MemberDraining }

func mayServe(m v1alpha1.Member) bool { return isSource(m) || m.Phase == v1alpha1.MemberCopyingBlocks }
func hasRole(m v1alpha1.Member) bool  { return isSource(m) || isFilling(m) }
func runs(m v1alpha1.Member) bool     { return hasRole(m) || isJoining(m) }

// staysOn reports whether the member is, or is to become, the holder of its slot.
func staysOn(m v1alpha1.Member) bool { return isActive(m) || isFilling(m) || isJoining(m) }

func filter(members []v1alpha1.Member, keep func(v1alpha1.Member) bool) []v1alpha1.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m v1alpha1.Member) bool { return !keep(m) })
}

func slotHas(c v1alpha1.Cluster, slot int32, test func(v1alpha1.Member) bool) bool {
	return slices.ContainsFunc(c.Members, func(m v1alpha1.Member) bool { return m.Slot == slot && test(m) })
}

func namesOf(members []v1alpha1.Member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Name
	}
	return names
}
