package topology

import (
	"maps"
	"slices"
	"strconv"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
)

// Layout is Garage's assignment of data to nodes.
type Layout struct {
	Version int64
	// Roles is keyed by node id.
	Roles map[string]Role
	// Draining is set while an older version is in use, because some node has yet to sync its metadata.
	Draining bool
	// Unacknowledged has the ids of the nodes that have not acknowledged this version, those of older versions included.
	Unacknowledged []string
	// Staged is set when a leader was stopped between staging and applying.
	Staged bool
	// Source is the member that this was read from, and through which it is changed.
	Source v1alpha1.Member
}

// Role is a node's place in the layout. One without capacity is given no objects, but still knows buckets and keys.
type Role struct {
	Zone     string
	Capacity int64
}

// LayoutChange is the next version of the layout.
type LayoutChange struct {
	Version int64
	// RevertStaged is set when changes that an earlier leader staged must be dropped first.
	RevertStaged bool
	Assign       []garage.Role
	// Remove lists node ids.
	Remove []string
}

// SkipDeadNodes tells Garage to finish a change of layout without the nodes that will never return.
type SkipDeadNodes struct {
	Version int64
	// AllowMissingData also gives up the metadata that only those nodes may have had.
	AllowMissingData bool
}

// LayoutSource returns the member to read the layout from: of those that respond, the first with the newest one.
func LayoutSource(record v1alpha1.Cluster, observed *ObservedState) (source v1alpha1.Member, found bool) {
	for _, m := range Filter(record.Members, observed.isInCluster(record)) {
		if !found || observed.Of(m).Node.LayoutVersion > observed.Of(source).Node.LayoutVersion {
			source = m
			found = true
		}
	}
	return source, found
}

// isInCluster matches the members that have a role, respond, and run with the record's replication factor.
func (o *ObservedState) isInCluster(record v1alpha1.Cluster) func(v1alpha1.Member) bool {
	return func(m v1alpha1.Member) bool {
		return HasRole(m) && o.Responds(m) && o.Of(m).runsWithFactor(record.ReplicationFactor)
	}
}

// matches reports whether the layout has exactly the members' roles, whatever the size of their capacities.
func (l *Layout) matches(record v1alpha1.Cluster) bool {
	for _, m := range record.Members {
		if !HasRole(m) {
			continue
		}
		role, ok := l.Roles[m.NodeID]
		storesData := role.Capacity > 0
		if !ok || storesData != KeepsSlot(m) {
			return false
		}
	}
	return len(l.Roles) == Count(record.Members, HasRole)
}

// ZoneOf makes each slot a zone, so that each holds one copy of everything.
func ZoneOf(m v1alpha1.Member) string { return "slot-" + strconv.Itoa(int(m.Slot)) }

// nextLayout returns the layout to apply, or nil.
func nextLayout(record v1alpha1.Cluster, observed *ObservedState) *LayoutChange {
	// Two layouts under one version never converge, so all nodes must agree on the present one.
	if !observed.IsConnected(record) {
		return nil
	}
	// A node that loses its role forgets the keys and would refuse its clients, so one that is leaving stops first.
	isStillStopping := func(m v1alpha1.Member) bool { return IsLeaving(m) && observed.Of(m).Pod != nil }
	if slices.ContainsFunc(record.Members, isStillStopping) {
		return nil
	}
	present := observed.Layout
	// Garage looks for blocks in only a few older versions, so a mere change of capacity waits until no data is moving.
	if present.matches(record) && !observed.IsStable(record) {
		return nil
	}
	roles, copies := desiredRoles(record, observed)
	if copies != record.ReplicationFactor || maps.Equal(roles, present.Roles) {
		return nil
	}

	change := &LayoutChange{Version: present.Version + 1, RevertStaged: present.Staged}
	for _, m := range Filter(record.Members, HasRole) {
		role := roles[m.NodeID]
		change.Assign = append(change.Assign, garage.Role{ID: m.NodeID, Zone: role.Zone, Capacity: role.Capacity, Tags: []string{m.Name}})
	}
	for _, id := range slices.Sorted(maps.Keys(present.Roles)) {
		if _, stays := roles[id]; !stays {
			change.Remove = append(change.Remove, id)
		}
	}
	return change
}

// desiredRoles also counts the roles that store data. A draining member keeps a role, with no capacity.
func desiredRoles(record v1alpha1.Cluster, observed *ObservedState) (roles map[string]Role, copies int32) {
	roles = map[string]Role{}
	for _, m := range Filter(record.Members, HasRole) {
		role := Role{Zone: ZoneOf(m)}
		if claim := observed.Of(m).Claim; KeepsSlot(m) && claim != nil {
			role.Capacity = growth.Capacity(claim)
		}
		if role.Capacity > 0 {
			copies++
		}
		roles[m.NodeID] = role
	}
	return roles, copies
}

// skipDeadNodes returns nil unless Garage waits for a node that has left. It acts only while every member with a role is
// connected, so it never skips one that is merely down.
func skipDeadNodes(record v1alpha1.Cluster, observed *ObservedState) *SkipDeadNodes {
	// The proof of a shrink waits for that very change, so it must not be hurried.
	if !observed.isLayoutInEffect(record) || !observed.Layout.Draining || IsShrinking(record) {
		return nil
	}
	layout := observed.Layout
	if !slices.ContainsFunc(record.Members, isCopyingMetadata) {
		// Every member has all the metadata, so the wait can only be for a drained node that has left.
		return &SkipDeadNodes{Version: layout.Version, AllowMissingData: true}
	}
	peers := observed.Of(layout.Source).Node.Peers
	deadWithData := 0
	for _, peer := range peers {
		if !peer.Up && peer.Draining {
			deadWithData++
		}
	}
	// Garage also waits for a drained node, which stores nothing and so is not marked as draining.
	awaitsDeadNode := slices.ContainsFunc(layout.Unacknowledged, func(id string) bool { return !peers[id].Up })
	if deadWithData == 0 && !awaitsDeadNode {
		return nil
	}
	// With one dead node, the other two have every write. With more, the old layout has no quorum and Garage would wait for
	// ever. Giving up their data is safe here, because mayReplace has already approved each of those losses.
	return &SkipDeadNodes{Version: layout.Version, AllowMissingData: deadWithData > 1}
}
