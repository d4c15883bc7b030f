package bucket

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/naming"
	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/status"
)

// lagRetry is the wait for a node that may not have heard of a bucket yet.
const lagRetry = time.Second

var consumerGrants = []accesskey.Grants{accesskey.Read, accesskey.Write, accesskey.ReadWrite}

func notReady(reason, format string, args ...any) metav1.Condition {
	return status.False(v1alpha1.ConditionBucketReady, reason, fmt.Sprintf(format, args...))
}

func withoutStore(g grant, cause *store.NotReadyError) finding {
	// Only the store knows who holds a name, or what a restored bucket has been granted.
	if g.reason != "" && g.reason != v1alpha1.ReasonNameTaken {
		return finding{grant: g, ready: notReady(g.reason, "%s", g.message)}
	}
	return finding{grant: g, ready: notReady(v1alpha1.ReasonWaitingForStore, "The store is not ready (%s); see `kubectl get module/system-s3`.", cause.Reason)}
}

// provision makes Garage's bucket what b's grant says. It returns b as stored, which may have gained its finalizer.
func (c *controller) provision(ctx context.Context, admin *garage.Client, b *v1alpha1.SystemBucket) (*v1alpha1.SystemBucket, finding, error) {
	key := cache.MetaObjectToName(b)
	own, exists := c.inventory.byAlias(ownerAlias(key))
	// A new leader takes the status on trust until followUsage gets to the bucket, so that changes need not wait for it.
	trusted := exists && b.Usable() && b.Status.BucketID == own.ID.String() && b.Status.ObservedGeneration == b.Generation
	if err := c.readUnread(ctx, admin, func(e entry) bool { return e.ID == own.ID && !trusted }); err != nil {
		return b, finding{}, err
	}
	own, exists = c.inventory.byAlias(ownerAlias(key))
	held := heldQuota(b, own, exists)
	var a allotment
	if trusted && own.names().public() == b.BucketName() && sizeOf(b) <= held {
		// It has its name and its room, so no other bucket matters. Or a start would take quadratic time.
		a = c.allotAmong([]*v1alpha1.SystemBucket{b}, []entry{own})
	} else {
		a = c.allot()
	}
	if a.grants[key].quota > held && slices.ContainsFunc(a.retained, func(e entry) bool { return !e.read() }) {
		isRetained := func(e entry) bool { return slices.ContainsFunc(a.retained, func(r entry) bool { return r.ID == e.ID }) }
		if err := c.readUnread(ctx, admin, isRetained); err != nil {
			return b, finding{}, err
		}
		a = c.allot()
	}
	own, exists = c.inventory.byAlias(ownerAlias(key))
	found := finding{grant: a.grants[key], ready: status.True(v1alpha1.ConditionBucketReady, v1alpha1.ReasonProvisioned, "The bucket exists, with its quotas and keys.")}
	switch {
	case found.reason != "":
		if found.ready = notReady(found.reason, "%s", found.message); exists && own.read() && own.ID.String() == b.Status.BucketID {
			found.stored = &own
		}
		return b, found, nil
	case found.quota == 0:
		return b, found, fmt.Errorf("bucket %s changed while it was looked at", key)
	case exists && own.names().deleting():
		c.purges.Add(moduleKey)
		found.ready, found.again = notReady(v1alpha1.ReasonDeleting, "The deletion of an earlier bucket of this name finishes first."), lagRetry
		return b, found, nil
	case exists && !own.read() && found.quota == b.Status.QuotaBytes:
		return b, found, nil
	case !exists:
		if found.ready, found.again = c.mayCreate(key, b, found.ready); found.again > 0 {
			return b, found, nil
		}
	}

	b, err := c.client.SetFinalizer(ctx, b, v1alpha1.Finalizer, true)
	if err != nil {
		return b, found, err
	}
	switch {
	case !exists:
		own, err = c.create(ctx, admin, b)
	case !own.read():
		own, err = c.note(admin.Bucket(ctx, own.ID))
	}
	if err == nil {
		delete(c.missingSince, key)
		own, err = c.configure(ctx, admin, own, b.BucketName(), found.quota)
	}
	if err == nil {
		found.stored = &own
	}
	return b, found, err
}

func (c *controller) readUnread(ctx context.Context, admin *garage.Client, wanted func(entry) bool) error {
	stored, _ := c.inventory.all()
	for _, e := range stored {
		if !e.read() && wanted(e) {
			if _, err := c.note(admin.Bucket(ctx, e.ID)); err != nil {
				return err
			}
		}
	}
	return nil
}

