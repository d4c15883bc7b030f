package garage

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"
)

// ScrubCommand controls the worker that reads every block on a node's disk.
type ScrubCommand string

// A start is ignored while a scrub runs.
const (
	ScrubStart  ScrubCommand = "start"
	ScrubCancel ScrubCommand = "cancel"
)

// WorkerVariables are the settings and the stored state of a node's workers.
type WorkerVariables struct {
	// LastScrub is when the scrub worker last came to its end. It is in 1970 if that never happened.
	LastScrub         time.Time `json:"scrub-last-completed"`
	ResyncTranquility int       `json:"resync-tranquility,string"`
}

// CommandScrub returns before the worker has acted on the command.
func (c *Client) CommandScrub(ctx context.Context, command ScrubCommand) error {
	request := map[string]map[string]ScrubCommand{"repairType": {"scrub": command}}
	_, err := onSelf[json.RawMessage](ctx, c, http.MethodPost, "LaunchRepairOperation", request)
	return err
}

// SetScrubTranquility sets how many times the length of its last step the scrub worker rests.
func (c *Client) SetScrubTranquility(ctx context.Context, tranquility int) error {
	request := map[string]string{"variable": "scrub-tranquility", "value": strconv.Itoa(tranquility)}
	_, err := onSelf[json.RawMessage](ctx, c, http.MethodPost, "SetWorkerVariable", request)
	return err
}

// WorkerVariables reads them all.
func (c *Client) WorkerVariables(ctx context.Context) (WorkerVariables, error) {
	return onSelf[WorkerVariables](ctx, c, http.MethodPost, "GetWorkerVariable", struct{}{})
}
