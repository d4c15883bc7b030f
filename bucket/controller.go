package bucket

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/pki"
	"github.com/platformd/platformd/shared/status"
)

type controller struct {
	rt          *daemon.Runtime
	timing      timing
	stsEndpoint string
	client      *kube.Client[*v1alpha1.SystemBucket]
	keys        *pki.Keeper
	store       *store.Store
	loop        *loop.Loop
	purges      *loop.Loop

	buckets     *kube.Cache[*v1alpha1.SystemBucket]
	namespaces  *kube.Cache[*corev1.Namespace]
	connections *kube.Cache[*corev1.ConfigMap]
	modules     *kube.Cache[*storev1.Module]

	inventory *inventory
	// turn is held for each series of admin calls, and guards the two maps. waiting counts those who want it.
	turn    sync.Mutex
	waiting atomic.Int32
	// missingSince is when a bucket that had existed was first not found.
	missingSince map[loop.Key]time.Time
	// cursors say how far the emptying of each bucket has come.
	cursors map[accesskey.BucketID]string
}

// finding is what one pass has learnt about a bucket.
type finding struct {
	grant
	// stored is nil if Garage has no bucket, or was not asked.
	stored *entry
	// unfilteredRules is nil if the bucket's lifecycle rules were not read.
	unfilteredRules *int32
	// ready is the condition BucketReady.
	ready metav1.Condition
	// again, if set, is when to look next.
	again time.Duration
}

func (c *controller) reconcile(ctx context.Context, key loop.Key) error {
	b, ok := c.buckets.Get(key.Namespace, key.Name)
	switch {
	case !ok:
		c.turn.Lock()
		defer c.turn.Unlock()
		delete(c.missingSince, key)
		c.purges.Add(moduleKey)
		return nil
	case b.DeletionTimestamp != nil:
		return c.finalize(ctx, b)
	}

	var found finding
	err := c.withGarage(ctx, func(admin *garage.Client) (err error) {
		b, found, err = c.provision(ctx, admin, b)
		return err
	})
	if notReady, waits := errors.AsType[*store.NotReadyError](err); waits {
		found, err = withoutStore(c.allot().grants[key], notReady), nil
	}
	switch {
	case errors.Is(err, store.ErrNotLookedAt):
		return nil // The store's first pass wakes every bucket.
	case err != nil && (b.Status.BucketID != "" || apierrors.IsConflict(err)):
		return err
	case err != nil:
		found.ready = status.False(v1alpha1.ConditionBucketReady, v1alpha1.ReasonWaitingForStore, "The store did not make the bucket; the daemon tries again, and its log says why.")
	}

	found = c.withLifecycle(ctx, found)
	endpoints, _ := c.store.Endpoints()
	connection, connectErr := c.connect(ctx, b, found, endpoints)
	if writeErr := c.report(ctx, b, describe(b, found, connection, endpoints.URL)); writeErr != nil || err != nil || connectErr != nil {
		return errors.Join(err, connectErr, writeErr)
	}
	if found.again > 0 {
		return loop.Wait(found.again)
	}
	return nil
}

// withGarage calls use with the store to itself and the inventory up to date.
func (c *controller) withGarage(ctx context.Context, use func(*garage.Client) error) error {
	c.waiting.Add(1)
	c.turn.Lock()
	c.waiting.Add(-1)
	defer c.turn.Unlock()
	admin, err := c.store.Admin()
	if err != nil {
		return err
	}
	if err := daemon.MayWrite(ctx); err != nil {
		return err
	}
	listed, err := c.inventory.ensure(ctx, admin)
	if listed {
		c.store.Wake()
	}
	if err == nil {
		err = use(admin)
	}
	if err != nil && apierrors.ReasonForError(err) == metav1.StatusReasonUnknown {
		// The call may have taken effect, or the store may be down.
		c.inventory.doubt()
		c.store.Wake()
	}
	return err
}

func (c *controller) allot() allotment {
	stored, _ := c.inventory.all()
	return c.allotOver(stored)
}

func (c *controller) allotOver(stored []entry) allotment {
	return c.allotAmong(c.buckets.List(), stored)
}

func (c *controller) allotAmong(buckets []*v1alpha1.SystemBucket, stored []entry) allotment {
	// An empty list says that Garage has no buckets only if Garage has been asked.
	listed := len(stored) > 0 || c.inventory.isListedAndEmpty()
	return allot(allotInput{buckets: buckets, stored: stored, listed: listed, fits: c.store.Fits, allowed: c.isLabelled})
}

func (c *controller) isLabelled(namespace string) bool {
	_, labelled := c.namespaces.Get("", namespace)
	return labelled
}

// demand tells the store what to grow for. That is nothing until it is known which names are taken and what retained
// buckets hold.
func (c *controller) demand(blank bool) store.Demand {
	if blank {
		c.inventory.reset()
		a := allot(allotInput{buckets: c.buckets.List(), listed: true, fits: c.store.Fits, allowed: c.isLabelled})
		return store.Demand{Bytes: a.total, Complete: true}
	}
	stored, listed := c.inventory.all()
	a := c.allotOver(stored)
	if !listed || slices.ContainsFunc(a.retained, func(e entry) bool { return !e.read() }) {
		return store.Demand{}
	}
	demand := store.Demand{Bytes: a.total - a.unconfirmed, UnconfirmedBytes: a.unconfirmed, Complete: true}
	for _, e := range a.retained[:min(len(a.retained), maxRetained)] {
		demand.Retained = append(demand.Retained, storev1.RetainedBucket{
			BucketName: cmp.Or(e.names().public(), e.names().owner()), BucketID: e.ID.String(),
			QuotaBytes: e.quota(), UsedBytes: e.Bytes, Deleting: e.names().deleting(),
		})
	}
	return demand
}

// report writes the status, and announces what is new in it.
func (c *controller) report(ctx context.Context, before, after *v1alpha1.SystemBucket) error {
	if _, err := status.Write(ctx, c.client, before, after); err != nil {
		return err
	}
	if before.Status.QuotaBytes != after.Status.QuotaBytes {
		c.store.Wake()
		if before.Status.QuotaBytes != 0 && after.Status.QuotaBytes > before.Status.QuotaBytes {
			c.rt.Events.Eventf(after, corev1.EventTypeNormal, "QuotaRaised", "The quota is now %s.", growth.Format(after.Status.QuotaBytes))
		}
	}
	was := meta.FindStatusCondition(before.Status.Conditions, v1alpha1.ConditionReady)
	is := meta.FindStatusCondition(after.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case was != nil && was.Reason == is.Reason:
		if after.Status.RefusedSize != "" && after.Status.RefusedSize != before.Status.RefusedSize {
			size := meta.FindStatusCondition(after.Status.Conditions, v1alpha1.ConditionSizeUpToDate)
			c.rt.Events.Event(after, corev1.EventTypeWarning, size.Reason, size.Message)
		}
	case after.Status.Phase == v1alpha1.PhaseError:
		c.rt.Events.Event(after, corev1.EventTypeWarning, is.Reason, is.Message)
	case after.Status.Phase == v1alpha1.PhaseReady && before.Status.BucketID != after.Status.BucketID:
		c.rt.Events.Eventf(after, corev1.EventTypeNormal, v1alpha1.ReasonProvisioned, "Bucket %s is ready.", after.Status.BucketName)
	}
	return nil
}
