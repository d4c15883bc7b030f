package engine

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/platformd/platformd/pipeline/internal/cluster"
	"github.com/platformd/platformd/pipeline/internal/lifecycle"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// A recordReconciler makes every request through these two interfaces, so that the model test can stand in for the API
// server and run all of the real logic.

// recordClient is implemented by records.Store.
type recordClient interface {
	Get(ctx context.Context, name string) (*v1alpha1.Record, error)
	Create(ctx context.Context, name string, spec v1alpha1.RecordSpec, labels map[string]string) (*v1alpha1.Record, error)
	SetSpec(ctx context.Context, record *v1alpha1.Record, spec v1alpha1.RecordSpec, labels map[string]string) (*v1alpha1.Record, error)
	SetLaunched(ctx context.Context, record *v1alpha1.Record, launched string) (*v1alpha1.Record, error)
	SetStatus(ctx context.Context, record *v1alpha1.Record, status v1alpha1.RecordStatus) (*v1alpha1.Record, error)
	Delete(ctx context.Context, record *v1alpha1.Record) error
}

// objectClient is implemented by cluster.ObjectClient.
type objectClient interface {
	objectReader
	objectWriter
	evidenceReader
}

type objectReader interface {
	Connect(ctx context.Context, spec v1alpha1.RecordSpec, versions cluster.Versions) (cluster.Location, error)
	Disconnect()
	Get(ctx context.Context) (*Object, error)
	IsWatching() bool
	NextEvent() (watch.Event, bool)
}

type objectWriter interface {
	Create(ctx context.Context, object *Object) (*Object, error)
	DryRunCreate(ctx context.Context, object *Object) error
	Edit(ctx context.Context, plan lifecycle.Edit, mayWrite func() error) (*Object, error)
	Delete(ctx context.Context, uid types.UID) error
	Release(ctx context.Context, uid types.UID) error
}

// evidenceReader finds out what the object itself cannot say: how a Job ended, and why a claim is Pending.
type evidenceReader interface {
	AwaitWatch(ctx context.Context)
	FinalState(ctx context.Context, uid types.UID, version string) (*Object, error)
	BindingMode(ctx context.Context, class string) (storagev1.VolumeBindingMode, error)
	EventsAbout(ctx context.Context, live *Object) []corev1.Event
}
