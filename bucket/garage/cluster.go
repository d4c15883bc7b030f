package garage

import (
	"context"
	"errors"
	"fmt"
)

// Status is one node's view of the cluster.
type Status struct {
	LayoutVersion int64  `json:"layoutVersion"`
	Nodes         []Node `json:"nodes"`
}

// Node is a member of the cluster, or a node that is connected to one.
type Node struct {
	ID      string `json:"id"`
	Address string `json:"addr"`
	Up      bool   `json:"isUp"`
	Version string `json:"garageVersion"`
	// Role is nil for a node outside the current layout.
	Role *Role `json:"role"`
	// Draining marks a node that has left the layout but still holds data.
	Draining bool `json:"draining"`
	// Data is nil until the node has reported, and up to 10 s old after that.
	Data *Space `json:"dataPartition"`
}

// Space is the size of a filesystem in bytes.
type Space struct {
	Available int64 `json:"available"`
	Total     int64 `json:"total"`
}

// Role is a node's place in a layout.
type Role struct {
	// ID is the node's id. It is empty in a Node's role.
	ID   string `json:"id"`
	Zone string `json:"zone"`
	// Capacity is zero for a node that holds no objects.
	Capacity int64    `json:"capacity,omitempty"`
	Tags     []string `json:"tags"`
}

// Layout says which nodes hold data. Version 0 is a cluster without one.
type Layout struct {
	Version int64        `json:"version"`
	Roles   []Role       `json:"roles"`
	Staged  []StagedRole `json:"stagedRoleChanges"`
}

// StagedRole is a change that the next ApplyLayout will make.
type StagedRole struct {
	Role
	Remove bool `json:"remove"`
}

// LayoutHistory shows how far the nodes have come in moving their metadata
// from older layouts to the current one.
type LayoutHistory struct {
	Versions []LayoutVersion `json:"versions"`
	// Trackers has every node of the layouts that are in use, by id. It is empty while only the current one is.
	Trackers map[string]LayoutTracker `json:"updateTrackers"`
}

// LayoutTracker is how far one node has followed the changes of layout.
type LayoutTracker struct {
	// Ack is the newest version that the node has acknowledged.
	Ack int64 `json:"ack"`
}

// LayoutVersion is one layout, past or present.
type LayoutVersion struct {
	Version int64 `json:"version"`
	// Status is "Current", "Draining" or "Historical".
	Status string `json:"status"`
}

// Status returns the nodes that this node knows.
func (c *Client) Status(ctx context.Context) (s Status, err error) {
	err = c.get(ctx, "GetClusterStatus", nil, &s)
	return s, err
}

// Connect dials peers, each written "id@host:port". Garage reports success for
// an id that it is connected to whatever the address, so check with Status.
func (c *Client) Connect(ctx context.Context, peers ...string) error {
	var results []struct {
		Success bool   `json:"success"`
		Error   string `json:"error"`
	}
	if len(peers) == 0 {
		return nil
	}
	if err := c.post(ctx, "ConnectClusterNodes", nil, peers, &results); err != nil {
		return err
	}
	var failures []error
	for i, result := range results[:min(len(results), len(peers))] {
		if !result.Success {
			failures = append(failures, fmt.Errorf("garage ConnectClusterNodes: %s: %s", peers[i], result.Error))
		}
	}
	return errors.Join(failures...)
}

// Layout returns the current layout and the staged changes.
func (c *Client) Layout(ctx context.Context) (l Layout, err error) {
	err = c.get(ctx, "GetClusterLayout", nil, &l)
	return l, err
}

// LayoutHistory returns the layouts that are or were in use.
func (c *Client) LayoutHistory(ctx context.Context) (h LayoutHistory, err error) {
	err = c.get(ctx, "GetClusterLayoutHistory", nil, &h)
	return h, err
}

// StageLayout stages new or changed roles, and the removal of nodes by id.
func (c *Client) StageLayout(ctx context.Context, assign []Role, remove []string) (l Layout, err error) {
	type removal struct {
		ID     string `json:"id"`
		Remove bool   `json:"remove"`
	}
	// Garage takes one list with both kinds of change, and tells them apart by their fields.
	changes := make([]any, 0, len(assign)+len(remove))
	for _, role := range assign {
		if role.Tags == nil {
			role.Tags = []string{} // Garage refuses null.
		}
		changes = append(changes, role)
	}
	for _, id := range remove {
		changes = append(changes, removal{ID: id, Remove: true})
	}
	err = c.post(ctx, "UpdateClusterLayout", nil, map[string][]any{"roles": changes}, &l)
	return l, err
}

// RevertLayout drops the staged changes.
func (c *Client) RevertLayout(ctx context.Context) (l Layout, err error) {
	err = c.post(ctx, "RevertClusterLayout", nil, nil, &l)
	return l, err
}

// ApplyLayout makes the staged changes the layout of the given version, which
// must be the current one plus one. It does so even if nothing is staged.
func (c *Client) ApplyLayout(ctx context.Context, version int64) (Layout, error) {
	var reply struct {
		Layout Layout `json:"layout"`
	}
	err := c.post(ctx, "ApplyClusterLayout", nil, map[string]int64{"version": version}, &reply)
	return reply.Layout, err
}

// SkipDeadNodes lets the cluster move on to a layout version without the
// nodes that are down. With allowMissingData it does not wait for their data.
func (c *Client) SkipDeadNodes(ctx context.Context, version int64, allowMissingData bool) error {
	request := struct {
		Version          int64 `json:"version"`
		AllowMissingData bool  `json:"allowMissingData"`
	}{version, allowMissingData}
	return c.post(ctx, "ClusterLayoutSkipDeadNodes", nil, request, nil)
}
