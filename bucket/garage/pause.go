package garage

import (
	"context"
	"net/http"
)

// PauseRoute is where a gateway is told to refuse writes.
const PauseRoute = RoutePrefix + "v1/pause"

// PauseOrder is a message from the daemon to a gateway.
type PauseOrder struct {
	Action PauseAction `json:"action"`
	// Revision is that of the store's record, by which a gateway tells an order that was overtaken.
	Revision int64 `json:"revision"`
	// ID names the pause to seal.
	ID string `json:"id,omitempty"`
}

// PauseAction is what a PauseOrder asks for.
type PauseAction string

const (
	// PauseHold begins or renews a pause, which ends by itself after a minute.
	PauseHold PauseAction = "hold"
	// PauseSeal makes a pause outlast that minute, and any restart.
	PauseSeal PauseAction = "seal"
	// PauseEnd lets writes through again.
	PauseEnd PauseAction = "end"
)

// Pause says whether a gateway refuses writes.
type Pause struct {
	// ID is empty while it does not. It stays the same for as long as no write is let through.
	ID string `json:"id,omitempty"`
	// Writing counts the writes that have begun and not ended.
	Writing int `json:"writing,omitempty"`
}

// OrderPause sends the order, and returns the state that it leaves.
func (c *Client) OrderPause(ctx context.Context, order PauseOrder) (p Pause, err error) {
	err = c.send(ctx, "pause", http.MethodPost, c.endpoint+PauseRoute, order, &p)
	return p, err
}
