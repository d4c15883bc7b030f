package garage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
)

// NodeInfo identifies a node.
type NodeInfo struct {
	ID      string `json:"nodeId"`
	Version string `json:"garageVersion"`
}

// Repair is a background pass over a node's data.
type Repair string

// Repair tables first: a node learns from them which blocks it should hold.
const (
	RepairTables Repair = "tables"
	RepairBlocks Repair = "blocks"
)

// Worker is one of a node's background tasks.
type Worker struct {
	Name        string      `json:"name"`
	State       WorkerState `json:"state"`
	QueueLength int64       `json:"queueLength"`
	// Progress is a percentage, or empty for a worker that is in no long task.
	Progress string `json:"progress"`
}

// WorkerState is what a worker is doing.
type WorkerState string

// The states of a worker.
const (
	WorkerBusy WorkerState = "busy"
	WorkerIdle WorkerState = "idle"
	WorkerDone WorkerState = "done"
)

// UnmarshalJSON implements json.Unmarshaler. Garage writes the state of a busy worker that pauses between steps as an
// object, and the others as strings.
func (s *WorkerState) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '{' {
		*s = WorkerBusy
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// NodeInfo identifies the node that the client talks to. It works before the cluster has a layout.
func (c *Client) NodeInfo(ctx context.Context) (NodeInfo, error) {
	return onSelf[NodeInfo](ctx, c, http.MethodGet, "GetNodeInfo", nil)
}

// Repair starts a repair on the node. Workers shows its progress.
func (c *Client) Repair(ctx context.Context, what Repair) error {
	_, err := onSelf[json.RawMessage](ctx, c, http.MethodPost, "LaunchRepairOperation", map[string]Repair{"repairType": what})
	return err
}

// Snapshot copies the node's metadata database into its snapshots folder. After ErrRPCTimeout the copy goes on.
func (c *Client) Snapshot(ctx context.Context) error {
	_, err := onSelf[json.RawMessage](ctx, c, http.MethodPost, "CreateMetadataSnapshot", nil)
	return err
}

// Workers lists the node's background tasks.
func (c *Client) Workers(ctx context.Context) ([]Worker, error) {
	return onSelf[[]Worker](ctx, c, http.MethodPost, "ListWorkers", struct{}{})
}

// SetResyncTranquility sets how many times the length of its last step the block worker rests. It also wakes it.
func (c *Client) SetResyncTranquility(ctx context.Context, tranquility int) error {
	request := map[string]string{"variable": "resync-tranquility", "value": strconv.Itoa(tranquility)}
	_, err := onSelf[json.RawMessage](ctx, c, http.MethodPost, "SetWorkerVariable", request)
	return err
}

// TableSizes returns the number of rows that the node holds of each table, by the table's name. It is cheap.
func (c *Client) TableSizes(ctx context.Context) (map[string]int64, error) {
	series, err := c.metrics(ctx)
	if err != nil {
		return nil, err
	}
	sizes := byTable(series, "table_size")
	if len(sizes) == 0 {
		return nil, errors.New("garage metrics: the reply has no table_size")
	}
	return sizes, nil
}

// ErrRPCTimeout means that a call outlasted Garage's timeout between nodes, which also bounds a node's calls to itself.
var ErrRPCTimeout = errors.New("no reply within Garage's RPC timeout")

// onSelf makes a call that Garage could relay to any node. Such a call answers 200 even if the node failed.
func onSelf[T any](ctx context.Context, c *Client, method, call string, request any) (T, error) {
	var none T
	var reply struct {
		Success map[string]T      `json:"success"`
		Error   map[string]string `json:"error"`
	}
	if err := c.call(ctx, method, call, url.Values{"node": {"self"}}, request, &reply); err != nil {
		return none, err
	}
	for _, message := range reply.Error {
		if message == "Timeout" {
			return none, fmt.Errorf("garage %s: %w", call, ErrRPCTimeout)
		}
		return none, fmt.Errorf("garage %s: %s", call, message)
	}
	for _, result := range reply.Success {
		return result, nil
	}
	return none, fmt.Errorf("garage %s: the reply is empty", call)
}
