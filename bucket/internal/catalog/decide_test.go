package catalog

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/v1alpha1"
)

func TestWhatAReconcileDoesNext(t *testing.T) {
	const recreateAfter = time.Minute
	allowed := Allocation{Quota: 100}
	refused := Allocation{Quota: 100, Reason: v1alpha1.ReasonNamespaceNotAllowed}
	for name, test := range map[string]struct {
		in Input
		// lagging is the opposite of in.StoreCaughtUp.
		lagging bool

		action       Action
		reason       string
		requeueAfter time.Duration
		missingSince time.Time
		reportsUsage bool
	}{
		"a new bucket is created": {in: Input{Bucket: logs(), Allocation: allowed}, action: Create, reason: "Provisioned"},
		"nothing is created on the word of a node that lags": {
			in: Input{Bucket: logs(), Allocation: allowed}, lagging: true,
			action: AwaitStore, reason: "WaitingForStore", requeueAfter: RetryInterval,
		},
		"a node that lags does not start the wait for a missing bucket": {
			in: Input{Bucket: logs(ready), Allocation: allowed}, lagging: true,
			action: AwaitStore, reason: "WaitingForStore", requeueAfter: RetryInterval,
		},
		"a bucket that has vanished is not created again at once": {
			in:     Input{Bucket: logs(ready), Allocation: allowed},
			action: AwaitStore, reason: "BucketMissing", requeueAfter: recreateAfter, missingSince: now,
		},
		"a second look does not start that wait again": {
			in:     Input{Bucket: logs(ready), Allocation: allowed, MissingSince: now.Add(-59 * time.Second)},
			action: AwaitStore, reason: "BucketMissing", requeueAfter: time.Second, missingSince: now.Add(-59 * time.Second),
		},
		"a bucket that stays missing is created again": {
			in:     Input{Bucket: logs(ready), Allocation: allowed, MissingSince: now.Add(-recreateAfter)},
			action: Create, reason: "Provisioned", missingSince: now.Add(-recreateAfter),
		},
		"a bucket that turns up again is used": {
			in:     Input{Bucket: logs(ready), Allocation: allowed, Own: stored(), MissingSince: now.Add(-time.Hour)},
			action: Update, reason: "Provisioned",
		},
		"a bucket that the status does not name is adopted": {
			in: Input{Bucket: logs(), Allocation: allowed, Own: stored()}, action: Adopt, reason: "Provisioned",
		},
		"a bucket that exists is used while the node lags": {
			in: Input{Bucket: logs(ready), Allocation: allowed, Own: stored()}, lagging: true, action: Update, reason: "Provisioned",
		},
		"a bucket whose deletion has begun is never adopted": {
			in:     Input{Bucket: logs(), Allocation: allowed, Own: stored(deleting)},
			action: AwaitPurge, reason: "Deleting", requeueAfter: RetryInterval,
		},
		"a new leader makes no call for a bucket that has its quota": {
			in: Input{Bucket: logs(ready), Allocation: allowed, Own: stored(unread)}, action: Keep, reason: "Provisioned",
		},
		"a new leader does raise a quota": {
			in: Input{Bucket: logs(ready), Allocation: Allocation{Quota: 200}, Own: stored(unread)}, action: Update, reason: "Provisioned",
		},
		"no bucket gets a quota of zero from an allocation that missed it": {in: Input{Bucket: logs(ready), Own: stored()}, action: Retry},
		"nothing is created for one that is refused":                       {in: Input{Bucket: logs(), Allocation: refused}, action: Refuse, reason: "NamespaceNotAllowed"},
		"one that is refused still reports its own usage": {
			in: Input{Bucket: logs(ready), Allocation: refused, Own: stored()}, action: Refuse, reason: "NamespaceNotAllowed", reportsUsage: true,
		},
		"one that is refused reports no usage that has not been read": {
			in: Input{Bucket: logs(ready), Allocation: refused, Own: stored(unread)}, action: Refuse, reason: "NamespaceNotAllowed",
		},
		"one with another name does not get the id of the data that was left": {
			in:     Input{Bucket: logs(bucketName("new")), Allocation: Allocation{Reason: v1alpha1.ReasonNameMismatch}, Own: stored()},
			action: Refuse, reason: "NameMismatch",
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := test.in
			in.StoreCaughtUp = !test.lagging
			in.RecreateAfter = recreateAfter
			in.Now = now
			got := Decide(in)
			require.Equal(t, test.action, got.Action)
			require.Equal(t, test.reason, got.Ready.Reason)
			require.Equal(t, test.reason == v1alpha1.ReasonProvisioned, got.Ready.Status == metav1.ConditionTrue)
			require.Equal(t, test.requeueAfter, got.RequeueAfter)
			require.Equal(t, test.missingSince, got.MissingSince)
			require.Equal(t, test.reportsUsage, got.Stored != nil)
		})
	}
}

func TestHowLittleAReconcileMayGather(t *testing.T) {
	edited := func(b *v1alpha1.SystemBucket) { b.Generation++ }
	notReady := func(b *v1alpha1.SystemBucket) { b.Status.Conditions = nil }
	for name, test := range map[string]struct {
		bucket         *v1alpha1.SystemBucket
		own            *Entry
		trusted, alone bool
	}{
		"one at rest needs no reading and no other bucket": {logs(ready), stored(unread), true, true},
		"one with no bucket needs both":                    {logs(ready), nil, false, false},
		"one that was edited needs both":                   {logs(ready, edited), stored(unread), false, false},
		"one that is not ready needs both":                 {logs(ready, notReady), stored(unread), false, false},
		"one whose status names another bucket needs both": {logs(ready), stored(another, unread), false, false},
		"one that waits for more room needs the others":    {logs(ready, size("101")), stored(), true, false},
		"one whose bucket lost its name needs the others":  {logs(ready), stored(nameless), true, false},
	} {
		require.Equal(t, test.trusted, CanTrustStatus(test.bucket, test.own), name)
		require.Equal(t, test.alone, CanAllocateAlone(test.bucket, test.own), name)
	}
}

func TestWhenAnAllocationTakesMoreRoom(t *testing.T) {
	for name, test := range map[string]struct {
		own   *Entry
		quota int64
		want  bool
	}{
		"a bucket that must be created does, whatever its status says": {nil, 100, true},
		"one that is refused does not":                                 {nil, 0, false},
		"a larger quota does":                                          {stored(), 101, true},
		"the same quota does not":                                      {stored(), 100, false},
	} {
		require.Equal(t, test.want, RaisesQuota(logs(ready), test.own, Allocation{Quota: test.quota}), name)
	}
}
