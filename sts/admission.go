package sts

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/ledger"
)

// admit gives a new key a slot in its bucket's ledger.
func (e *exchange) admit(ctx context.Context, bucket ledger.Bucket, key ledger.Entry) *refusal {
	name := cache.NewObjectName(bucket.Namespace, bucket.Name)
	limit, badAnnotation := e.limits.of(e.buckets.annotations(name))
	request := ledger.Request{Entry: key, Limit: limit}
	revoked, err := e.ledger.Admit(ctx, bucket, request)
	// Pods are looked up only at the limit.
	if _, isFull := errors.AsType[*ledger.FullError](err); isFull {
		request.MakeRoom = true
		request.EndedPods = e.pods.ended(ctx, bucket.ID)
		revoked, err = e.ledger.Admit(ctx, bucket, request)
	}
	for _, entry := range revoked {
		why := takenOver
		if request.EndedPods[entry.PodUID()] {
			why = podEnded
		}
		e.revocations.announce(name, entry, why)
	}

	advice := "reuse each key until it nears expiry, or raise the limit with the annotation " + v1alpha1.MaxLiveKeysAnnotation
	if badAnnotation != nil {
		advice = fmt.Sprint("reuse each key until it nears expiry; ", badAnnotation)
	}
	overLimit := func(freesAt time.Time) *refusal {
		refused := refuse(http.StatusTooManyRequests, "LimitExceeded", "bucket %s: %v; %s", name, err, advice)
		refused.retryAfter = freesAt.Sub(e.clock.Now())
		return refused
	}
	if full, ok := errors.AsType[*ledger.FullError](err); ok {
		return overLimit(full.FreesAt)
	}
	if backlog, ok := errors.AsType[*ledger.BacklogError](err); ok {
		return overLimit(backlog.FreesAt)
	}
	if err != nil {
		return unavailable(err, "the key could not be counted")
	}
	return nil
}
