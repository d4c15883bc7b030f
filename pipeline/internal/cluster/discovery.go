package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
)

func (c *Cluster) resolve(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	if c.fakeDiscovery != nil {
		return c.fakeDiscovery(gvk), nil
	}
	if kind, ok := c.cachedKind(gvk); ok {
		return kind, nil
	}
	version := gvk.GroupVersion()
	if err := c.discoverUnlessCached(ctx, gvk); err != nil {
		return Kind{}, fmt.Errorf("discover %s: %w", version, err)
	}
	if kind, ok := c.cachedKind(gvk); ok {
		return kind, nil
	}
	return Kind{}, fmt.Errorf("%w %s in %s; check its spelling, or install its CRD", lifecycle.ErrUnknownKind, gvk.Kind, version)
}

// discoverUnlessCached has callers take turns, so that they share an answer but never a failure: the context of one must not
// end the request of another, as it would with singleflight.
func (c *Cluster) discoverUnlessCached(ctx context.Context, gvk schema.GroupVersionKind) error {
	lock := c.discoveryLock(gvk.GroupVersion())
	if err := lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer lock.Release(1)
	if _, ok := c.cachedKind(gvk); ok {
		return nil
	}
	return c.discoverKinds(ctx, gvk.GroupVersion())
}

func (c *Cluster) discoveryLock(version schema.GroupVersion) *semaphore.Weighted {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.discovering[version] == nil {
		c.discovering[version] = semaphore.NewWeighted(1)
	}
	return c.discovering[version]
}

func (c *Cluster) cachedKind(gvk schema.GroupVersionKind) (Kind, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kind, ok := c.kinds[gvk]
	return kind, ok
}

func (c *Cluster) invalidateKind(gvk schema.GroupVersionKind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.kinds, gvk)
}

func (c *Cluster) discoverKinds(ctx context.Context, version schema.GroupVersion) error {
	location := "/apis/" + version.String()
	if version.Group == "" {
		location = "/api/" + version.Version
	}
	var list metav1.APIResourceList
	if err := c.getDiscovery(ctx, location, &list); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			hasStatus := slices.ContainsFunc(list.APIResources, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/status" })
			c.kinds[version.WithKind(r.Kind)] = Kind{Resource: version.WithResource(r.Name), Namespaced: r.Namespaced, HasStatus: hasStatus}
		}
	}
	return nil
}

// getDiscovery leaves reply empty if the server has nothing at that location.
func (c *Cluster) getDiscovery(ctx context.Context, location string, reply runtime.Object) error {
	body, err := c.rest.Get().AbsPath(location).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(body, reply)
}
