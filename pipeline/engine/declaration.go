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

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// The defaults of a declaration. DefaultPatience is that of the removal timeout, Config.Patience.
const (
	DefaultTimeout        = 20 * time.Minute
	DefaultPollInterval   = 5 * time.Second
	DefaultReconcileEvery = 30 * time.Second
	DefaultPatience       = 10 * time.Minute

	// MinInterval keeps a declaration from polling the API server flat out.
	MinInterval = 10 * time.Millisecond
	// MaxManifestBytes leaves room, within etcd's limit, for the Record around a manifest.
	MaxManifestBytes = manifest.MaxBytes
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

	// isFromRecord marks a declaration that was rebuilt from a Record. It has the original's digest, and none of its checks.
	isFromRecord bool
}

// policy fills in the defaults.
func (d *Declaration) policy(removalTimeout time.Duration) lifecycle.Policy {
	reconcileEvery := ptr.Deref(d.Spec.ReconcileEvery, metav1.Duration{}).Duration
	return lifecycle.Policy{
		Timeout:        cmp.Or(d.Timeout, DefaultTimeout),
		RemovalTimeout: removalTimeout,
		PollInterval:   max(cmp.Or(d.PollInterval, DefaultPollInterval), MinInterval),
		ReconcileEvery: max(cmp.Or(reconcileEvery, DefaultReconcileEvery), MinInterval),
		GuardFields:    d.GuardFields,
		Replace:        d.Replace,
		Final:          d.Final,
	}
}

// declarationFromRecord is for a resource whose declaration is not known. It only makes the object again if it disappears.
func declarationFromRecord(record *v1alpha1.Record) *Declaration {
	return &Declaration{
		Spec:   record.Spec,
		Labels: record.Labels,
		Render: func(context.Context, map[string]*Object) (Manifest, error) {
			stored, err := manifest.FromRecord(record)
			return Manifest(stored), err
		},
		Ready: func(*Object) (bool, error) { return true, nil },

		isFromRecord: true,
	}
}

// NotYet is the transient error of a Render that needs something which may still come.
type NotYet struct{ Cause error }

func (n NotYet) Error() string { return n.Cause.Error() }

// CheckLabels refuses labels that the API server would refuse on a Record.
func CheckLabels(set map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(set[key])...)
		if len(problems) > 0 {
			return fmt.Errorf("label %q: %s", key, problems[0])
		}
	}
	return nil
}
