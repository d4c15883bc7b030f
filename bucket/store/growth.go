package store

import (
	"context"
	"errors"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"

	"github.com/platformd/platformd/bucket/internal/capacity"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/kube"
)

// refusalPolls is for how many times --store-poll a refused request to grow is not sent again.
const refusalPolls = 3

// grower sizes the members' claims, by the rules of package capacity.
type grower struct {
	sizing     capacity.Sizing
	retryAfter time.Duration
	claims     corev1client.PersistentVolumeClaimsGetter
	classes    *kube.Cache[*storagev1.StorageClass]
	clock      clock.PassiveClock
	events     eventLogger
	// refusals is keyed by the claim's name.
	refusals map[string]capacity.Refusal
}

func (g *grower) input(record v1alpha1.Cluster, seen *observation) capacity.Input {
	return capacity.Input{
		Sizing:      g.sizing,
		BucketBytes: seen.demand.Bytes,
		Record:      record,
		Observed:    seen.Observed,
		Classes:     g.classes.List(),
		Refusals:    g.refusals,
	}
}

func (g *grower) newClaimSize(seen *observation) int64 {
	return capacity.NewClaimSize(g.input(seen.Record, seen))
}

// plan also forgets the refusals of requests that are no longer called for.
func (g *grower) plan(record v1alpha1.Cluster, seen *observation) []capacity.ClaimGrowth {
	growths := capacity.PlanGrowth(g.input(record, seen))
	for _, planned := range growths {
		if planned.Refusal == nil {
			delete(g.refusals, planned.Claim.Name)
		}
	}
	return growths
}

// grow sends the requests that are due, and updates their Refusal for the status.
func (g *grower) grow(ctx context.Context, module *v1alpha1.Module, growths []capacity.ClaimGrowth) error {
	var errs []error
	for i := range growths {
		planned := &growths[i]
		now := g.clock.Now()
		if !planned.IsDue(now) {
			continue
		}
		claim := planned.Claim
		_, err := growth.Apply(ctx, g.claims, claim, planned.Decision)
		switch {
		case err == nil:
			planned.Refusal = nil
			g.events.normalf(module, v1alpha1.ReasonGrowing, "Growing claim %s from %s to %s: %s.",
				claim.Name, growth.Format(growth.Request(claim)), growth.Format(planned.To), planned.Message)
		case errors.Is(err, growth.ErrRefused):
			planned.Refusal = &capacity.Refusal{To: planned.To, Cause: err, RetryAt: now.Add(g.retryAfter)}
			g.refusals[claim.Name] = *planned.Refusal
		case errors.Is(err, growth.ErrChanged):
			// The change to the claim starts another reconcile.
		default:
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
