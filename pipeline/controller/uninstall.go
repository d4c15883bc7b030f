package controller

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

// uninstalling reports whether a deletion comes from that of a CRD. It asks the API server once for each
// deletion of a Run or Record.
func (c *controller) uninstalling(ctx context.Context, s *runState, run *v1alpha1.Run, records []*v1alpha1.Record) (bool, error) {
	deleted := sets.New[types.UID]()
	if run != nil && run.DeletionTimestamp != nil {
		deleted.Insert(run.UID)
	}
	for _, record := range records {
		if record.DeletionTimestamp != nil {
			deleted.Insert(record.UID)
		}
	}
	if s.ordinaryDeletions.IsSuperset(deleted) {
		return false, nil
	}
	for _, resource := range []schema.GroupVersionResource{v1alpha1.Runs, v1alpha1.Records} {
		if ending, err := kube.CRDEnding(ctx, c.rt.Config, resource); ending || err != nil {
			return ending, err
		}
	}
	s.ordinaryDeletions = deleted
	return false, nil
}

// releaseFinalizers releases the finalizers of what has been deleted, and tears nothing down.
func (c *controller) releaseFinalizers(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run, records []*v1alpha1.Record) error {
	c.forget(key, s)
	var errs []error
	for _, record := range records {
		if record.DeletionTimestamp != nil {
			errs = append(errs, engine.Discard(ctx, c.api.Records, record))
		}
	}
	if run != nil && run.DeletionTimestamp != nil {
		errs = append(errs, engine.Discard(ctx, c.api.Runs, run))
	}
	return errors.Join(errs...)
}
