package bucket

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/pki"
)

import corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

// connectionPublisher keeps the ConfigMap that tells a bucket's consumers how to connect.
type connectionPublisher struct {
	client      corev1client.ConfigMapsGetter
	cache       *kube.Cache[*corev1.ConfigMap]
	keys        *pki.Keeper
	stsEndpoint string
	// recheck is the delay after a terminal error. Someone else's ConfigMap is not watched, so no event reports its removal.
	recheck time.Duration
}

// reconcile returns the condition ConnectionReady, with or without an error.
func (p *connectionPublisher) reconcile(ctx context.Context, b *v1alpha1.SystemBucket, observed catalog.Observation, endpoints store.Endpoints) (metav1.Condition, error) {
	if !catalog.ShouldPublish(b, observed) {
		return catalog.NotPublished(), nil
	}
	err := p.publish(ctx, b, p.data(b, endpoints))
	condition, terminal := catalog.ConnectionCondition(b, err)
	if terminal {
		return condition, loop.StallFor(p.recheck, err)
	}
	return condition, err
}

func (p *connectionPublisher) data(b *v1alpha1.SystemBucket, endpoints store.Endpoints) map[string]string {
	ca := string(p.keys.CA().PEM())
	return map[string]string{
		v1alpha1.KeyEndpoint: endpoints.URL,
		v1alpha1.KeyRegion:   v1alpha1.Region,
		v1alpha1.KeyBucket:   b.BucketName(),
		v1alpha1.KeyCACert:   ca,

		v1alpha1.KeySTSEndpoint: p.stsEndpoint,
		v1alpha1.KeySTSAudience: v1alpha1.Audience,
		v1alpha1.KeySTSCACert:   ca,

		v1alpha1.KeyAWSRoleARN:     b.RoleARN(),
		v1alpha1.KeyAWSRegion:      v1alpha1.Region,
		v1alpha1.KeyAWSEndpointSTS: p.stsEndpoint,
		v1alpha1.KeyAWSEndpointS3:  endpoints.AddressURL,
	}
}

func (p *connectionPublisher) publish(ctx context.Context, b *v1alpha1.SystemBucket, data map[string]string) error {
	configMaps := p.client.ConfigMaps(b.Namespace)
	current, err := p.get(ctx, b)
	if apierrors.IsNotFound(err) {
		blank := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: b.ConnectionName()}}
		_, err := configMaps.Create(ctx, desiredConfigMap(blank, b, data), metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	if !catalog.OwnsConfigMap(b, current) {
		return catalog.ErrConfigMapTaken
	}

	desired := desiredConfigMap(current, b, data)
	switch {
	case equality.Semantic.DeepEqual(current, desired):
		return nil
	case ptr.Deref(current.Immutable, false):
		// The deletion enqueues the SystemBucket, and the next reconcile makes the ConfigMap again.
		return configMaps.Delete(ctx, current.Name, *metav1.NewRVDeletionPrecondition(current.ResourceVersion))
	default:
		_, err := configMaps.Update(ctx, desired, metav1.UpdateOptions{})
		return err
	}
}

// get falls back on the API server, since the cache holds only ConfigMaps that have our label.
func (p *connectionPublisher) get(ctx context.Context, b *v1alpha1.SystemBucket) (*corev1.ConfigMap, error) {
	if cached, ok := p.cache.Get(b.Namespace, b.ConnectionName()); ok {
		return cached, nil
	}
	return p.client.ConfigMaps(b.Namespace).Get(ctx, b.ConnectionName(), metav1.GetOptions{})
}

func desiredConfigMap(current *corev1.ConfigMap, b *v1alpha1.SystemBucket, data map[string]string) *corev1.ConfigMap {
	desired := current.DeepCopy()
	metav1.SetMetaDataLabel(&desired.ObjectMeta, catalog.ConnectionLabel, "true")
	desired.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(b, v1alpha1.GroupVersion.WithKind(catalog.Kind))}
	desired.Data = data
	desired.BinaryData = nil
	return desired
}
