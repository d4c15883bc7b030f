package gateway

import (
	"context"
	"slices"
	"sync"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/naming"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/shared/accesskey"
)

// objectNames knows which buckets keep the leading slashes of a name. That never changes for a bucket.
type objectNames struct {
	read func(context.Context, accesskey.BucketID) (garage.Bucket, error)

	mu    sync.Mutex
	exact map[accesskey.BucketID]bool
}

// storedName returns the name under which Garage holds an object.
func (n *objectNames) storedName(ctx context.Context, c caller, name string) (string, error) {
	trimmed := naming.InVersion1(name)
	// The daemon's own key, which empties a bucket, takes its names from a listing. Those are stored names already.
	if trimmed == name || c.Grants == accesskey.Purge {
		return name, nil
	}
	exact, err := n.isExact(ctx, c.Bucket)
	if err != nil || exact {
		return name, err
	}
	return trimmed, nil
}

func (n *objectNames) isExact(ctx context.Context, id accesskey.BucketID) (bool, error) {
	n.mu.Lock()
	exact, known := n.exact[id]
	n.mu.Unlock()
	if known {
		return exact, nil
	}

	bucket, err := n.read(ctx, id)
	if garage.IsNotFound(err) {
		return false, errBucketDeleted
	}
	if err != nil {
		return false, err
	}
	// The alias that marks the naming rule is added before the public one. A node that lacks the public alias may
	// not have received the other yet either.
	if !slices.ContainsFunc(bucket.Aliases, naming.IsPublicAlias) {
		return false, s3error.Unavailable("This replica has not heard all of the bucket yet. Try again.")
	}
	exact = naming.IsExact(id, bucket.Aliases)

	n.mu.Lock()
	defer n.mu.Unlock()
	n.exact[id] = exact
	return exact, nil
}

func (n *objectNames) forget(id accesskey.BucketID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.exact, id)
}
