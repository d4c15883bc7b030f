package bucket

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/loop"
)

// inventory is the leader's cache of Garage's buckets. Admin calls are costly, and the leader alone makes changes, so
// it lists them once and then keeps up from the replies.
type inventory struct {
	mu      sync.Mutex
	entries map[accesskey.BucketID]catalog.Entry
	// listed is set once there has been a list.
	listed bool
	// generation rises with each invalidation, and listedGeneration is what it was when the last list began. A flag would
	// lose an invalidation that comes during a list.
	generation       int
	listedGeneration int
}

func newInventory() *inventory {
	return &inventory{entries: map[accesskey.BucketID]catalog.Entry{}, generation: 1}
}

// invalidate asks for another list, as after a call whose outcome is unknown.
func (i *inventory) invalidate() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.generation++
}

// reset forgets all buckets, for a store that starts again empty.
func (i *inventory) reset() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.entries)
	i.listed = false
	i.generation++
}

// listIfInvalid reports whether it has listed the buckets.
func (i *inventory) listIfInvalid(ctx context.Context, client *garage.Client) (bool, error) {
	i.mu.Lock()
	generation := i.generation
	valid := generation == i.listedGeneration
	i.mu.Unlock()
	if valid {
		return false, nil
	}
	list, err := client.ListBuckets(ctx)
	if err != nil {
		return false, err
	}

	i.mu.Lock()
	defer i.mu.Unlock()
	entries := make(map[accesskey.BucketID]catalog.Entry, len(list))
	for _, bucket := range list {
		// A list has only ids and aliases. The rest stays as it was last read.
		e := i.entries[bucket.ID]
		e.ID = bucket.ID
		e.Aliases = bucket.Aliases
		entries[bucket.ID] = e
	}
	i.entries = entries
	i.listed = true
	i.listedGeneration = generation
	return true, nil
}

// put records a reply of Garage.
func (i *inventory) put(bucket garage.Bucket) catalog.Entry {
	i.mu.Lock()
	defer i.mu.Unlock()
	e := catalog.Entry{Bucket: bucket, ReadAt: time.Now()}
	i.entries[bucket.ID] = e
	return e
}

func (i *inventory) forget(id accesskey.BucketID) {
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.entries, id)
}

// all returns every bucket, and false if there has been no list yet.
func (i *inventory) all() (_ []catalog.Entry, listed bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.AppendSeq(make([]catalog.Entry, 0, len(i.entries)), maps.Values(i.entries)), i.listed
}

func (i *inventory) byID(id accesskey.BucketID) (_ catalog.Entry, found bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	e, found := i.entries[id]
	return e, found
}

// byOwner returns a copy of the bucket that has a SystemBucket's owner alias, or nil.
func (i *inventory) byOwner(owner loop.Key) *catalog.Entry {
	alias := catalog.OwnerAlias(owner)
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, e := range i.entries {
		if slices.Contains(e.Aliases, alias) {
			return new(e)
		}
	}
	return nil
}
