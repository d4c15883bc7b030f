package store

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/growth"
)

// layout is Garage's assignment of data to nodes.
type layout struct {
	version int64
	roles   map[string]role
	// draining is set while an older version is in use, because some node has yet to sync its metadata.
	draining bool
	// staged is set when a leader was stopped between staging and applying.
	staged bool
	// source is the node that this was read from, and through which it is changed.
	source *node
}

// role is a node's place in the layout. One without capacity holds no objects, but still knows buckets and keys.
type role struct {
	zone     string
	capacity int64
}

// readLayout asks the member with the newest layout. It returns nil if there is none to ask or it does not answer.
func readLayout(ctx context.Context, c v1alpha1.Cluster, w *world) *layout {
	var source *node
	for _, m := range filter(c.Members, hasRole) {
		seen := w.of(m)
		if w.answers(m) && factorOf(seen.pod) == c.ReplicationFactor && (source == nil || seen.node.layoutVersion > source.layoutVersion) {
			source = seen.node
		}
	}
	if source == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	current, err := source.client.Layout(ctx)
	if err != nil {
		return nil
	}
	history, err := source.client.LayoutHistory(ctx)
	if err != nil {
		return nil
	}
	l := &layout{version: current.Version, roles: map[string]role{}, staged: len(current.Staged) > 0, source: source}
	for _, r := range current.Roles {
		l.roles[r.ID] = role{r.Zone, r.Capacity}
	}
	l.draining = slices.ContainsFunc(history.Versions, func(v garage.LayoutVersion) bool { return v.Status == "Draining" })
	return l
}

// holds reports whether the layout has exactly the members' roles, whatever their capacities.
func (l *layout) holds(c v1alpha1.Cluster) bool {
	members := filter(c.Members, hasRole)
	return len(l.roles) == len(members) && !slices.ContainsFunc(members, func(m v1alpha1.Member) bool {
		r, ok := l.roles[m.NodeID]
		return !ok || (r.capacity > 0) != staysOn(m)
	})
}

// zoneOf makes each slot a zone, so that each holds one copy of everything.
func zoneOf(m v1alpha1.Member) string { return "slot-" + strconv.Itoa(int(m.Slot)) }

// nextLayout returns the roles to apply now, or nil.
func nextLayout(c v1alpha1.Cluster, w *world) map[string]role {
	// Two layouts under one version never converge, so all must agree on the present one. A node that loses its role
	// forgets the keys and would refuse its clients, so one that is leaving stops first.
	if !w.meshed(c) || slices.ContainsFunc(c.Members, func(m v1alpha1.Member) bool { return isLeaving(m) && w.of(m).pod != nil }) {
		return nil
	}
	roles := map[string]role{}
	var copies int32
	for _, m := range filter(c.Members, hasRole) {
		r := role{zone: zoneOf(m)}
		if claim := w.of(m).claim; staysOn(m) && claim != nil && growth.Capacity(claim) > 0 {
			r.capacity = growth.Capacity(claim)
			copies++
		}
		roles[m.NodeID] = r
	}
	// Garage looks for blocks in only a few older versions, so a new capacity waits until nothing is moving.
	if copies != c.ReplicationFactor || maps.Equal(roles, w.layout.roles) || w.layout.holds(c) && !w.atRest(c) {
		return nil
	}
	return roles
}

// skipDead says whether to stop waiting for nodes that will never return, and whether also for their data.
func skipDead(c v1alpha1.Cluster, w *world) (skip, withoutTheirData bool) {
	if !w.meshed(c) || !w.layout.holds(c) || !w.layout.draining {
		return false, false
	}
	deadStores := 0
	for _, p := range w.layout.source.peers {
		if !p.up && p.draining {
			deadStores++
		}
	}
	if !slices.ContainsFunc(c.Members, func(m v1alpha1.Member) bool { return m.Phase == v1alpha1.MemberCopyingMetadata }) {
		// Every holder has all metadata, so the wait can only be for a drained node that has left.
		return true, true
	}
	// Two are dead only after an operator has accepted their loss.
	return deadStores > 0, deadStores > 1
}

func (s *Store) applyLayout(ctx context.Context, module *v1alpha1.Module, w *world) error {
	c := module.Status.Cluster
	if err := daemon.MayWrite(ctx); err != nil {
		return err
	}
	if skip, withoutTheirData := skipDead(c, w); skip {
		return explain(w.layout.source.client.SkipDeadNodes(ctx, w.layout.version, withoutTheirData), "pass over nodes that have left")
	}
	roles := nextLayout(c, w)
	if roles == nil {
		return nil
	}
	var assign []garage.Role
	for _, m := range filter(c.Members, hasRole) {
		assign = append(assign, garage.Role{ID: m.NodeID, Zone: roles[m.NodeID].zone, Capacity: roles[m.NodeID].capacity, Tags: []string{m.Name}})
	}
	remove := slices.DeleteFunc(slices.Collect(maps.Keys(w.layout.roles)), func(id string) bool { _, stays := roles[id]; return stays })

	client, version := w.layout.source.client, w.layout.version+1
	if w.layout.staged {
		if _, err := client.RevertLayout(ctx); err != nil {
			return explain(err, "drop a half-made layout")
		}
	}
	if _, err := client.StageLayout(ctx, assign, remove); err != nil {
		return explain(err, "stage layout %d", version)
	}
	if err := daemon.MayWrite(ctx); err != nil {
		return err
	}
	if _, err := client.ApplyLayout(ctx, version); err != nil {
		return explain(err, "apply layout %d", version)
	}
	s.announce(module, corev1.EventTypeNormal, "LayoutApplied", "Applied layout %d.", version)
	s.loop.Add(storeKey)
	return nil
}

// connectable are the members that may be introduced to each other.
func connectable(c v1alpha1.Cluster, w *world) []v1alpha1.Member {
	return filter(c.Members, func(m v1alpha1.Member) bool {
		pod := w.of(m).pod
		// Garage exits when a node with another factor connects. And a connected node counts as healthy, so an
		// empty one must be out of the Service by then.
		return hasRole(m) && w.answers(m) && factorOf(pod) == c.ReplicationFactor && (mayServe(m) || !isLabelledServing(pod))
	})
}

// connect tells nodes the present addresses of the peers that they miss. Each direction is a connection of its own.
func (s *Store) connect(ctx context.Context, c v1alpha1.Cluster, w *world) error {
	members := connectable(c, w)
	var errs []error
	for _, m := range members {
		var missed []string
		for _, other := range members {
			if other.Name != m.Name && !w.of(m).node.peers[other.NodeID].up {
				missed = append(missed, other.NodeID+"@"+net.JoinHostPort(w.of(other).pod.Status.PodIP, strconv.Itoa(rpcPort)))
			}
		}
		if len(missed) == 0 {
			continue
		}
		if err := daemon.MayWrite(ctx); err != nil {
			return err
		}
		call, cancel := context.WithTimeout(ctx, askTimeout)
		errs = append(errs, explain(w.of(m).node.client.Connect(call, missed...), "connect %s to its peers on port %d", m.Name, rpcPort))
		cancel()
	}
	return errors.Join(errs...)
}
