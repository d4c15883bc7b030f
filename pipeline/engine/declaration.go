// Package engine runs the life of each resource of a Run: apply, await, heal, remove. The Go library and the daemon
// both drive their Runs with it. It is not part of the public API.
//
// A Driver has one goroutine for each Record. Each step of it looks at the object, takes at most one action, stores the
// outcome in the Record, and only then tells others. Every step can be repeated, so another process can go on from the
// Records alone.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/pipeline/internal/digest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// The defaults of a declaration, and of the wait for an object that will not go.
const (
	DefaultTimeout        = 20 * time.Minute
	DefaultPollInterval   = 5 * time.Second
	DefaultReconcileEvery = 30 * time.Second
	DefaultPatience       = 10 * time.Minute

	// MinInterval keeps a declaration from polling the API server flat out.
	MinInterval = 10 * time.Millisecond
	// MaxManifestBytes leaves room, within etcd's limit, for the Record around a manifest.
	MaxManifestBytes = 1 << 20
)

// Object is a Kubernetes object of any kind. Those that the engine hands out are shared, and must not be changed.
type Object = unstructured.Unstructured

// Declaration says what one resource should be. A Driver keeps it, and nobody changes it afterwards.
type Declaration struct {
	// Spec is stored in the Record. The Driver fills in the run, the account, the mark and the manifest.
	Spec   v1alpha1.RecordSpec
	Labels map[string]string

	// Render gives the object, from the live objects of the ids in Reads. Those are among Spec.DependsOn.
	Render func(ctx context.Context, reads map[string]*Object) (Manifest, error)
	Reads  []string

	// Ready replaces the default readiness check. Failed and Drifted may be nil too.
	Ready   func(live *Object) (bool, error)
	Failed  func(live *Object) error
	Drifted func(desired, live *Object) (bool, error)
	// GuardFields makes it drift when someone else changes a field that the manifest sets.
	GuardFields bool
	// Replace allows making the object anew when the manifest changes an immutable field.
	Replace bool
	// Final says that the declaration cannot be edited, so that nothing is gained by waiting for a correction.
	Final bool

	Timeout, PollInterval time.Duration

	// isFromRecord marks a stand-in for a declaration that is not known. It has that one's digest, and none of its checks.
	isFromRecord bool
}

func (d *Declaration) timeout() time.Duration { return cmp.Or(d.Timeout, DefaultTimeout) }

func (d *Declaration) pollInterval() time.Duration {
	return max(cmp.Or(d.PollInterval, DefaultPollInterval), MinInterval)
}

func (d *Declaration) reconcileEvery() time.Duration {
	return max(cmp.Or(ptr.Deref(d.Spec.ReconcileEvery, metav1.Duration{}).Duration, DefaultReconcileEvery), MinInterval)
}

// fromRecord is all that can be done for a resource whose declaration has gone: to make it again if it disappears.
func fromRecord(record *v1alpha1.Record) *Declaration {
	return &Declaration{
		Spec:   record.Spec,
		Labels: record.Labels,
		Render: func(context.Context, map[string]*Object) (Manifest, error) { return storedManifest(record) },
		Ready:  func(*Object) (bool, error) { return true, nil },

		isFromRecord: true,
	}
}

// NotYet is the error of a Render that needs something which may still come.
type NotYet struct{ Cause error }

func (n NotYet) Error() string { return n.Cause.Error() }

// Digest is a short hash of a value's JSON form.
func Digest[T any](value T) string { return digest.Of(value) }

// CheckLabels refuses labels that the API server would refuse on a Record.
func CheckLabels(set map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(set[key])...); len(faults) > 0 {
			return fmt.Errorf("label %q: %s", key, faults[0])
		}
	}
	return nil
}
