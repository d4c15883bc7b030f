package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/loop"
)

// countsInterval is the least time between two writes of a status that changes only in its details. The API server checks
// the whole Run for each.
func countsInterval(run *v1alpha1.Run) time.Duration {
	return 2*time.Second + time.Duration(len(run.Spec.Resources))*8*time.Millisecond
}

// updateStatus writes a change of phase or generation at once, and other changes at most every countsInterval.
func (c *controller) updateStatus(ctx context.Context, key loop.Key, s *runState, run *v1alpha1.Run, next v1alpha1.RunStatus) error {
	if equality.Semantic.DeepEqual(run.Status, next) {
		return nil
	}
	onlyDetailsDiffer := next.Phase == run.Status.Phase && next.ObservedGeneration == run.Status.ObservedGeneration
	if wait := countsInterval(run) - time.Since(s.lastStatusAt); onlyDetailsDiffer && wait > 0 {
		c.loop.AddAfter(key, wait)
		return nil
	}
	// The cache may not show the last write yet.
	if written := run.ResourceVersion + engine.Digest(next); s.lastStatus != written {
		if _, err := c.api.WriteStatus(ctx, run, next); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		s.lastStatus = written
		s.lastStatusAt = time.Now()
	}
	return nil
}
