package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

var errUnknownKind = errors.New("the cluster does not serve the kind")

// Kind is what discovery says of a kind.
type Kind struct {
	Resource              schema.GroupVersionResource
	Namespaced, HasStatus bool
}

// KindResolver stands in for discovery.
type KindResolver func(schema.GroupVersionKind) Kind

// Cluster is a connection to one API server.
type Cluster struct {
	dynamic dynamic.Interface
	rest    rest.Interface
	// namespace is for objects that name none.
	namespace string
	standIn   KindResolver

	mu    sync.Mutex
	kinds map[schema.GroupVersionKind]Kind
	// discovering has a lock for each API version. It is a channel, so that a caller can give up waiting for it.
	discovering map[schema.GroupVersion]chan struct{}
}

func newCluster(config *rest.Config, namespace string, standIn KindResolver) (*Cluster, error) {
	config = dynamic.ConfigFor(config)
	config.QPS = -1 // A Driver bounds its own load.
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	// The credentials would follow a redirect to any host.
	client = &http.Client{Transport: client.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	c := &Cluster{namespace: namespace, standIn: standIn, kinds: map[schema.GroupVersionKind]Kind{}, discovering: map[schema.GroupVersion]chan struct{}{}}
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, client); err != nil {
		return nil, err
	}
	c.dynamic, err = dynamic.NewForConfigAndClient(config, client)
	return c, err
}

// Place is where an object is or would be.
type Place struct {
	// Target has a namespace exactly if its kind does.
	Target v1alpha1.Target
	Client dynamic.ResourceInterface

	kind    Kind
	cluster *Cluster
}

// Locate resolves a target's kind and namespace.
func (c *Cluster) Locate(ctx context.Context, target v1alpha1.Target) (Place, error) {
	kind, err := c.resolve(ctx, target.GroupVersionKind())
	if err != nil {
		return Place{}, err
	}
	if target.Namespace = cmp.Or(target.Namespace, c.namespace); !kind.Namespaced {
		target.Namespace = ""
	}
	return Place{Target: target, Client: c.dynamic.Resource(kind.Resource).Namespace(target.Namespace), kind: kind, cluster: c}, nil
}

// locateAnyVersion also finds an object whose version is no longer served.
func (c *Cluster) locateAnyVersion(ctx context.Context, target v1alpha1.Target) (Place, error) {
	place, err := c.Locate(ctx, target)
	if !errors.Is(err, errUnknownKind) || target.GroupVersionKind().Group == "" {
		return place, err
	}
	var group metav1.APIGroup
	if err := c.discover(ctx, "/apis/"+target.GroupVersionKind().Group, &group); err != nil {
		return Place{}, err
	}
	for _, version := range group.Versions {
		target.APIVersion = version.GroupVersion
		if place, err = c.Locate(ctx, target); !errors.Is(err, errUnknownKind) {
			break
		}
	}
	return place, err
}

func (c *Cluster) resolve(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	if c.standIn != nil {
		return c.standIn(gvk), nil
	}
	if kind, ok := c.known(gvk); ok {
		return kind, nil
	}
	version := gvk.GroupVersion()
	if err := c.learnUnlessKnown(ctx, gvk); err != nil {
		return Kind{}, fmt.Errorf("discover %s: %w", version, err)
	}
	if kind, ok := c.known(gvk); ok {
		return kind, nil
	}
	return Kind{}, fmt.Errorf("%w %s in %s; check its spelling, or install its CRD", errUnknownKind, gvk.Kind, version)
}

// learnUnlessKnown has callers take turns, so that they share an answer but never a failure: the context of one must not
// end the request of another.
func (c *Cluster) learnUnlessKnown(ctx context.Context, gvk schema.GroupVersionKind) error {
	turn := c.discoveryLock(gvk.GroupVersion())
	select {
	case <-ctx.Done():
		return ctx.Err()
	case turn <- struct{}{}:
	}
	defer func() { <-turn }()
	if _, ok := c.known(gvk); ok {
		return nil
	}
	return c.learn(ctx, gvk.GroupVersion())
}

func (c *Cluster) discoveryLock(version schema.GroupVersion) chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.discovering[version] == nil {
		c.discovering[version] = make(chan struct{}, 1)
	}
	return c.discovering[version]
}

func (c *Cluster) known(gvk schema.GroupVersionKind) (Kind, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kind, ok := c.kinds[gvk]
	return kind, ok
}

func (c *Cluster) forget(gvk schema.GroupVersionKind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.kinds, gvk)
}

func (c *Cluster) learn(ctx context.Context, version schema.GroupVersion) error {
	location := "/apis/" + version.String()
	if version.Group == "" {
		location = "/api/" + version.Version
	}
	var list metav1.APIResourceList
	if err := c.discover(ctx, location, &list); err != nil {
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

// discover leaves reply empty if the server has nothing at that location.
func (c *Cluster) discover(ctx context.Context, location string, reply runtime.Object) error {
	body, err := c.rest.Get().AbsPath(location).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

// get returns nil for an object that is not there.
func (p Place) get(ctx context.Context) (*Object, error) {
	live, err := p.Client.Get(ctx, p.Target.Name, metav1.GetOptions{})
	if kube.IsUnknownResource(err) {
		p.cluster.forget(p.Target.GroupVersionKind())
		return nil, fmt.Errorf("%w %s any more", errUnknownKind, p.Target.Kind)
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

func (p Place) apply(ctx context.Context, object *Object, manager string, dryRun bool) (*Object, error) {
	return p.Client.Apply(ctx, p.Target.Name, object, metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: dryRunIf(dryRun)})
}

func dryRunIf(dryRun bool) []string {
	if dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// delete has a workload stay until its pods are gone, so that what they use is not removed under them.
func (p Place) delete(ctx context.Context, uid types.UID) error {
	cascade := metav1.DeletePropagationBackground
	if group := p.kind.Resource.Group; group == "apps" || group == "batch" {
		cascade = metav1.DeletePropagationForeground
	}
	err := p.Client.Delete(ctx, p.Target.Name, metav1.DeleteOptions{PropagationPolicy: &cascade, Preconditions: &metav1.Preconditions{UID: &uid}})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// release takes the Record's marks off an object and leaves the rest.
func (p Place) release(ctx context.Context, uid types.UID) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"labels":{%q:null},"annotations":{%q:null}}}`, uid, v1alpha1.RunLabel, v1alpha1.OwnerAnnotation)
	_, err := p.Client.Patch(ctx, p.Target.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
