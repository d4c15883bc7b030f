// Package topologytest builds inputs for tests of the store's decisions. A test starts from a healthy store and
// changes only what its case is about.
package topologytest

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
)

// What a healthy store has.
const (
	Class         = "standard"
	VolumeBytes   = 5 << 30
	LayoutVersion = 7
	Settle        = 15 * time.Second
	ReplaceAfter  = 30 * time.Minute
	ShrinkTimeout = 10 * time.Minute
)

// Now is the time of every observation.
var Now = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// Store is an input whose members are addressed by their numbers.
type Store struct{ topology.Input }

// Change alters a Store.
type Change func(*Store)

// New builds a store from a list such as "0:Draining 1:Active 2:Active 0:CopyingBlocks", which gives each member's slot
// and phase. Member N is named system-s3-N and has node-N on pv-N. The factor is 3 if a member with a role has a slot
// above 0. Before the changes, all that should run is ready and connected, the layout matches the record, lost and leaving
// members have nothing left, and the flags ask for what there is.
func New(members string, changes ...Change) *Store {
	s := &Store{}
	s.Record = parse(members)
	s.Desired = topology.Desired{Replicas: s.Record.ReplicationFactor, Class: Class, Settle: Settle, ReplaceAfter: ReplaceAfter, ShrinkTimeout: ShrinkTimeout}
	s.Observed = &topology.ObservedState{Now: Now, Members: map[string]*topology.MemberState{}}
	for _, m := range s.Record.Members {
		s.Observed.Members[m.Name] = &topology.MemberState{}
		if topology.ShouldRun(m) {
			s.Observed.Members[m.Name] = healthyMember(s.Record, m)
		}
	}
	s.Observed.Layout = matchingLayout(s.Record)
	for _, change := range changes {
		change(s)
	}
	return s
}

func parse(members string) v1alpha1.Cluster {
	record := v1alpha1.Cluster{Format: v1alpha1.ClusterFormat, ReplicationFactor: 1}
	for i, field := range strings.Fields(members) {
		slotText, phase, _ := strings.Cut(field, ":")
		slot, err := strconv.ParseInt(slotText, 10, 32)
		if err != nil {
			panic(err)
		}
		m := v1alpha1.Member{
			Name:         fmt.Sprint(v1alpha1.StoreName, "-", i),
			Slot:         int32(slot),
			Phase:        v1alpha1.MemberPhase(phase),
			StorageClass: Class,
			Volume:       fmt.Sprint("pv-", i),
			NodeID:       fmt.Sprint("node-", i),
		}
		if m.Slot > 0 && topology.HasRole(m) {
			record.ReplicationFactor = topology.HighlyAvailable
		}
		record.Members = append(record.Members, m)
		record.NextIndex++
	}
	return record
}

// Phases lists a record's members in the form that New takes.
func Phases(record v1alpha1.Cluster) string {
	fields := make([]string, len(record.Members))
	for i, m := range record.Members {
		fields[i] = fmt.Sprint(m.Slot, ":", m.Phase)
	}
	return strings.Join(fields, " ")
}

// BoundClaim returns a claim that has the size it asks for.
func BoundClaim(name, volume string, bytes int64) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
	claim.Spec.VolumeName = volume
	claim.Spec.StorageClassName = new(Class)
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *growth.Quantity(bytes)}
	claim.Status.Phase = corev1.ClaimBound
	claim.Status.Capacity = corev1.ResourceList{corev1.ResourceStorage: *growth.Quantity(bytes)}
	return claim
}

func healthyMember(record v1alpha1.Cluster, m v1alpha1.Member) *topology.MemberState {
	node := &topology.Node{ID: m.NodeID, CanPause: true, Peers: map[string]topology.Peer{}, Disk: garage.Space{Total: VolumeBytes, Available: VolumeBytes}}
	if topology.HasRole(m) {
		node.LayoutVersion = LayoutVersion
		node.HasQuorum = true
		for _, peer := range topology.Filter(record.Members, topology.HasRole) {
			node.Peers[peer.NodeID] = topology.Peer{Up: true}
		}
	}
	return &topology.MemberState{
		Claim:          BoundClaim(m.Name, m.Volume, VolumeBytes),
		VolumeRetained: true,
		HasStatefulSet: true,
		Node:           node,
		Pod: &topology.Pod{
			Name:       m.Name + "-0",
			Host:       "host-" + m.Name,
			Created:    Now.Add(-time.Hour),
			RunID:      m.Name,
			Factor:     topology.FactorFor(record, m),
			InService:  topology.MayServe(m),
			Ready:      topology.HasRole(m),
			ReadySince: Now.Add(-time.Hour),
		},
	}
}

func matchingLayout(record v1alpha1.Cluster) *topology.Layout {
	members := topology.Filter(record.Members, topology.HasRole)
	if len(members) == 0 {
		return nil
	}
	layout := &topology.Layout{Version: LayoutVersion, Roles: map[string]topology.Role{}, Source: members[0]}
	for _, m := range members {
		role := topology.Role{Zone: topology.ZoneOf(m)}
		if topology.KeepsSlot(m) {
			role.Capacity = VolumeBytes
		}
		layout.Roles[m.NodeID] = role
	}
	return layout
}

