// Package cluster reaches the objects of a Run: it holds the clients, discovery and watches of the Run's own cluster, and
// of those that kubeconfig Secrets lead to.
package cluster

import (
	"context"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/shared/kube"
)

// Object is a Kubernetes object of any kind.
type Object = unstructured.Unstructured

// CallTimeout bounds every request but a watch.
const CallTimeout = 30 * time.Second

// Access holds the clients of one identity: for the Run's cluster, and for those that its kubeconfig Secrets lead to.
// Drivers that act as the same account share one, and with it their watches.
type Access struct {
	namespace     string
	local         *Cluster
	secrets       *kube.Client[*corev1.Secret]
	fakeDiscovery KindResolver
	log           *slog.Logger

	mu sync.Mutex
	// remotes has the client that each kubeconfig Secret leads to, and users the number of resources that need it.
	remotes  map[string]*remote
	users    map[string]int
	watchers map[watchKey]*watcher
}

// NewAccess acts with config's credentials, for Runs in namespace. Only a test harness passes fakeDiscovery: it replaces
// discovery, and makes every Secret lead to config's cluster.
func NewAccess(config *rest.Config, namespace string, fakeDiscovery KindResolver, log *slog.Logger) (*Access, error) {
	a := &Access{
		namespace: namespace, fakeDiscovery: fakeDiscovery, log: log,
		remotes: map[string]*remote{}, users: map[string]int{}, watchers: map[watchKey]*watcher{},
	}
	var err error
	if a.secrets, err = kube.NewClient[*corev1.Secret](config, corev1.SchemeGroupVersion.WithResource("secrets")); err != nil {
		return nil, err
	}
	a.local, err = newCluster(config, namespace, fakeDiscovery)
	return a, err
}

// Secret reads a Secret of the Run's namespace.
func (a *Access) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	return a.secrets.In(a.namespace).Get(ctx, name, metav1.GetOptions{})
}

// Connect returns the cluster that a Secret leads to, or the Run's own for "". It reads the Secret every time, so
// credentials that were withdrawn are not used again.
func (a *Access) Connect(ctx context.Context, secretName string) (*Cluster, error) {
	if secretName == "" || a.fakeDiscovery != nil {
		return a.local, nil
	}
	secret, err := a.Secret(ctx, secretName)
	if err != nil {
		return nil, &lifecycle.KubeconfigError{Secret: secretName, Cause: err}
	}
	cluster, err := a.clusterIn(secret)
	if err != nil {
		return nil, &lifecycle.KubeconfigError{Secret: secretName, Refused: true, Cause: err}
	}
	return cluster, nil
}
