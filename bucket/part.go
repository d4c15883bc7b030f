// Package bucket turns each SystemBucket into a bucket of the store.
//
// Garage itself records who owns a bucket, and whether its deletion has begun, in aliases. So nothing about a bucket's
// data depends on the SystemBucket's UID or status, which a restore from backup loses.
//
// This package gathers and acts, starting at controller.reconcile. The decisions are in internal/catalog.
package bucket

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/store"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/pki"
)

// Part is the bucket part of the daemon.
type Part struct {
	stsEndpoint func(namespace string) string
	store       store.Options
	timing      timing
}

// timing holds the flags that Flags describes.
type timing struct {
	usage        time.Duration
	recheck      time.Duration
	uploadExpiry time.Duration
}

// NewPart returns the part. stsEndpoint gives the URL of STS that is published to consumers.
func NewPart(stsEndpoint func(namespace string) string) *Part { return &Part{stsEndpoint: stsEndpoint} }

// Name implements daemon.Part.
func (*Part) Name() string { return "bucket" }

// Flags implements daemon.Part.
func (p *Part) Flags(flags *pflag.FlagSet) {
	p.store.Flags(flags)
	flags.DurationVar(&p.timing.usage, "bucket-usage-interval", 10*time.Second, "How often the usage of a bucket that was written to is read")
	flags.DurationVar(&p.timing.recheck, "bucket-recheck", time.Minute, "Least time between two looks at an idle bucket, and the wait before a vanished one is made again")
	flags.DurationVar(&p.timing.uploadExpiry, "bucket-upload-expiry", 24*time.Hour, "Age at which an unfinished upload is removed")
}

// Setup implements daemon.Part.
func (p *Part) Setup(ctx context.Context, rt *daemon.Runtime) error {
	if min(p.timing.usage, p.timing.recheck, p.timing.uploadExpiry) <= 0 {
		return errors.New("--bucket-usage-interval, --bucket-recheck and --bucket-upload-expiry must be positive")
	}
	client, err := kube.NewClient[*v1alpha1.SystemBucket](rt.Config, v1alpha1.SystemBuckets)
	if err != nil {
		return err
	}
	watched, err := watch(ctx, rt)
	if err != nil {
		return err
	}
	keys, err := pki.Start(ctx, rt)
	if err != nil {
		return err
	}

	// The store asks the allocator what to grow for, and the allocator asks the store what fits.
	inventory := newInventory()
	allocator := &allocator{buckets: watched.buckets, namespaces: watched.namespaces, inventory: inventory}
	s3Store, err := store.New(ctx, rt, p.store, keys, allocator.demand)
	if err != nil {
		return err
	}
	allocator.store = s3Store
	if err := deliverRevocations(ctx, rt, p.store, keys); err != nil {
		return err
	}

	if err := startRotator(ctx, rt, p.store, keys, watched.connections); err != nil {
		return err
	}

	if err := exportBackupMetrics(ctx, rt); err != nil {
		return err
	}

	access := &garageAccess{store: s3Store, keys: keys, inventory: inventory}
	queues := &queues{buckets: watched.buckets, store: s3Store}
	deleter := &deleter{store: s3Store, keys: keys, garage: access, queues: queues, cursors: map[accesskey.BucketID]string{}}
	controller := &controller{
		rt:        rt,
		timing:    p.timing,
		client:    client,
		buckets:   watched.buckets,
		store:     s3Store,
		queues:    queues,
		allocator: allocator,
		deleter:   deleter,
		lifecycle: &lifecycleReader{store: s3Store, keys: keys},
		provisioner: &provisioner{
			client:        client,
			events:        rt.Events,
			clock:         rt.Clock,
			store:         s3Store,
			garage:        access,
			inventory:     inventory,
			allocator:     allocator,
			queues:        queues,
			recreateAfter: p.timing.recheck,
		},
		connections: &connectionPublisher{
			client:      rt.Kube.CoreV1(),
			cache:       watched.connections,
			keys:        keys,
			stsEndpoint: p.stsEndpoint(rt.Namespace),
			recheck:     p.timing.recheck,
		},
	}
	purger := &purger{config: rt.Config, modules: watched.modules, store: s3Store, garage: access, allocator: allocator, deleter: deleter}
	poller := usagePoller{log: rt.Log, timing: p.timing, store: s3Store, garage: access, inventory: inventory, queues: queues}

	queues.reconciles = rt.Loop("bucket", 3, controller.reconcile)
	loop.OnChange(queues.reconciles, watched.buckets, queues.affectedByBucket)
	loop.On(queues.reconciles, watched.connections, affectedByConnection)
	loop.On(queues.reconciles, watched.namespaces, queues.affectedByNamespace)
	queues.purges = rt.Loop("bucket-purge", 1, purger.reconcile)
	loop.On(queues.purges, watched.modules, loop.Self)
	keys.OnChange(queues.enqueueAll)
	s3Store.OnChange(func() {
		inventory.invalidate()
		queues.enqueueAll()
	})
	rt.OnLeader("bucket-usage", poller.run)
	rt.OnLeader("bucket-metrics", metrics{watched.buckets}.export(rt.Metrics))
	return startConnectionCopier(ctx, controller)
}

// caches are the part's informers.
type caches struct {
	buckets     *kube.Cache[*v1alpha1.SystemBucket]
	modules     *kube.Cache[*storev1.Module]
	namespaces  *kube.Cache[*corev1.Namespace]
	connections *kube.Cache[*corev1.ConfigMap]
}

func watch(ctx context.Context, rt *daemon.Runtime) (c caches, err error) {
	core := corev1.SchemeGroupVersion.WithResource
	if c.buckets, err = daemon.Watch[*v1alpha1.SystemBucket](ctx, rt, v1alpha1.SystemBuckets, kube.Scope{}); err != nil {
		return c, err
	}
	if c.modules, err = daemon.Watch[*storev1.Module](ctx, rt, storev1.Modules, kube.Scope{}); err != nil {
		return c, err
	}
	if c.namespaces, err = daemon.Watch[*corev1.Namespace](ctx, rt, core("namespaces"), kube.Scope{Labels: v1alpha1.NamespaceSelector}); err != nil {
		return c, err
	}
	c.connections, err = daemon.Watch[*corev1.ConfigMap](ctx, rt, core("configmaps"), kube.Scope{Labels: catalog.ConnectionLabel})
	return c, err
}
