// Package k8slib declares typed Kubernetes objects as resources of a pipeline run.
package k8slib

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// Client says which cluster an object goes to, and knows the Go types of its kinds. The choice is stored with each
// resource, and holds for healing and for every deletion.
type Client struct {
	remote bool
	secret string
	scheme *runtime.Scheme
	err    error
}

// ClientOption changes a Client.
type ClientOption func(*Client)

// WithScheme registers more Go types. The built-in ones are always there.
func WithScheme(addToScheme ...func(*runtime.Scheme) error) ClientOption {
	return func(c *Client) {
		for _, add := range addToScheme {
			c.err = errors.Join(c.err, add(c.scheme))
		}
	}
}

// NewClientFromSecret returns a client of the cluster in a Secret's kubeconfig, which may hold only an https server and
// inline credentials. If those do not work, the declarations fail: no other identity is ever tried.
func NewClientFromSecret(secret pipeline.SecretRef, options ...ClientOption) *Client {
	c := NewClientInCluster(options...)
	c.remote = true
	c.secret = secret.Name()
	return c
}

// NewClientInCluster returns a client of the cluster that holds the Run. The program acts there with its own
// credentials, and the daemon as the Run's ServiceAccount.
func NewClientInCluster(options ...ClientOption) *Client {
	c := &Client{scheme: runtime.NewScheme()}
	for _, option := range options {
		option(c)
	}
	return c
}

// ObjectClient returns client-go's dynamic client for the kind and namespace of object. What is made through it has no
// Record, and is not cleaned up.
func (c *Client) ObjectClient(ctx context.Context, object runtime.Object) (dynamic.ResourceInterface, error) {
	session, err := engine.SessionOf(ctx)
	if err != nil {
		return nil, err
	}
	untyped, err := c.untyped(object)
	if err != nil {
		return nil, err
	}
	cluster, err := session.Driver.Access.Connect(ctx, c.secret)
	if err != nil {
		return nil, err
	}
	place, err := cluster.Locate(ctx, targetOf(untyped))
	return place.Client, err
}

// untyped returns a copy of object, with its apiVersion and kind.
func (c *Client) untyped(object runtime.Object) (*engine.Object, error) {
	switch {
	case c == nil || c.scheme == nil:
		return nil, errors.New("there is no client; make one with NewClientInCluster or NewClientFromSecret")
	case c.remote && len(validation.IsDNS1123Subdomain(c.secret)) > 0:
		return nil, fmt.Errorf("NewClientFromSecret was given %q, which is not the name of a Secret", c.secret)
	case c.err != nil:
		return nil, fmt.Errorf("WithScheme: %w", c.err)
	}
	// Through JSON, since an unstructured object that was built by hand may hold Go types that cannot be copied.
	text, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	untyped := &engine.Object{}
	if err := utiljson.Unmarshal(text, &untyped.Object); err != nil {
		return nil, err
	}
	if untyped.GetAPIVersion() != "" && untyped.GetKind() != "" {
		return untyped, nil
	}
	for _, known := range []*runtime.Scheme{c.scheme, scheme.Scheme} {
		if kinds, _, err := known.ObjectKinds(object); err == nil {
			untyped.SetGroupVersionKind(kinds[0])
			return untyped, nil
		}
	}
	return nil, fmt.Errorf("the kind of %T is not known; register it with k8slib.WithScheme, or set apiVersion and kind", object)
}

func targetOf(object *engine.Object) v1alpha1.Target {
	return v1alpha1.Target{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// typed returns a copy that the user may change.
func typed[T any](object *engine.Object) (*T, error) {
	result := new(T)
	if untyped, ok := any(result).(*engine.Object); ok {
		object.DeepCopyInto(untyped)
		return result, nil
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, result); err != nil {
		return nil, fmt.Errorf("the %s does not fit %T: %w", object.GetKind(), result, err)
	}
	return result, nil
}
