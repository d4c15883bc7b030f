package bucket

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/store"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

// purger deletes the retained buckets that an operator has asked for, and finishes the deletions whose SystemBucket has
// gone.
type purger struct {
	config    *rest.Config
	modules   *kube.Cache[*storev1.Module]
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
		return nil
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
