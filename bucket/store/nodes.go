package store

import (
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

const (
	// nodeTimeout is how long a node may take to describe itself before it counts as down.
	nodeTimeout = 10 * time.Second
	// countTimeout allows for counting the rows of large tables.
	countTimeout = time.Minute
)

func readNode(ctx context.Context, client *garage.Client, podIP string) (*topology.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	cluster, err := client.Status(ctx)
	if err != nil {
		return nil, err
	}
	// Each admin call is costly, and the status mostly shows which node it is from.
	id, found := nodeAt(cluster, podIP)
	if !found {
		info, err := client.NodeInfo(ctx)
		if err != nil {
			return nil, err
		}
		id = info.ID
	}
	volume, err := client.Volume(ctx)
	if err != nil {
		return nil, err
	}
	node := &topology.Node{
		ID:            id,
		LayoutVersion: cluster.LayoutVersion,
		HasQuorum:     client.Healthy(ctx) == nil,
		Peers:         map[string]topology.Peer{},
		Disk:          volume.Space,
		CanPause:      volume.Pause != nil,
		Paused:        volume.Pause != nil && volume.Pause.ID != "",
	}
	for _, peer := range cluster.Nodes {
		node.Peers[peer.ID] = topology.Peer{Up: peer.Up, Draining: peer.Draining}
	}
	return node, nil
}

// nodeAt returns the id of the one running node that has the pod's address. A peer that had it before may still be listed.
func nodeAt(cluster garage.Status, podIP string) (id string, found bool) {
	address := net.JoinHostPort(podIP, strconv.Itoa(rpcPort))
	matches := 0
	for _, node := range cluster.Nodes {
		if node.Up && node.Address == address {
			id = node.ID
			matches++
		}
	}
	return id, matches == 1
}

// readLayout returns nil if the source does not answer. No step that depends on the layout is taken then.
func readLayout(ctx context.Context, client *garage.Client, source v1alpha1.Member) *topology.Layout {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	current, err := client.Layout(ctx)
	if err != nil {
		return nil
	}
	history, err := client.LayoutHistory(ctx)
	if err != nil {
		return nil
	}
	layout := &topology.Layout{
		Version:  current.Version,
		Roles:    map[string]topology.Role{},
		Draining: slices.ContainsFunc(history.Versions, func(v garage.LayoutVersion) bool { return v.Status == "Draining" }),
		Staged:   len(current.Staged) > 0,
		Source:   source,
	}
	for _, role := range current.Roles {
		layout.Roles[role.ID] = topology.Role{Zone: role.Zone, Capacity: role.Capacity}
	}
	for id, tracker := range history.Trackers {
		if tracker.Ack < current.Version {
			layout.Unacknowledged = append(layout.Unacknowledged, id)
		}
	}
	return layout
}

// readMostRows returns the highest count of each table on any of these members.
func readMostRows(ctx context.Context, clients *clientPool, members []v1alpha1.Member) (topology.TableRows, error) {
	var counts []topology.TableRows
	for _, m := range members {
		rows, err := clients.of(m).TableSizes(ctx)
		if err != nil {
			return nil, err
		}
		counts = append(counts, rows)
	}
	return topology.MostRows(counts), nil
}
