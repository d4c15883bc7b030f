package topology

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// ObservedState is what one reconcile has read from Kubernetes and Garage.
type ObservedState struct {
	Now time.Time
	// Members is keyed by name. Read it with Of.
	Members map[string]*MemberState
	// Layout is the newest that any member holds, or nil when none responds.
	Layout *Layout
	// ResetAccepted and RebuildAccepted are set when an operator has accepted a loss at this revision of the record.
	ResetAccepted   bool
	RebuildAccepted bool
	// Requested has every name for which an operator has asked for a replacement, whether or not a member has it.
	Requested []string
}

// MemberState is what exists of one member. Any pointer may be nil.
type MemberState struct {
	Claim *corev1.PersistentVolumeClaim
	// VolumeRetained is set once the volume is known to outlive the claim.
	VolumeRetained bool
	HasStatefulSet bool
	Pod            *Pod
	// Outdated is set when the pod, or its StatefulSet, has another configuration than the flags ask for.
	Outdated bool
	Site     Site
	Resize   ResizeCure
	Request  Request

	Node *Node
	// NodeError says why a running pod has no Node.
	NodeError error
	// MetadataBroken is set on proof that the database on the volume is damaged or gone.
	MetadataBroken bool
	// Resync says how far a filling member has come in its present phase, or the Keeper in its proof.
	Resync Progress
	// CaughtUp is set when the node knows the buckets and keys that its peers know.
	CaughtUp bool
}

// Pod is what the decisions need to know of a member's pod.
type Pod struct {
	Name string
	IP   string
	// Host is the name of its Kubernetes node, once it has one.
	Host    string
	Created time.Time
	// RunID changes when the pod is replaced or one of its containers restarts.
	RunID string
	// Factor is the replication factor that its Garage runs with.
	Factor int32
	// InService is set when it has the label that the Service selects.
	InService   bool
	Pending     bool
	Terminating bool
	// EndsBy is when the grace period of a terminating pod is over.
	EndsBy time.Time
	// Isolated is set if its replica, having been cut off, will not start again in this pod.
	Isolated bool
	// Ready is false for a terminating pod. ReadySince counts only while it is true.
	Ready      bool
	ReadySince time.Time
	// Problem says why it cannot run. It is empty if the pod runs, or may yet by itself.
	Problem string
	// LastTermination is how the Garage container last ended, or nil.
	LastTermination *corev1.ContainerStateTerminated
}

// Node is a Garage process that responded.
type Node struct {
	ID            string
	LayoutVersion int64
	HasQuorum     bool
	// Peers is keyed by node id.
	Peers map[string]Peer
	Disk  garage.Space
	// CanPause is false for a gateway of an older release. Paused is set while it refuses writes.
	CanPause bool
	Paused   bool
}

// Peer is one node as another sees it.
type Peer struct {
	Up bool
	// Draining is set for a node that stores data in an older layout that is still in use, and has no role in the current one.
	Draining bool
}

// Of never returns nil: a member that was added after the observation has nothing yet.
func (o *ObservedState) Of(m v1alpha1.Member) *MemberState {
	if state := o.Members[m.Name]; state != nil {
		return state
	}
	return &MemberState{}
}

// HasClaim is false for a claim whose volume has been deleted, too.
func (s *MemberState) HasClaim() bool {
	return s.Claim != nil && s.Claim.Status.Phase != corev1.ClaimLost
}

// IsClaimTerminating reports whether the claim exists and is being deleted.
func (s *MemberState) IsClaimTerminating() bool {
	return s.Claim != nil && s.Claim.DeletionTimestamp != nil
}

// PodProblem says why the member's pod cannot run, or nothing.
func (s *MemberState) PodProblem() string {
	if s.Pod == nil {
		return ""
	}
	return s.Pod.Problem
}

func (s *MemberState) isReady() bool     { return s.Pod != nil && s.Pod.Ready }
func (s *MemberState) isInService() bool { return s.Pod != nil && s.Pod.InService }

func (s *MemberState) runsWithFactor(factor int32) bool {
	return s.Pod != nil && s.Pod.Factor == factor
}

// Responds reports whether the very node that the record names is running.
func (o *ObservedState) Responds(m v1alpha1.Member) bool {
	node := o.Of(m).Node
	return node != nil && node.ID == m.NodeID
}

// AllRespond reports whether every member that has a role is running.
func (o *ObservedState) AllRespond(record v1alpha1.Cluster) bool {
	for _, m := range record.Members {
		if HasRole(m) && !o.Responds(m) {
			return false
		}
	}
	return true
}

// IsConnected reports whether all members that have a role run, see each other, and agree on the layout and the factor.
func (o *ObservedState) IsConnected(record v1alpha1.Cluster) bool {
	if o.Layout == nil || !o.AllRespond(record) {
		return false
	}
	for _, m := range record.Members {
		if !HasRole(m) {
			continue
		}
		state := o.Of(m)
		if state.Node.LayoutVersion != o.Layout.Version || !state.runsWithFactor(record.ReplicationFactor) {
			return false
		}
		for _, other := range record.Members {
			if HasRole(other) && !o.sees(m, other) {
				return false
			}
		}
	}
	return true
}

// sees reports whether m, which must have a Node, is connected to other.
func (o *ObservedState) sees(m, other v1alpha1.Member) bool {
	return m.Name == other.Name || o.Of(m).Node.Peers[other.NodeID].Up
}

// isLayoutInEffect reports whether all nodes have a layout that gives the members the roles that the record does.
func (o *ObservedState) isLayoutInEffect(record v1alpha1.Cluster) bool {
	return o.IsConnected(record) && o.Layout.matches(record)
}

// IsStable reports whether every copy is whole and reachable and no data is moving, so that a change may begin.
func (o *ObservedState) IsStable(record v1alpha1.Cluster) bool {
	allActive := Count(record.Members, IsActive) == len(record.Members)
	return allActive && o.isLayoutInEffect(record) && !o.Layout.Draining && !IsShrinking(record)
}

// ReadyFor is how long the member's pod has been ready without a break. It is negative while the pod is not ready.
func (o *ObservedState) ReadyFor(m v1alpha1.Member) time.Duration {
	state := o.Of(m)
	if !state.isReady() {
		return -1
	}
	return max(o.Now.Sub(state.Pod.ReadySince), 0)
}

// IsOutdated reports whether the member has to restart for a changed configuration.
func (o *ObservedState) IsOutdated(m v1alpha1.Member) bool { return o.Of(m).Outdated }

// AwaitsRestart reports whether the member needs a new pod, and would get one that can run.
func (o *ObservedState) AwaitsRestart(m v1alpha1.Member) bool {
	state := o.Of(m)
	return (state.Outdated || state.Resize == CureByRestart) && !state.Site.IsTied()
}
