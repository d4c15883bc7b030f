package cluster

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"

	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// Kind is what discovery says of a kind.
type Kind struct {
	Resource              schema.GroupVersionResource
	Namespaced, HasStatus bool
}

// KindResolver replaces discovery in a test harness.
type KindResolver func(schema.GroupVersionKind) Kind

// Cluster is a connection to one API server.
type Cluster struct {
	dynamic dynamic.Interface
	rest    rest.Interface
	// namespace is for objects that name none.
	namespace     string
	fakeDiscovery KindResolver

	mu    sync.Mutex
	kinds map[schema.GroupVersionKind]Kind
	// discovering has a lock for each API version. It is a semaphore, so that a caller can give up waiting for it.
	discovering map[schema.GroupVersion]*semaphore.Weighted
}

func newCluster(config *rest.Config, namespace string, fakeDiscovery KindResolver) (*Cluster, error) {
	config = dynamic.ConfigFor(config)
	config.QPS = -1 // A Driver bounds its own load.
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	// The credentials would follow a redirect to any host.
	client = &http.Client{Transport: client.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	c := &Cluster{namespace: namespace, fakeDiscovery: fakeDiscovery, kinds: map[schema.GroupVersionKind]Kind{}, discovering: map[schema.GroupVersion]*semaphore.Weighted{}}
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, client); err != nil {
		return nil, err
	}
	c.dynamic, err = dynamic.NewForConfigAndClient(config, client)
	return c, err
}

// Locate resolves a target's kind and namespace.
func (c *Cluster) Locate(ctx context.Context, target v1alpha1.Target) (Place, error) {
	kind, err := c.resolve(ctx, target.GroupVersionKind())
	if err != nil {
		return Place{}, err
	}
	target.Namespace = cmp.Or(target.Namespace, c.namespace)
	if !kind.Namespaced {
		target.Namespace = ""
	}
	return Place{Target: target, Client: c.dynamic.Resource(kind.Resource).Namespace(target.Namespace), kind: kind, cluster: c}, nil
}

// locateAnyVersion also finds an object whose version is no longer served.
func (c *Cluster) locateAnyVersion(ctx context.Context, target v1alpha1.Target) (Place, error) {
	place, err := c.Locate(ctx, target)
	if !errors.Is(err, lifecycle.ErrUnknownKind) || target.GroupVersionKind().Group == "" {
		return place, err
	}
	var group metav1.APIGroup
	if err := c.getDiscovery(ctx, "/apis/"+target.GroupVersionKind().Group, &group); err != nil {
		return Place{}, err
	}
	for _, version := range group.Versions {
		target.APIVersion = version.GroupVersion
		place, err = c.Locate(ctx, target)
		if !errors.Is(err, lifecycle.ErrUnknownKind) {
			break
		}
	}
	return place, err
}
