package bucket

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/pki"
)

// emptyingSlice is how long one bucket is emptied before its status is written and other buckets get the worker.
const emptyingSlice = 2 * time.Second

var errStoreLagging = errors.New("the store may not know all of its buckets yet")

// deleter deletes buckets from Garage, one step a call. Every step can be repeated after a crash.
type deleter struct {
	store  *store.Store
	keys   *pki.Keeper
	garage *garageAccess
	queues *queues
	// cursors say how far the emptying of each bucket has come. They are used only within garage.exclusively.
	cursors map[accesskey.BucketID]string
}

// deleteOrRetain deals with the data of a deleted SystemBucket. It returns the bucket while some of it is left to delete.
func (d *deleter) deleteOrRetain(ctx context.Context, b *v1alpha1.SystemBucket) (left *catalog.Entry, _ error) {
	var deletion catalog.Deletion
	var marked catalog.Entry
	err := d.garage.exclusively(ctx, func(admin bucketAdmin) error {
		own, err := admin.readOwn(ctx, cache.MetaObjectToName(b))
		if err != nil {
			return err
		}
		if own != nil && own.Name() == "" {
			// Its name may be half added.
			if _, err := admin.readByAlias(ctx, b.BucketName()); err != nil {
				return err
			}
		}
		deletion = catalog.DecideDeletion(b, own, d.store.CaughtUp())
		switch deletion {
		case catalog.Postpone:
			err = errStoreLagging
		case catalog.Retain:
			_, err = admin.revokeKeys(ctx, *own)
		case catalog.Delete:
			marked, err = admin.markForDeletion(ctx, *own)
		case catalog.Release:
		}
		return err
	})
	if err != nil || deletion != catalog.Delete {
		return nil, err
	}
	return d.emptyAndDelete(ctx, marked)
}

// emptyAndDelete empties a bucket that is marked for deletion for one emptyingSlice, and deletes it if it is then empty.
// Otherwise it returns what is left.
func (d *deleter) emptyAndDelete(ctx context.Context, e catalog.Entry) (left *catalog.Entry, _ error) {
	var gateway *garage.Client
	var cursor string
	err := d.garage.exclusively(ctx, func(admin bucketAdmin) error {
		gateway = admin.client
		cursor = d.cursors[e.ID]
		if cursor != "" {
			return nil
		}
		// Garage would keep the unfinished uploads of a deleted bucket.
		_, err := admin.client.AbortUploads(ctx, e.ID, 0)
		return err
	})
	if err != nil {
		return nil, err
	}

	// These are S3 calls, so other buckets may use the admin API meanwhile.
	cursor, err = newEmptier(gateway, d.keys.Root(), e.ID).deleteFor(ctx, emptyingSlice, cursor)
	if err != nil {
		return nil, fmt.Errorf("empty bucket %s: %w", e.Name(), err)
	}

	err = d.garage.exclusively(ctx, func(admin bucketAdmin) error {
		if cursor != "" {
			d.cursors[e.ID] = cursor
		} else {
			delete(d.cursors, e.ID)
			if err := d.deleteEmpty(ctx, admin, e.ID); !garage.IsNotEmpty(err) {
				return err
			}
			// Some object was missed. The next call lists from the start.
		}
		current, err := admin.read(ctx, e.ID)
		left = &current
		return err
	})
	return left, err
}

func (d *deleter) deleteEmpty(ctx context.Context, admin bucketAdmin, id accesskey.BucketID) error {
	if err := admin.deleteBucket(ctx, id); err != nil {
		return err
	}
	// Its name and its room are free.
	d.store.Wake()
	d.queues.enqueueRefused()
	admin.deleteKeys(ctx, id)
	return nil
}
