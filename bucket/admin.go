package bucket

import (
	"context"
	"fmt"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/pki"
)

// consumerGrants are those of a bucket's three internal keys, with which the gateway signs consumers' requests.
var consumerGrants = []accesskey.Grants{accesskey.Read, accesskey.Write, accesskey.ReadWrite}

// bucketAdmin changes buckets in Garage, and records each reply in the inventory. It is valid only within
// garageAccess.exclusively. A method that takes an entry makes no call for what is right already, and returns the bucket
// as it is afterwards.
type bucketAdmin struct {
	client    *garage.Client
	keys      *pki.Keeper
	inventory *inventory
}

func (a bucketAdmin) record(bucket garage.Bucket, err error) (catalog.Entry, error) {
	if err != nil {
		return catalog.Entry{}, err
	}
	return a.inventory.put(bucket), nil
}

func (a bucketAdmin) read(ctx context.Context, id accesskey.BucketID) (catalog.Entry, error) {
	return a.record(a.client.Bucket(ctx, id))
}

// readOwn returns the bucket that has a SystemBucket's owner alias, or nil if there is none.
func (a bucketAdmin) readOwn(ctx context.Context, owner loop.Key) (*catalog.Entry, error) {
	own, err := a.record(a.client.BucketByAlias(ctx, catalog.OwnerAlias(owner)))
	switch {
	case garage.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &own, nil
}

// create cannot make a second bucket for one owner: Garage refuses an alias that is taken.
func (a bucketAdmin) create(ctx context.Context, owner loop.Key) (catalog.Entry, error) {
	return a.record(a.client.CreateBucket(ctx, catalog.OwnerAlias(owner)))
}

func (a bucketAdmin) addAlias(ctx context.Context, id accesskey.BucketID, alias string) (catalog.Entry, error) {
	return a.record(a.client.AddAlias(ctx, id, alias))
}

func (a bucketAdmin) setQuotas(ctx context.Context, e catalog.Entry, size int64) (catalog.Entry, error) {
	if e.HasQuotas(size) {
		return e, nil
	}
	return a.record(a.client.SetQuotas(ctx, e.ID, size, catalog.ObjectQuota(size)))
}

// setKeys leaves the internal keys of these grants as the only ones that work. That also denies those of an earlier
// root secret, but last: by those a gateway knows that new ones are to come.
func (a bucketAdmin) setKeys(ctx context.Context, before catalog.Entry, grants ...accesskey.Grants) (after catalog.Entry, err error) {
	root := a.keys.Root()
	id := before.ID
	wanted := map[string]garage.Permissions{}
	for _, g := range grants {
		wanted[root.Internal(id, g).ID] = garage.PermissionsFor(g)
	}

	after = before
	for _, g := range grants {
		key := root.Internal(id, g)
		if before.Allows(key.ID, wanted[key.ID]) {
			continue
		}
		if err := a.client.ImportKey(ctx, fmt.Sprintf("%.8x %s", id[:], g), key); err != nil {
			return after, err
		}
		after, err = a.record(a.client.Allow(ctx, id, key.ID, wanted[key.ID]))
		if err != nil {
			return after, err
		}
	}
	for _, keyID := range before.KeysToDeny(wanted) {
		after, err = a.record(a.client.Deny(ctx, id, keyID, garage.Permissions{Read: true, Write: true, Owner: true}))
		if err != nil {
			return after, err
		}
	}
	return after, nil
}

// revokeKeys ends all access to the bucket.
func (a bucketAdmin) revokeKeys(ctx context.Context, e catalog.Entry) (catalog.Entry, error) {
	return a.setKeys(ctx, e)
}

// markForDeletion records that the bucket is being deleted, and leaves only the daemon's own key working.
func (a bucketAdmin) markForDeletion(ctx context.Context, e catalog.Entry) (_ catalog.Entry, err error) {
	if !e.IsDeleting() {
		if e, err = a.addAlias(ctx, e.ID, catalog.DeletingAlias(e.ID)); err != nil {
			return e, err
		}
	}
	return a.setKeys(ctx, e, accesskey.Purge)
}

// deleteBucket fails if the bucket has objects. See garage.IsNotEmpty.
func (a bucketAdmin) deleteBucket(ctx context.Context, id accesskey.BucketID) error {
	if err := a.client.DeleteBucket(ctx, id); err != nil && !garage.IsNotFound(err) {
		return err
	}
	a.inventory.forget(id)
	return nil
}

// deleteKeys tidies up after deleteBucket. It ignores errors, since a key without its bucket gives access to nothing.
func (a bucketAdmin) deleteKeys(ctx context.Context, id accesskey.BucketID) {
	for _, grants := range append([]accesskey.Grants{accesskey.Purge}, consumerGrants...) {
		_ = a.client.DeleteKey(ctx, a.keys.Root().Internal(id, grants).ID)
	}
}