// mayCreate believes that a bucket is absent only from a node that has caught up, and of one that existed, only twice.
// It returns how long to wait, if at all.
func (c *controller) mayCreate(key loop.Key, b *v1alpha1.SystemBucket, ready metav1.Condition) (metav1.Condition, time.Duration) {
	if !c.store.CaughtUp() {
		return notReady(v1alpha1.ReasonWaitingForStore, "The store has just started, and may not know all of its buckets yet."), lagRetry
	}
	if b.Status.BucketID == "" {
		return ready, 0
	}
	if c.missingSince == nil {
		c.missingSince = map[loop.Key]time.Time{}
	}
	if _, noted := c.missingSince[key]; !noted {
		c.missingSince[key] = c.rt.Clock.Now()
	}
	if left := c.timing.recheck - c.rt.Clock.Since(c.missingSince[key]); left > 0 {
		return notReady(v1alpha1.ReasonBucketMissing, "The store no longer has this bucket. If that still holds after %s, an empty one is made.", c.timing.recheck), left
	}
	return ready, 0
}

// create cannot make a second bucket: Garage refuses an alias that is taken.
func (c *controller) create(ctx context.Context, admin *garage.Client, b *v1alpha1.SystemBucket) (entry, error) {
	created, err := c.note(admin.CreateBucket(ctx, ownerAlias(cache.MetaObjectToName(b))))
	if err == nil && b.Status.BucketID != "" {
		c.rt.Events.Eventf(b, corev1.EventTypeWarning, "BucketRecreated", "Bucket %s had vanished from the store, and was made again, empty.", b.BucketName())
	}
	return created, err
}

// configure makes no call for what is right already. The name comes last, so that a bucket never has one without quotas.
func (c *controller) configure(ctx context.Context, admin *garage.Client, e entry, name string, quota int64) (_ entry, err error) {
	if objects := e.Quotas.MaxObjects; e.quota() != quota || objects == nil || *objects != quota/bytesPerObject {
		if e, err = c.note(admin.SetQuotas(ctx, e.ID, quota, quota/bytesPerObject)); err != nil {
			return e, err
		}
	}
	if e, err = c.setKeys(ctx, admin, e, consumerGrants...); err != nil || e.names().public() == name {
		return e, err
	}
	if e, err = c.chooseNaming(ctx, admin, e); err != nil {
		return e, err
	}
	return c.note(admin.AddAlias(ctx, e.ID, name))
}

// chooseNaming gives a bucket that has had no name, and so no object, the latest rule for the names of objects. While a
// gateway of release 0.1.0 runs, the bucket keeps that release's rule, or what was written through it would be lost to the next.
func (c *controller) chooseNaming(ctx context.Context, admin *garage.Client, e entry) (entry, error) {
	if e.names().public() != "" || naming.IsExact(e.ID, e.Aliases) {
		return e, nil
	}
	for _, gateway := range append(c.store.Gateways(), admin) {
		reply, err := gateway.Volume(ctx)
		if err != nil || reply.NamingVersion < naming.Version {
			return e, err
		}
	}
	return c.note(admin.AddAlias(ctx, e.ID, naming.ExactAlias(e.ID)))
}

// setKeys leaves the internal keys of these grants as the only ones that work. That also denies those of an earlier
// root secret.
func (c *controller) setKeys(ctx context.Context, admin *garage.Client, e entry, grants ...accesskey.Grants) (_ entry, err error) {
	root, id := c.keys.Root(), e.ID
	wanted := map[string]garage.Permissions{}
	for _, g := range grants {
		wanted[root.Internal(id, g).ID] = garage.PermissionsFor(g)
	}
	right := map[string]bool{}
	for _, held := range e.Keys {
		if right[held.ID] = held.Permissions == wanted[held.ID]; right[held.ID] {
			continue
		}
		if e, err = c.note(admin.Deny(ctx, id, held.ID, garage.Permissions{Read: true, Write: true, Owner: true})); err != nil {
			return e, err
		}
	}
	for _, g := range grants {
		key := root.Internal(id, g)
		if right[key.ID] {
			continue
		}
		if err := admin.ImportKey(ctx, fmt.Sprintf("%.8x %s", id[:], g), key); err != nil {
			return e, err
		}
		if e, err = c.note(admin.Allow(ctx, id, key.ID, wanted[key.ID])); err != nil {
			return e, err
		}
	}
	return e, nil
}

// note puts the reply to a call into the inventory.
func (c *controller) note(bucket garage.Bucket, err error) (entry, error) {
	if err != nil {
		return entry{}, err
	}
	return c.inventory.put(bucket), nil
}
