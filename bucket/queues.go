package bucket

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/store"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

// queues are the part's two work queues, and say what to enqueue for each kind of change.
type queues struct {
	buckets *kube.Cache[*v1alpha1.SystemBucket]
	store   *store.Store

	// reconciles has a key for each SystemBucket, and purges only that of the Module.
	reconciles *loop.Loop
	purges     *loop.Loop
}

func (q *queues) enqueuePurge() { q.purges.Add(loop.Key{Name: storev1.StoreName}) }

func (q *queues) enqueueRefused() { q.reconciles.Add(q.refused()...) }

func (q *queues) enqueueAll() {
	q.reconciles.Add(keysOf(q.buckets.List())...)
	q.enqueuePurge()
}

// enqueueOwner enqueues the SystemBucket that reports a bucket. A retained bucket has none, and the store reports it.
func (q *queues) enqueueOwner(e catalog.Entry) {
	for _, b := range q.buckets.List() {
		if b.BucketName() == e.Name() && e.IsOwnedBy(b) {
			q.reconciles.Add(cache.MetaObjectToName(b))
			return
		}
	}
	q.store.Wake()
}

// affectedByBucket includes the SystemBuckets that were refused, since a name or some room may have come free.
func (q *queues) affectedByBucket(before, after *v1alpha1.SystemBucket) []loop.Key {
	if before != nil && after != nil && before.Generation == after.Generation {
		return loop.Self(after)
	}
	q.store.Wake()
	return append(loop.Self(cmp.Or(after, before)), q.refused()...)
}

func (q *queues) affectedByNamespace(namespace *corev1.Namespace) []loop.Key {
	return keysOf(q.buckets.InNamespace(namespace.Name))
}

func affectedByConnection(configMap *corev1.ConfigMap) []loop.Key {
	return []loop.Key{{Namespace: configMap.Namespace, Name: strings.TrimSuffix(configMap.Name, v1alpha1.ConnectionSuffix)}}
}

// refused returns the SystemBuckets that were refused altogether, or were refused their size.
func (q *queues) refused() []loop.Key {
	var keys []loop.Key
	for _, b := range q.buckets.List() {
		if b.Status.Phase == v1alpha1.PhaseError || b.Status.RefusedSize != "" {
			keys = append(keys, cache.MetaObjectToName(b))
		}
	}
	return keys
}

func keysOf(buckets []*v1alpha1.SystemBucket) []loop.Key {
	keys := make([]loop.Key, len(buckets))
	for i, b := range buckets {
		keys[i] = cache.MetaObjectToName(b)
	}
	return keys
}
