package gateway

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/shared/accesskey"
)

// rekeyingRecheck spaces out the admin calls about a bucket whose keys do not work.
const rekeyingRecheck = 500 * time.Millisecond

// keyState is how far a bucket's internal keys are those of this gateway's root secret.
type keyState uint8

const (
	keysWork keyState = iota
	// keysPending means that the bucket still has those of an earlier root secret.
	keysPending
	// keysDenied is on purpose: the bucket is retained, is being deleted or is gone.
	keysDenied
)

// rekeying holds requests off after a new root secret, until the daemon has given their bucket new internal keys.
// Garage would answer 403 meanwhile, which no client tries again.
type rekeying struct {
	root  accesskey.Root
	s3    *upstream
	read  func(context.Context, accesskey.BucketID) (garage.Bucket, error)
	reads singleflight.Group

	mu    sync.Mutex
	known map[accesskey.BucketID]keyCheck
}

type keyCheck struct {
	state keyState
	at    time.Time
}

// check costs nothing once the bucket's keys have worked, since a new root secret restarts the gateway.
func (r *rekeying) check(ctx context.Context, x *exchange) error {
	// The daemon's own key is set up apart from the others.
	if x.caller.Grants == accesskey.Purge {
		return nil
	}
	id := x.caller.Bucket
	last, known := r.last(id)
	if !known || (last.state != keysWork && time.Since(last.at) > rekeyingRecheck) {
		name := x.target.Bucket
		if err := callShared(ctx, &r.reads, id.String(), func() error { return r.refresh(context.WithoutCancel(ctx), id, name) }); err != nil {
			return err
		}
		last, _ = r.last(id)
	}
	if last.state == keysPending {
		return s3error.Unavailable("The store has a new root secret, and the daemon has not set this bucket up for it yet. Nothing was written. Try again.")
	}
	return nil
}

func (r *rekeying) last(id accesskey.BucketID) (check keyCheck, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	check, known = r.known[id]
	return check, known
}

func (r *rekeying) refresh(ctx context.Context, id accesskey.BucketID, name string) error {
	state, err := r.stateOf(ctx, id, name)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known[id] = keyCheck{state: state, at: time.Now()}
	return nil
}

func (r *rekeying) stateOf(ctx context.Context, id accesskey.BucketID, name string) (keyState, error) {
	// This is far cheaper than the admin call, and the daemon sets this key up last.
	status, _, _, err := r.s3.head(ctx, garageRequest{key: r.root.Internal(id, accesskey.ReadWrite), path: "/" + name})
	if err != nil || status == http.StatusOK {
		return keysWork, err
	}
	bucket, err := r.read(ctx, id)
	if garage.IsNotFound(err) {
		return keysDenied, nil
	}
	return keyStateOf(bucket, r.root), err
}

// keyStateOf relies on the daemon's allowing the new keys before it denies the old.
func keyStateOf(bucket garage.Bucket, root accesskey.Root) keyState {
	var ours []string
	for _, grants := range []accesskey.Grants{accesskey.Read, accesskey.Write, accesskey.ReadWrite, accesskey.Purge} {
		ours = append(ours, root.Internal(bucket.ID, grants).ID)
	}
	state := keysDenied
	for _, key := range bucket.Keys {
		switch {
		case key.Permissions == garage.Permissions{}:
		case key.ID == root.Internal(bucket.ID, accesskey.ReadWrite).ID:
			return keysWork
		case !slices.Contains(ours, key.ID):
			state = keysPending
		}
	}
	return state
}
