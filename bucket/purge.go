package bucket

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/store"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

// purger deletes the retained buckets that an operator has asked for, finishes the deletions whose SystemBucket has
// gone, and clears away remnants.
type purger struct {
	config    *rest.Config
	modules   *kube.Cache[*storev1.Module]
	store     *store.Store
	garage    *garageAccess
	allocator *allocator
	deleter   *deleter
}

func (p *purger) reconcile(ctx context.Context, _ loop.Key) error {
	var requests map[string]string
	if module, ok := p.modules.Get("", storev1.StoreName); ok {
		requests = catalog.PurgeRequests(module.Annotations)
	}
	marked, err := p.markForDeletion(ctx, requests)
	if isStoreUnavailable(err) {
		return nil // A purge is enqueued when the store changes.
	}
	if err != nil {
		return err
	}
	// Remove each request. Left in place, it could delete a bucket that is adopted and retained again later.
	for annotation := range requests {
		if err := store.Annotate(ctx, p.config, annotation, nil); err != nil {
			return err
		}
	}
	if len(marked) == 0 {
		return p.deleteRemnants(ctx)
	}
	if _, err := p.deleter.emptyAndDelete(ctx, marked[0]); err != nil {
		return err
	}
	return loop.Wait(0)
}

func (p *purger) markForDeletion(ctx context.Context, requests map[string]string) (marked []catalog.Entry, _ error) {
	err := p.garage.exclusively(ctx, func(admin bucketAdmin) error {
		for _, listed := range catalog.ToPurge(p.allocator.input(), requests) {
			e, err := admin.read(ctx, listed.ID)
			if err != nil {
				return err
			}
			if e, err = admin.markForDeletion(ctx, e); err != nil {
				return err
			}
			marked = append(marked, e)
		}
		return nil
	})
	return marked, err
}

// deleteRemnants can lose no data: it deletes no object, and Garage refuses to delete a bucket that has one.
func (p *purger) deleteRemnants(ctx context.Context) error {
	err := p.garage.exclusively(ctx, func(admin bucketAdmin) error {
		for _, listed := range catalog.Remnants(p.allocator.input()) {
			if !p.store.CaughtUp() {
				return errStoreLagging
			}
			e, err := admin.readIfPresent(ctx, listed.ID)
			if err != nil {
				return err
			}
			if e == nil || !e.IsRemnant() {
				continue
			}
			if err := p.deleter.deleteEmpty(ctx, admin, e.ID); err != nil && !garage.IsNotEmpty(err) {
				return err
			}
		}
		return nil
	})
	if isStoreUnavailable(err) || errors.Is(err, errStoreLagging) {
		return loop.Wait(catalog.RetryInterval)
	}
	return err
}
