package engine

import (
	"context"
	"log/slog"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/pipeline/internal/cluster"
	"github.com/platformd/platformd/pipeline/internal/digest"
	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/internal/records"
	"github.com/platformd/platformd/shared/kube"
)

// These names have been released from this package, so they stay here. The internal packages define them.

type (
	// Access holds the clients of one identity: for the Run's cluster, and for those that its kubeconfig Secrets lead to.
	// Drivers that act as the same account share one, and with it their watches.
	Access = cluster.Access
	// Cluster is a connection to one API server.
	Cluster = cluster.Cluster
	// Place is a target whose kind and namespace are resolved, with the client for it.
	Place = cluster.Place
	// Kind is what discovery says of a kind.
	Kind = cluster.Kind
	// KindResolver replaces discovery in a test harness.
	KindResolver = cluster.KindResolver
	// KubeconfigError says why a Secret leads to no cluster. It never quotes the Secret's content.
	KubeconfigError = lifecycle.KubeconfigError
	// Manifest is an object that is ready to be applied.
	Manifest = manifest.Manifest
)

// ErrChanged refuses a declaration of a run that resumes.
var ErrChanged = lifecycle.ErrChanged

// NewAccess acts with config's credentials, for Runs in namespace. Only a test harness passes fakeDiscovery: it replaces
// discovery, and makes every Secret lead to config's cluster.
func NewAccess(config *rest.Config, namespace string, fakeDiscovery KindResolver, log *slog.Logger) (*Access, error) {
	return cluster.NewAccess(config, namespace, fakeDiscovery, log)
}

// NewManifest keeps object, which the caller must not use again, and drops from it what only a server may set.
func NewManifest(object *Object) (Manifest, error) { return manifest.New(object) }

// IsSecret reports whether objects of this kind hold values that must never be stored or shown.
func IsSecret(kind schema.GroupVersionKind) bool { return manifest.IsSecret(kind) }

// Documents returns the JSON of each YAML document in a file as editors save it: in UTF-8 or UTF-16, with or without a
// byte-order mark, with any line ends. Empty documents are left out, and a repeated key is an error.
func Documents(file []byte) ([][]byte, error) { return manifest.Documents(file) }

// Digest is a short hash of a value's JSON form.
func Digest[T any](value T) string { return digest.Of(value) }

// Discard deletes a Run or Record whose work is done, and then releases its finalizer.
func Discard[T kube.Object](ctx context.Context, client *kube.Client[T], object T) error {
	return records.Discard(ctx, client, object)
}