// State returns what is observed of a member, for changing.
func (s *Store) State(number int) *topology.MemberState {
	return s.Observed.Of(s.Record.Members[number])
}

// Each applies a change to the states of these members.
func Each(numbers []int, change func(*topology.MemberState)) Change {
	return func(s *Store) {
		for _, number := range numbers {
			change(s.State(number))
		}
	}
}

// With applies a change to the state of one member.
func With(number int, change func(*topology.MemberState)) Change { return Each([]int{number}, change) }

// Gone takes the members' claims, StatefulSets and pods.
func Gone(numbers ...int) Change {
	return Each(numbers, func(state *topology.MemberState) { *state = topology.MemberState{} })
}

// Down leaves the members' pods with no Garage that responds.
func Down(numbers ...int) Change {
	return Each(numbers, func(state *topology.MemberState) {
		state.Node = nil
		state.Pod.Ready = false
	})
}

// Wiped has another node respond from each member's claim, as on an empty volume.
func Wiped(numbers ...int) Change {
	return Each(numbers, func(state *topology.MemberState) { state.Node.ID += "-new" })
}

// ClaimTerminating marks the members' claims as being deleted.
func ClaimTerminating(numbers ...int) Change {
	return Each(numbers, func(state *topology.MemberState) { state.Claim.DeletionTimestamp = new(metav1.NewTime(Now)) })
}

// Outdated gives the members a configuration that the flags no longer ask for.
func Outdated(numbers ...int) Change {
	return Each(numbers, func(state *topology.MemberState) { state.Outdated = true })
}

// Proven has the members' present phase of filling proven complete.
func Proven(numbers ...int) Change {
	return Each(numbers, func(state *topology.MemberState) { state.Resync.Proven = true })
}

// Running gives a lost or leaving member all that a running one has.
func Running(number int) Change {
	return func(s *Store) { *s.State(number) = *healthyMember(s.Record, s.Record.Members[number]) }
}

// Blind has one member not see another.
func Blind(number, other int) Change {
	return func(s *Store) { delete(s.State(number).Node.Peers, s.Record.Members[other].NodeID) }
}

// WantReplicas sets --store-replicas.
func WantReplicas(replicas int32) Change { return func(s *Store) { s.Desired.Replicas = replicas } }

// WantClass sets --store-class.
func WantClass(class string) Change { return func(s *Store) { s.Desired.Class = class } }

// NoClass leaves the store with no class for new claims.
func NoClass(s *Store) {
	s.Desired.Class = ""
	s.Desired.ClassProblem = "There is no class."
}

// LayoutDraining has Garage still use an older layout.
func LayoutDraining(s *Store) { s.Observed.Layout.Draining = true }

// AcceptReset is `platformd bucket store reset`.
func AcceptReset(s *Store) { s.Observed.ResetAccepted = true }

// AcceptRebuild is `platformd bucket store recover --from-survivors`.
func AcceptRebuild(s *Store) { s.Observed.RebuildAccepted = true }

// All makes one change of several.
func All(changes ...Change) Change {
	return func(s *Store) {
		for _, change := range changes {
			change(s)
		}
	}
}

// CannotPause gives a member the gateway of an older release.
func CannotPause(number int) Change {
	return With(number, func(state *topology.MemberState) { state.Node.CanPause = false })
}

// Shrinking has three replicas be on their way to one for so long.
func Shrinking(age time.Duration) Change {
	return func(s *Store) {
		s.Desired.Replicas = 1
		s.Record.Shrink = &v1alpha1.Shrink{StartedAt: metav1.NewTime(Now.Add(-age)), Timeout: metav1.Duration{Duration: ShrinkTimeout}}
	}
}

// GaveUp ends the attempt that Shrinking began.
func GaveUp(s *Store) { s.Record.Shrink.GaveUp = "time ran out" }

// NeedsCure has the resize of a member's claim stand still.
func NeedsCure(number int, cure topology.ResizeCure) Change {
	return With(number, func(state *topology.MemberState) { state.Resize = cure })
}

// NodeDead has a member be down for so long, on a dead node that its volume is tied to. Another node is free.
func NodeDead(number int, age time.Duration) Change {
	return All(Down(number), With(number, func(state *topology.MemberState) {
		state.Site = topology.Site{Obstacle: "node a is not ready", Since: Now.Add(-age), Away: true, HostAway: true, HasFreeNode: true}
	}))
}

// Cordoned has a member run on a node that its volume is tied to, and that has been cordoned for so long.
func Cordoned(number int, age time.Duration) Change {
	return With(number, func(state *topology.MemberState) {
		state.Site = topology.Site{Obstacle: "node a is cordoned", Since: Now.Add(-age), HasFreeNode: true}
	})
}

// Retired has the members run on nodes that their volumes are tied to, and that are being retired.
func Retired(numbers ...int) Change {
	return Each(numbers, func(state *topology.MemberState) {
		state.Site = topology.Site{Obstacle: "node a is being retired", Since: Now, Lasting: true, HasFreeNode: true}
	})
}

// Asked is `platformd bucket store replace`.
func Asked(request topology.Request, numbers ...int) Change {
	return Each(numbers, func(state *topology.MemberState) { state.Request = request })
}
