package engine

import (
	"context"
	"errors"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/pipeline/internal/cluster"
	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// The types in this file are the released face of package cluster. They wrap it, since an alias would be another type to
// those who have built against a release, and would export all that the engine needs of it.

// Access holds the clients of one identity: for the Run's cluster, and for those that its kubeconfig Secrets lead to.
// Drivers that act as the same account share one, and with it their watches.
type Access struct{ clients *cluster.Access }

// Kind is what discovery says of a kind.
type Kind struct {
	Resource              schema.GroupVersionResource
	Namespaced, HasStatus bool
}

// KindResolver replaces discovery in a test harness.
type KindResolver func(schema.GroupVersionKind) Kind

// NewAccess acts with config's credentials, for Runs in namespace. Only a test harness passes fakeDiscovery: it replaces
// discovery, and makes every Secret lead to config's cluster.
func NewAccess(config *rest.Config, namespace string, fakeDiscovery KindResolver, log *slog.Logger) (*Access, error) {
	var resolver cluster.KindResolver
	if fakeDiscovery != nil {
		resolver = func(gvk schema.GroupVersionKind) cluster.Kind { return cluster.Kind(fakeDiscovery(gvk)) }
	}
	clients, err := cluster.NewAccess(config, namespace, resolver, log)
	if err != nil {
		return nil, err
	}
	return &Access{clients: clients}, nil
}

// Secret reads a Secret of the Run's namespace.
func (a *Access) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	return a.clients.Secret(ctx, name)
}

// Connect returns the cluster that a Secret leads to, or the Run's own for "". It reads the Secret every time, so
// credentials that were withdrawn are not used again. Its error is a *KubeconfigError.
func (a *Access) Connect(ctx context.Context, secretName string) (*Cluster, error) {
	connection, err := a.clients.Connect(ctx, secretName)
	if bad, ok := errors.AsType[*lifecycle.KubeconfigError](err); ok {
		return nil, (*KubeconfigError)(bad)
	}
	if err != nil {
		return nil, err
	}
	return &Cluster{connection: connection}, nil
}

// Close closes the clients of other clusters that no resource has used, such as those of k8slib's ObjectClient. Call it
// once the Drivers have stopped.
func (a *Access) Close() { a.clients.Close() }

// KubeconfigError says why a Secret leads to no cluster. It never quotes the Secret's content.
type KubeconfigError struct {
	Secret string
	// Refused is set if the Secret was read, and its content will not do.
	Refused bool
	Cause   error
}

func (e *KubeconfigError) Error() string { return (*lifecycle.KubeconfigError)(e).Error() }

func (e *KubeconfigError) Unwrap() error { return e.Cause }

// Cluster is a connection to one API server.
type Cluster struct{ connection *cluster.Cluster }

// Place is a target whose kind and namespace are resolved, with the client for it.
type Place struct {
	// Target has a namespace exactly if its kind does.
	Target v1alpha1.Target
	Client dynamic.ResourceInterface
}

// Locate resolves a target's kind and namespace.
func (c *Cluster) Locate(ctx context.Context, target v1alpha1.Target) (Place, error) {
	place, err := c.connection.Locate(ctx, target)
	return Place{Target: place.Target, Client: place.Client}, err
}
