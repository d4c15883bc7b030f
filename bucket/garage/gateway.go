package garage

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/platformd/platformd/shared/accesskey"
)

// Written names the buckets that were changed through one gateway.
type Written struct {
	Buckets []accesskey.BucketID `json:"buckets"`
	// Cursor asks the same gateway for the changes after these.
	Cursor string `json:"cursor"`
	// Reset means that the cursor was not from this run of the gateway, so
	// changes from before it started are missing.
	Reset bool `json:"reset"`
}

// Volume is a replica's filesystem at this moment.
type Volume struct {
	Space
	// Floor is the free space below which the gateway refuses writes.
	Floor int64 `json:"floor"`
	// NamingVersion is the latest rule for the names of objects that the gateway knows. Release 0.1.0 leaves it out.
	NamingVersion int `json:"namingVersion,omitempty"`
	// Pause is nil for a gateway that is too old to pause writes.
	Pause *Pause `json:"pause,omitempty"`
}

// Revocations is a message from the daemon to a gateway. The reply has only Run.
type Revocations struct {
	// Run identifies one start of the gateway. In a message it says that this run has now been sent every revoked key.
	Run string `json:"run"`
	// Keys are the ids of revoked keys.
	Keys []string `json:"keys,omitempty"`
}

// ErrNoRevocation means that a gateway is of a release that cannot revoke keys.
var ErrNoRevocation = errors.New("the gateway is too old to revoke keys")

// Revoke has the gateway refuse keys until they expire, and returns its present run. It costs Garage nothing.
func (c *Client) Revoke(ctx context.Context, message Revocations) (run string, _ error) {
	var reply Revocations
	err := c.send(ctx, "revoke", http.MethodPost, c.endpoint+RevokedRoute, message, &reply)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Status == http.StatusNotFound {
		return "", ErrNoRevocation
	}
	return reply.Run, err
}

// Written returns the buckets changed since cursor, which is empty at first.
// It costs Garage nothing.
func (c *Client) Written(ctx context.Context, cursor string) (w Written, err error) {
	err = c.send(ctx, "written", http.MethodGet, c.endpoint+WrittenRoute+"?cursor="+url.QueryEscape(cursor), nil, &w)
	return w, err
}

// Volume returns the free space of the gateway's own replica. It costs Garage nothing.
func (c *Client) Volume(ctx context.Context) (v Volume, err error) {
	err = c.send(ctx, "volume", http.MethodGet, c.endpoint+VolumeRoute, nil, &v)
	return v, err
}

// SnapshotAndWait is Snapshot, but returns only when the copy is whole, however long that takes.
func (c *Client) SnapshotAndWait(ctx context.Context) error {
	err := c.send(ctx, "snapshot", http.MethodPost, c.endpoint+SnapshotRoute, nil, nil)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Status == http.StatusNotFound {
		// A pod of release 0.1.0 lacks the route. Its Garage has an RPC timeout of five minutes.
		return c.Snapshot(ctx)
	}
	return err
}
