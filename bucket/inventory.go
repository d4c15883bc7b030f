package bucket

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

// inventory is what the leader knows of Garage's buckets. Admin calls are costly, and the leader alone makes changes, so
// it lists them once and then keeps up from the replies.
type inventory struct {
	mu      sync.Mutex
	entries map[accesskey.BucketID]entry
	// listed is set once there has been a list. doubts counts the reasons to ask for another, and settled how many of
	// them the last one answered.
	listed          bool
	doubts, settled int
}

// entry is one bucket. Until it has been read, only its id and aliases are known.
type entry struct {
	garage.Bucket
	readAt time.Time
}

func (e entry) names() aliases { return e.Aliases }
func (e entry) read() bool     { return !e.readAt.IsZero() }
func (e entry) quota() int64   { return ptr.Deref(e.Quotas.MaxSize, 0) }

func newInventory() *inventory { return &inventory{entries: map[accesskey.BucketID]entry{}, doubts: 1} }

// doubt makes the next ensure list again, as after a call whose outcome is unknown.
func (i *inventory) doubt() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.doubts++
}

// reset forgets the buckets of a store that has been given up.
func (i *inventory) reset() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.entries)
	i.listed = false
	i.doubts++
}

// ensure lists the buckets if that is due, and reports whether it did.
func (i *inventory) ensure(ctx context.Context, admin *garage.Client) (bool, error) {
	i.mu.Lock()
	doubts, due := i.doubts, i.doubts != i.settled
	i.mu.Unlock()
	if !due {
		return false, nil
	}
	list, err := admin.ListBuckets(ctx)
	if err != nil {
		return false, err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	entries := make(map[accesskey.BucketID]entry, len(list))
	for _, bucket := range list {
		known := i.entries[bucket.ID]
		known.ID, known.Aliases = bucket.ID, bucket.Aliases
		entries[bucket.ID] = known
	}
	i.entries, i.listed, i.settled = entries, true, doubts
	return true, nil
}

// put notes a reply of Garage.
func (i *inventory) put(bucket garage.Bucket) entry {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.entries[bucket.ID] = entry{bucket, time.Now()}
	return i.entries[bucket.ID]
}

func (i *inventory) forget(id accesskey.BucketID) {
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.entries, id)
}

// all returns every bucket, and false if there has been no list yet.
func (i *inventory) all() ([]entry, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.AppendSeq(make([]entry, 0, len(i.entries)), maps.Values(i.entries)), i.listed
}

func (i *inventory) isListedAndEmpty() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.listed && len(i.entries) == 0
}

func (i *inventory) byAlias(alias string) (entry, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, e := range i.entries {
		if slices.Contains(e.Aliases, alias) {
			return e, true
		}
	}
	return entry{}, false
}
