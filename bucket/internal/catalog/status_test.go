package catalog

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/v1alpha1"
)

// observe returns a healthy observation with one change.
func observe(change func(*Observation)) Observation {
	observed := healthy()
	change(&observed)
	return observed
}

// withoutBucket is the observation of a reconcile that did not get to a bucket or a ConfigMap.
func withoutBucket(ready metav1.Condition) Observation {
	return Observation{Ready: ready, Connection: NotPublished()}
}

func connectionFails(err error) Observation {
	return observe(func(o *Observation) { o.Connection, _ = ConnectionCondition(logs(), err) })
}

func conditionOf(b *v1alpha1.SystemBucket, conditionType string) metav1.Condition {
	return *meta.FindStatusCondition(b.Status.Conditions, conditionType)
}

func TestEachReasonHasItsPhase(t *testing.T) {
	for reason, phase := range map[string]v1alpha1.Phase{
		v1alpha1.ReasonWaitingForStore:     v1alpha1.PhasePending,
		v1alpha1.ReasonBucketMissing:       v1alpha1.PhaseInProgress,
		v1alpha1.ReasonDeleting:            v1alpha1.PhaseInProgress,
		v1alpha1.ReasonNamespaceNotAllowed: v1alpha1.PhaseError,
		v1alpha1.ReasonInvalidName:         v1alpha1.PhaseError,
		v1alpha1.ReasonInvalidSize:         v1alpha1.PhaseError,
		v1alpha1.ReasonNameTaken:           v1alpha1.PhaseError,
		v1alpha1.ReasonNameMismatch:        v1alpha1.PhaseError,
		v1alpha1.ReasonSizeRefused:         v1alpha1.PhaseError,
	} {
		got := WithStatus(logs(ready), withoutBucket(notReady(reason, "why")), now)
		require.Equal(t, phase, got.Status.Phase, reason)
		require.Equal(t, "False/"+reason+": why", summary(conditionOf(got, v1alpha1.ConditionReady)))
		require.False(t, got.Usable(), reason)
	}
}

func TestWhatTheStatusSays(t *testing.T) {
	forged := func(b *v1alpha1.SystemBucket) { b.Status.QuotaBytes = 5000 }
	wasRefused := func(b *v1alpha1.SystemBucket) { b.Status.RefusedSize = "9000" }
	tooLarge := observe(func(o *Observation) { o.Allocation.TooLarge = errors.New("no room") })
	changedByHand := observe(func(o *Observation) {
		o.Stored = stored(quota(900))
		o.Ready = notReady(v1alpha1.ReasonNamespaceNotAllowed, "")
	})
	forbidden := apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("no"))
	for name, test := range map[string]struct {
		bucket   *v1alpha1.SystemBucket
		observed Observation
		want     string
	}{
		"a bucket with its ConfigMap is ready": {logs(), healthy(), "Ready/Ready quota=100 size=Applied refused= ref=true"},
		"the quota is read back, not copied from the spec": {
			logs(size("200")), healthy(), "Ready/Ready quota=100 size=QuotaPending refused= ref=true",
		},
		"a size that is too large leaves the bucket ready": {
			logs(ready, size("9000")), tooLarge, "Ready/Ready quota=100 size=QuotaPending refused=9000 ref=true",
		},
		"a size that is taken back is no longer refused": {logs(ready, wasRefused), healthy(), "Ready/Ready quota=100 size=Applied refused= ref=true"},
		"a quota that was changed by hand is not taken over while the bucket is refused": {
			logs(ready), changedByHand, "Error/NamespaceNotAllowed quota=100 size=Applied refused= ref=true",
		},
		"a forged quota is removed from one that has no bucket": {
			logs(forged), withoutBucket(CreationFailed()), "Pending/WaitingForStore quota=0 size=QuotaPending refused= ref=false",
		},
		"an outage of the store keeps what is known": {
			logs(ready), withoutBucket(StoreNotReady(Allocation{}, "NoQuorum")), "Pending/WaitingForStore quota=100 size=Applied refused= ref=true",
		},
		"an outage does not hide an invalid name": {
			logs(), withoutBucket(StoreNotReady(Allocation{Reason: v1alpha1.ReasonInvalidName}, "NoQuorum")),
			"Error/InvalidName quota=0 size=QuotaPending refused= ref=false",
		},
		"no name is called taken during an outage": {
			logs(), withoutBucket(StoreNotReady(Allocation{Reason: v1alpha1.ReasonNameTaken}, "NoQuorum")),
			"Pending/WaitingForStore quota=0 size=QuotaPending refused= ref=false",
		},
		"the status does not point at someone else's ConfigMap": {
			logs(ready), connectionFails(ErrConfigMapTaken), "Error/ConfigMapTaken quota=100 size=Applied refused= ref=false",
		},
		"a ConfigMap that is refused is an error": {
			logs(), connectionFails(forbidden), "Error/ConfigMapRefused quota=100 size=Applied refused= ref=false",
		},
	} {
		t.Run(name, func(t *testing.T) {
			before := test.bucket.DeepCopy()
			b := WithStatus(test.bucket, test.observed, now)
			require.Equal(t, test.want, fmt.Sprintf("%s/%s quota=%d size=%s refused=%s ref=%t",
				b.Status.Phase, conditionOf(b, v1alpha1.ConditionReady).Reason, b.Status.QuotaBytes,
				conditionOf(b, v1alpha1.ConditionSizeUpToDate).Reason, b.Status.RefusedSize, b.Status.ConnectionRef != nil))
			require.Equal(t, b.Generation, b.Status.ObservedGeneration)
			require.Equal(t, before, test.bucket, "it belongs to the cache")
			require.Equal(t, b, WithStatus(b, test.observed, now.Add(time.Hour)), "a second reconcile must have nothing to write")
		})
	}
}

