package bucket

import (
	"context"
	"errors"
	"fmt"
	"slices"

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

// readByAlias returns the bucket that an alias leads to, or nil if there is none.
//
// Garage adds an alias in two writes, and after a kill between them the bucket does not list it. This makes the second
// write. Otherwise the alias would outlast its bucket, and could never be used again.
func (a bucketAdmin) readByAlias(ctx context.Context, alias string) (*catalog.Entry, error) {
	e, err := a.record(a.client.BucketByAlias(ctx, alias))
	if garage.IsNotFound(err) {
		return nil, nil
	}
	if err == nil && !slices.Contains(e.Aliases, alias) {
		e, err = a.addAlias(ctx, e.ID, alias)
	}
	if err != nil {
		return nil, err
	}
	return &e, nil
}

// readOwn returns the bucket that has a SystemBucket's owner alias, or nil if there is none.
func (a bucketAdmin) readOwn(ctx context.Context, owner loop.Key) (*catalog.Entry, error) {
	own, err := a.readByAlias(ctx, catalog.OwnerAlias(owner))
	if own != nil || err != nil {
		return own, err
	}
	// After a deletion that was cut short, a bucket may list an alias that no longer leads to it.
	listed := a.inventory.byOwner(owner)
	if listed == nil {
		return nil, nil
	}
	return a.readIfPresent(ctx, listed.ID)
}

// readIfPresent returns nil for a bucket that has gone, and takes it out of the inventory.
func (a bucketAdmin) readIfPresent(ctx context.Context, id accesskey.BucketID) (*catalog.Entry, error) {
	e, err := a.read(ctx, id)
	switch {
	case garage.IsNotFound(err):
		a.inventory.forget(id)
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &e, nil
}

// create cannot make a second bucket for one owner: Garage refuses an alias that is taken.
func (a bucketAdmin) create(ctx context.Context, owner loop.Key) (catalog.Entry, error) {
	alias := catalog.OwnerAlias(owner)
	created, err := a.record(a.client.CreateBucket(ctx, alias))
	if garage.IsConflict(err) {
		// An earlier try has made it. This lets the next reconcile find it.
		_, readErr := a.readByAlias(ctx, alias)
		return created, errors.Join(err, readErr)
	}
	return created, err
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
	// The alias is added even if the bucket lists it: after a deletion that was cut short, it may lead nowhere.
	if e, err = a.addAlias(ctx, e.ID, catalog.DeletingAlias(e.ID)); err != nil {
		return e, err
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
