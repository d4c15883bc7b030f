package sts

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/kube"
)

// buckets answers whether keys may be minted for a bucket.
type buckets struct {
	cached           *kube.Cache[*v1alpha1.SystemBucket]
	cachedNamespaces *kube.Cache[*corev1.Namespace]
	client           *kube.Client[*v1alpha1.SystemBucket]
	namespaces       corev1client.NamespaceInterface
}

// usable trusts the caches for a yes. It checks a no with the API server, so that a caller who has just seen the bucket
// turn Ready is not refused by a cache that is a moment behind.
func (b *buckets) usable(ctx context.Context, name cache.ObjectName) (accesskey.BucketID, *refusal) {
	bucket, known := b.cached.Get(name.Namespace, name.Name)
	namespace, labelled := b.cachedNamespaces.Get("", name.Namespace)
	if known && labelled {
		if id, refused := checkUsable(bucket, namespace); refused == nil {
			return id, nil
		}
	}
	bucket, err := b.client.In(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err == nil {
		namespace, err = b.namespaces.Get(ctx, name.Namespace, metav1.GetOptions{})
	}
	switch {
	case apierrors.IsNotFound(err):
		return accesskey.BucketID{}, refuse(http.StatusNotFound, "NoSuchBucket", "there is no SystemBucket %s", name)
	case err != nil:
		return accesskey.BucketID{}, unavailable(err, "the bucket could not be read")
	}
	return checkUsable(bucket, namespace)
}

// annotations returns those of a bucket, or none if the cache lacks it.
func (b *buckets) annotations(name cache.ObjectName) map[string]string {
	if bucket, known := b.cached.Get(name.Namespace, name.Name); known {
		return bucket.Annotations
	}
	return nil
}

// checkUsable reads the namespace's label itself, so that removing it stops keys even while the controller is away.
func checkUsable(bucket *v1alpha1.SystemBucket, namespace *corev1.Namespace) (accesskey.BucketID, *refusal) {
	var none accesskey.BucketID
	name := cache.MetaObjectToName(bucket)
	why := "it has not been set up yet"
	if ready := meta.FindStatusCondition(bucket.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		why = ready.Message
	}
	switch {
	case bucket.DeletionTimestamp != nil:
		return none, denied("bucket %s is being deleted", name)
	case namespace.Labels[v1alpha1.NamespaceLabel] != v1alpha1.NamespaceLabelValue:
		return none, denied("namespace %s is not labelled %s", namespace.Name, v1alpha1.NamespaceSelector)
	case !bucket.Usable() && bucket.Status.Phase == v1alpha1.PhaseError:
		return none, denied("bucket %s is not ready: %s", name, why)
	case !bucket.Usable():
		return none, unavailable(nil, "bucket %s is not ready: %s", name, why)
	}
	id, err := accesskey.ParseBucketID(bucket.Status.BucketID)
	if err != nil {
		return none, unavailable(err, "the status of bucket %s is damaged", name)
	}
	return id, nil
}
