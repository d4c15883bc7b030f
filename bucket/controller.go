package bucket

import (
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/status"
)

// controller reconciles SystemBuckets.
type controller struct {
	rt      *daemon.Runtime
	timing  timing
	client  *kube.Client[*v1alpha1.SystemBucket]
	buckets *kube.Cache[*v1alpha1.SystemBucket]
	store   *store.Store
	queues  *queues

	allocator   *allocator
	provisioner *provisioner
	lifecycle   *lifecycleReader
	connections *connectionPublisher
	deleter     *deleter
}

func (c *controller) reconcile(ctx context.Context, key loop.Key) error {
	b, exists := c.buckets.Get(key.Namespace, key.Name)
	switch {
	case !exists:
		c.provisioner.missing.forget(key)
		// Its finalizer may have been removed by hand in the middle of a deletion.
		c.queues.enqueuePurge()
		return nil
	case b.DeletionTimestamp != nil:
		return c.finalize(ctx, b)
	default:
		return c.reconcileDesired(ctx, b)
	}
}

// reconcileDesired provisions the bucket, publishes its ConfigMap and writes the status.
func (c *controller) reconcileDesired(ctx context.Context, b *v1alpha1.SystemBucket) error {
	result, provisionErr := c.provisioner.provision(ctx, b)
	b = result.bucket
	observed := result.observed
	requeueAfter := result.requeueAfter

	notReady, storeIsDown := errors.AsType[*store.NotReadyError](provisionErr)
	switch {
	case storeIsDown:
		// This needs no retry: every SystemBucket is enqueued when the store changes.
		provisionErr = nil
		observed.Allocation = c.allocator.allocate().ByBucket[cache.MetaObjectToName(b)]
		observed.Ready = catalog.StoreNotReady(observed.Allocation, notReady.Reason)
	case errors.Is(provisionErr, store.ErrNotLookedAt):
		return nil // The store's first reconcile enqueues every SystemBucket.
	case provisionErr != nil && b.Status.BucketID != "":
		return provisionErr // Keep the status: a transient error must not stop keys from being issued.
	case apierrors.IsConflict(provisionErr):
		return provisionErr // b is out of date, so a write of its status would fail too.
	case provisionErr != nil:
		observed.Ready = catalog.CreationFailed()
	}

	if observed.Stored != nil {
		count, err := c.lifecycle.countUnfilteredRules(ctx, *observed.Stored)
		if err == nil {
			observed.UnfilteredRules = &count
		} else {
			// The count is only advice, so its failure does not fail the reconcile.
			c.rt.Log.Debug("Could not read a bucket's lifecycle rules", "bucket", observed.Stored.Name(), "error", err)
			requeueAfter = cmp.Or(requeueAfter, c.timing.usage)
		}
	}

	endpoints, _ := c.store.Endpoints()
	observed.Endpoint = endpoints.URL
	connection, connectionErr := c.connections.reconcile(ctx, b, observed, endpoints)
	observed.Connection = connection

	statusErr := c.writeStatus(ctx, b, catalog.WithStatus(b, observed, c.rt.Clock.Now()))
	if err := errors.Join(provisionErr, connectionErr, statusErr); err != nil {
		return err
	}
	if requeueAfter > 0 {
		return loop.Wait(requeueAfter)
	}
	return nil
}

// finalize takes a deleted SystemBucket one step on, and removes its finalizer after the last.
func (c *controller) finalize(ctx context.Context, b *v1alpha1.SystemBucket) error {
	if !slices.Contains(b.Finalizers, v1alpha1.Finalizer) {
		return nil
	}
	uninstalling, err := kube.CRDEnding(ctx, c.rt.Config, v1alpha1.SystemBuckets)
	if err != nil {
		return err
	}
	if uninstalling {
		// Deleting the CRD deletes every SystemBucket, which must not delete their data.
		return c.removeFinalizer(ctx, b)
	}

	left, err := c.deleter.deleteOrRetain(ctx, b)
	switch {
	case isStoreUnavailable(err) || errors.Is(err, errStoreLagging):
		statusErr := c.writeStatus(ctx, b, catalog.WithDeletionPostponed(b, c.rt.Clock.Now()))
		return cmp.Or(statusErr, loop.Wait(catalog.RetryInterval))
	case err != nil:
		return err
	case left != nil:
		statusErr := c.writeStatus(ctx, b, catalog.WithDeletionProgress(b, *left, c.rt.Clock.Now()))
		return cmp.Or(statusErr, loop.Wait(0))
	default:
		return c.removeFinalizer(ctx, b)
	}
}

func (c *controller) removeFinalizer(ctx context.Context, b *v1alpha1.SystemBucket) error {
	_, err := c.client.SetFinalizer(ctx, b, v1alpha1.Finalizer, false)
	return err
}

// writeStatus is the only code that writes a SystemBucket's status. It then announces what is new in it.
func (c *controller) writeStatus(ctx context.Context, before, after *v1alpha1.SystemBucket) error {
	if _, err := status.Write(ctx, c.client, before, after); err != nil {
		return err
	}
	if before.Status.QuotaBytes != after.Status.QuotaBytes {
		c.store.Wake()
	}
	for _, event := range catalog.Events(before, after) {
		c.rt.Events.Event(after, event.Type, event.Reason, event.Message)
	}
	return nil
}
