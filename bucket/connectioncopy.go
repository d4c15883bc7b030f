package bucket

import (
	"context"
	"maps"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

// connectionCopier fills the ConfigMaps with which consumers in other namespaces ask for a bucket's connection.
type connectionCopier struct {
	*controller
	copies *kube.Cache[*corev1.ConfigMap]
}

func startConnectionCopier(ctx context.Context, c *controller) error {
	copies, err := daemon.Watch[*corev1.ConfigMap](ctx, c.rt, corev1.SchemeGroupVersion.WithResource("configmaps"), kube.Scope{Labels: catalog.CopyLabel})
	if err != nil {
		return err
	}
	const byBucket = "bucket"
	err = copies.AddIndex(byBucket, func(configMap *corev1.ConfigMap) []string {
		request, _ := catalog.ParseCopyRequest(configMap) // One that does not parse is filed under no bucket's name.
		return []string{request.Bucket.String()}
	})
	if err != nil {
		return err
	}
	queue := c.rt.Loop("bucket-copy", 1, connectionCopier{c, copies}.fill)
	loop.On(queue, copies, loop.Self)
	// A bucket's own ConfigMap appears when the bucket is ready, and changes only when its copies must.
	loop.On(queue, c.connections.cache, func(original *corev1.ConfigMap) []loop.Key {
		return keysOfCopies(copies.ByIndex(byBucket, affectedByConnection(original)[0].String()))
	})
	enqueueAll := func() { queue.Add(keysOfCopies(copies.List())...) }
	c.connections.keys.OnChange(enqueueAll)
	c.store.OnChange(enqueueAll)
	return nil
}

func keysOfCopies(copies []*corev1.ConfigMap) []loop.Key {
	keys := make([]loop.Key, len(copies))
	for i, configMap := range copies {
		keys[i] = cache.MetaObjectToName(configMap)
	}
	return keys
}

func (c connectionCopier) fill(ctx context.Context, key loop.Key) error {
	current, exists := c.copies.Get(key.Namespace, key.Name)
	endpoints, _ := c.store.Endpoints()
	if !exists || endpoints.URL == "" {
		return nil
	}
	request, err := catalog.ParseCopyRequest(current)
	if err != nil {
		c.warn(current, "It is left alone, because "+err.Error()+". `platformd bucket grant` prints a correct one.")
		return nil
	}
	grantedName, err := c.grantedName(ctx, key.Namespace, request)
	if err != nil {
		return err
	}
	named := &v1alpha1.SystemBucket{ObjectMeta: metav1.ObjectMeta{Namespace: request.Bucket.Namespace, Name: request.Bucket.Name}}
	data := catalog.CopyData(current.Data, c.connections.data(named, endpoints), grantedName)
	if data == nil {
		c.warn(current, "It stays empty until the SystemBucket "+request.Bucket.String()+" is ready and is granted to "+
			strings.Join(request.Accounts, " or ")+". `platformd bucket grant` prints the Role and the RoleBinding.")
		// Nothing reports a new grant. It usually comes with the ConfigMap, so look more often while that is new.
		age := c.rt.Clock.Since(current.CreationTimestamp.Time)
		return loop.Wait(min(max(age/2, time.Second), c.timing.recheck))
	}
	if maps.Equal(current.Data, data) {
		return nil
	}
	desired := current.DeepCopy()
	desired.Data = data
	_, err = c.rt.Kube.CoreV1().ConfigMaps(key.Namespace).Update(ctx, desired, metav1.UpdateOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		c.warn(current, "The API server refused its content: "+err.Error())
		return loop.StallFor(c.timing.recheck, err)
	}
	return err
}

// grantedName returns the bucket's name in S3, or "" unless it is ready and one of the accounts has a grant on it.
func (c connectionCopier) grantedName(ctx context.Context, namespace string, request catalog.CopyRequest) (string, error) {
	b, exists := c.buckets.Get(request.Bucket.Namespace, request.Bucket.Name)
	if !exists || b.Status.BucketID == "" {
		return "", nil
	}
	for _, account := range request.Accounts {
		for _, grant := range []string{v1alpha1.SubresourceRead, v1alpha1.SubresourceWrite} {
			review, err := c.rt.Kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, grantReview(b, namespace, account, grant), metav1.CreateOptions{})
			if err != nil {
				return "", err
			}
			if review.Status.Allowed {
				return b.BucketName(), nil
			}
		}
	}
	return "", nil
}

func grantReview(b *v1alpha1.SystemBucket, namespace, account, grant string) *authorizationv1.SubjectAccessReview {
	return &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:   "system:serviceaccount:" + namespace + ":" + account,
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb:        "get",
			Group:       v1alpha1.SystemBuckets.Group,
			Version:     v1alpha1.SystemBuckets.Version,
			Resource:    v1alpha1.SystemBuckets.Resource,
			Subresource: grant,
			Namespace:   b.Namespace,
			Name:        b.Name,
		},
	}}
}

// warn has only an event to say it with, since a ConfigMap has no status.
func (c connectionCopier) warn(configMap *corev1.ConfigMap, message string) {
	subject := &corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: configMap.Namespace, Name: configMap.Name, UID: configMap.UID}
	c.rt.Events.Event(subject, corev1.EventTypeWarning, "ConnectionNotCopied", message)
}
