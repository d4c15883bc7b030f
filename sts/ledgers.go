package sts

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/ledger"
	"github.com/platformd/platformd/shared/loop"
)

// ledgers looks after all ledgers at once: it reports their counts, and removes those that outlive their buckets.
type ledgers struct {
	namespace  string
	cached     *kube.Cache[*corev1.ConfigMap]
	configMaps corev1client.ConfigMapInterface
	buckets    *kube.Cache[*v1alpha1.SystemBucket]
	root       func() accesskey.Root
	limits     keyLimits
	clock      clock.PassiveClock
}

// get returns a ledger by the name of its ConfigMap, and false if that is missing or damaged.
func (l *ledgers) get(name string) (ledger.Ledger, bool) {
	cm, exists := l.cached.Get(l.namespace, name)
	if !exists {
		return ledger.Ledger{}, false
	}
	keys, err := ledger.Decode(cm)
	return keys, err == nil
}

func (l *ledgers) liveKeys(bucketID string) []ledger.Entry {
	keys, _ := l.get(ledger.ConfigMapName(bucketID))
	return keys.Live(l.root().Fingerprint(), l.clock.Now())
}

func (l *ledgers) liveByBucketID() map[string][]ledger.Entry {
	issuer, now := l.root().Fingerprint(), l.clock.Now()
	live := map[string][]ledger.Entry{}
	for _, cm := range l.cached.List() {
		if keys, err := ledger.Decode(cm); err == nil {
			live[keys.Bucket.ID] = keys.Live(issuer, now)
		}
	}
	return live
}

// ofRemovedBucket names the ledger that a change to a SystemBucket left without a bucket.
func (l *ledgers) ofRemovedBucket(before, after *v1alpha1.SystemBucket) []loop.Key {
	if before == nil || before.Status.BucketID == "" || (after != nil && after.Status.BucketID == before.Status.BucketID) {
		return nil
	}
	return []loop.Key{{Namespace: l.namespace, Name: ledger.ConfigMapName(before.Status.BucketID)}}
}

func newLedgers(before, after *corev1.ConfigMap) []loop.Key {
	if before != nil {
		return nil
	}
	return loop.Self(after)
}

// sweep deletes a ledger whose bucket has gone, but only after its last key has expired: a retained bucket may come
// back, and its keys with it.
func (l *ledgers) sweep(ctx context.Context, key loop.Key) error {
	cm, ok := l.cached.Get(key.Namespace, key.Name)
	if !ok {
		return nil
	}
	keys, err := ledger.Decode(cm)
	if err != nil {
		return loop.Stall(err)
	}
	if bucket, ok := l.buckets.Get(keys.Bucket.Namespace, keys.Bucket.Name); ok && bucket.Status.BucketID == keys.Bucket.ID {
		return nil
	}
	if left := keys.LastExpiry().Sub(l.clock.Now()); left > 0 {
		return loop.Wait(left)
	}
	err = l.configMaps.Delete(ctx, cm.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &cm.ResourceVersion}})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
