package bucket

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/internal/naming"
	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

// provisioner gives a SystemBucket its bucket in Garage.
type provisioner struct {
	client    *kube.Client[*v1alpha1.SystemBucket]
	events    record.EventRecorder
	clock     clock.PassiveClock
	store     *store.Store
	garage    *garageAccess
	inventory *inventory
	allocator *allocator
	queues    *queues

	recreateAfter time.Duration
	missing       missingBuckets
}

// provisionResult holds as much as was learnt, even after an error.
type provisionResult struct {
	// bucket is the SystemBucket as the API server has it, which may have gained its finalizer.
	bucket       *v1alpha1.SystemBucket
	observed     catalog.Observation
	requeueAfter time.Duration
}

func (p *provisioner) provision(ctx context.Context, b *v1alpha1.SystemBucket) (provisionResult, error) {
	result := provisionResult{bucket: b}
	err := p.garage.exclusively(ctx, func(admin bucketAdmin) error {
		in, err := p.gather(ctx, admin, b)
		if err != nil {
			return err
		}
		result, err = p.act(ctx, admin, in, catalog.Decide(in))
		return err
	})
	return result, err
}

// gather reads from Garage only the buckets that the decision depends on.
func (p *provisioner) gather(ctx context.Context, admin bucketAdmin, b *v1alpha1.SystemBucket) (catalog.Input, error) {
	key := cache.MetaObjectToName(b)
	own := p.inventory.byOwner(key)
	if own != nil && !own.IsRead() && !catalog.CanTrustStatus(b, own) {
		if _, err := admin.read(ctx, own.ID); err != nil {
			return catalog.Input{}, err
		}
		own = p.inventory.byOwner(key)
	}

	var allocations catalog.Allocations
	if catalog.CanAllocateAlone(b, own) {
		allocations = p.allocator.allocateAlone(b, *own)
	} else {
		allocations = p.allocator.allocate()
	}
	unread := allocations.UnreadRetained()
	if len(unread) > 0 && catalog.RaisesQuota(b, own, allocations.ByBucket[key]) {
		for _, retained := range unread {
			if _, err := admin.read(ctx, retained.ID); err != nil {
				return catalog.Input{}, err
			}
		}
		allocations = p.allocator.allocate()
	}

	return catalog.Input{
		Bucket:        b,
		Allocation:    allocations.ByBucket[key],
		Own:           p.inventory.byOwner(key),
		StoreCaughtUp: p.store.CaughtUp(),
		MissingSince:  p.missing.since(key),
		RecreateAfter: p.recreateAfter,
		Now:           p.clock.Now(),
	}, nil
}

func (p *provisioner) act(ctx context.Context, admin bucketAdmin, in catalog.Input, decision catalog.Decision) (provisionResult, error) {
	key := cache.MetaObjectToName(in.Bucket)
	result := provisionResult{
		bucket:       in.Bucket,
		observed:     catalog.Observation{Allocation: in.Allocation, Stored: decision.Stored, Ready: decision.Ready},
		requeueAfter: decision.RequeueAfter,
	}
	if !decision.MissingSince.IsZero() {
		p.missing.set(key, decision.MissingSince)
	}

	switch decision.Action {
	case catalog.Refuse, catalog.AwaitStore, catalog.Keep:
		return result, nil
	case catalog.Retry:
		return result, fmt.Errorf("bucket %s changed while it was looked at", key)
	case catalog.AwaitPurge:
		p.queues.enqueuePurge()
		return result, nil
	case catalog.Create, catalog.Adopt, catalog.Update:
		var err error
		result.bucket, result.observed.Stored, err = p.apply(ctx, admin, in)
		if err == nil && decision.Action != catalog.Update {
			p.queues.enqueuePurge() // A try that was cut short may have left a remnant.
		}
		return result, err
	default:
		return result, fmt.Errorf("bucket %s: the action %q is not implemented", key, decision.Action)
	}
}

// apply makes Garage's bucket match the allocation. Even after an error it returns the SystemBucket as the API server
// has it.
func (p *provisioner) apply(ctx context.Context, admin bucketAdmin, in catalog.Input) (*v1alpha1.SystemBucket, *catalog.Entry, error) {
	// The finalizer comes first, so that no bucket is made which a deletion could miss.
	b, err := p.client.SetFinalizer(ctx, in.Bucket, v1alpha1.Finalizer, true)
	if err != nil {
		return in.Bucket, nil, err
	}
	own, err := p.createOrRead(ctx, admin, b, in.Own)
	if err != nil {
		return b, nil, err
	}
	p.missing.forget(cache.MetaObjectToName(b))
	own, err = p.configure(ctx, admin, own, b.BucketName(), in.Allocation.Quota)
	if err != nil {
		return b, nil, err
	}
	return b, &own, nil
}

func (p *provisioner) createOrRead(ctx context.Context, admin bucketAdmin, b *v1alpha1.SystemBucket, own *catalog.Entry) (catalog.Entry, error) {
	switch {
	case own == nil:
		created, err := admin.create(ctx, cache.MetaObjectToName(b))
		if err == nil && b.Status.BucketID != "" {
			p.events.Eventf(b, corev1.EventTypeWarning, "BucketRecreated", "Bucket %s had vanished from the store, and was made again, empty.", b.BucketName())
		}
		return created, err
	case !own.IsRead():
		return admin.read(ctx, own.ID)
	default:
		return *own, nil
	}
}

// configure sets the name last, so that a bucket can never be reached before it has its quotas.
func (p *provisioner) configure(ctx context.Context, admin bucketAdmin, e catalog.Entry, name string, quota int64) (_ catalog.Entry, err error) {
	if e, err = admin.setQuotas(ctx, e, quota); err != nil {
		return e, err
	}
	if e, err = admin.setKeys(ctx, e, consumerGrants...); err != nil {
		return e, err
	}
	if e.Name() == name {
		return e, nil
	}
	if e, err = p.setNamingRule(ctx, admin, e); err != nil {
		return e, err
	}
	return admin.addAlias(ctx, e.ID, name)
}

// setNamingRule gives the latest rule for object names to a bucket that has no name yet, and so no objects. While any
// gateway of release 0.1.0 runs, the bucket gets that release's rule: otherwise an object written through that gateway
// would not be found through the others.
func (p *provisioner) setNamingRule(ctx context.Context, admin bucketAdmin, e catalog.Entry) (catalog.Entry, error) {
	if e.Name() != "" || naming.IsExact(e.ID, e.Aliases) {
		return e, nil
	}
	for _, gateway := range append(p.store.Gateways(), admin.client) {
		reply, err := gateway.Volume(ctx)
		if err != nil {
			return e, err
		}
		if reply.NamingVersion < naming.Version {
			return e, nil
		}
	}
	return admin.addAlias(ctx, e.ID, naming.ExactAlias(e.ID))
}