func TestLifecycleRulesThatCouldNotBeReadKeepTheirCount(t *testing.T) {
	b := WithStatus(logs(), observe(func(o *Observation) { o.UnfilteredRules = new(int32(2)) }), now)
	require.Equal(t, new(int32(2)), WithStatus(b, healthy(), now).Status.UnfilteredLifecycleRules)
}

func TestADeletionShowsHowFarItHasCome(t *testing.T) {
	b := WithDeletionPostponed(logs(ready, deleted), now)
	require.Regexp(t, "^False/Deleting: .*waits for the store", summary(conditionOf(b, v1alpha1.ConditionReady)))
	require.Equal(t, now, conditionOf(b, v1alpha1.ConditionReady).LastTransitionTime.Time)

	b = WithDeletionProgress(b, Entry{Bucket: garage.Bucket{Bytes: 70, Objects: 7}}, now)
	require.Regexp(t, "^False/Deleting: .*7 objects are left", summary(conditionOf(b, v1alpha1.ConditionReady)))
	require.EqualValues(t, 70, b.Status.UsedBytes)
	require.EqualValues(t, 7, b.Status.Objects)
}

func TestEventsFireOnTransitionsOnly(t *testing.T) {
	after := func(b *v1alpha1.SystemBucket, observed Observation) *v1alpha1.SystemBucket {
		return WithStatus(b, observed, now)
	}
	taken := withoutBucket(notReady(v1alpha1.ReasonNameTaken, "It is taken."))
	storeDown := withoutBucket(StoreNotReady(Allocation{}, "NoQuorum"))
	tooLarge := observe(func(o *Observation) { o.Allocation.TooLarge = errors.New("no room") })
	for name, test := range map[string]struct {
		before   *v1alpha1.SystemBucket
		observed Observation
		want     []Event
	}{
		"a new bucket is announced, and its first quota is not": {logs(), healthy(), []Event{{"Normal", "Provisioned", "Bucket ops-logs is ready."}}},
		"nothing is announced at rest":                          {logs(ready), healthy(), nil},
		"nor when the store goes down":                          {logs(ready), storeDown, nil},
		"nor when it comes back":                                {after(logs(ready), storeDown), healthy(), nil},
		"a refusal is announced":                                {logs(), taken, []Event{{"Warning", "NameTaken", "It is taken."}}},
		"but only once":                                         {after(logs(), taken), taken, nil},
		"a larger quota is announced": {
			logs(ready), observe(func(o *Observation) { o.Stored = stored(quota(2048)) }), []Event{{"Normal", "QuotaRaised", "The quota is now 2Ki."}},
		},
		"a size that is too large is announced": {
			logs(ready, size("9000")), tooLarge, []Event{{"Warning", "QuotaPending", "The size 9000 is refused: no room."}},
		},
		"the same size is not announced twice": {after(logs(ready, size("9000")), tooLarge), tooLarge, nil},
	} {
		require.Equal(t, test.want, Events(test.before, after(test.before, test.observed)), name)
	}
}
