package interop

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/k8slib"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/status"
)

// Database is a managed resource, built as a Crossplane provider builds its own.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec struct {
		xpv2.ManagedResourceSpec `json:",inline"`
		ForProvider              struct {
			Size int `json:"size"`
		} `json:"forProvider"`
	} `json:"spec"`
	Status struct {
		xpv2.ManagedResourceStatus `json:",inline"`
		AtProvider                 struct {
			Endpoint string `json:"endpoint,omitempty"`
		} `json:"atProvider"`
	} `json:"status"`
}

func (d *Database) DeepCopyObject() runtime.Object {
	clone := *d
	d.DeepCopyInto(&clone.ObjectMeta)
	d.Spec.DeepCopyInto(&clone.Spec.ManagedResourceSpec)
	d.Status.DeepCopyInto(&clone.Status.ManagedResourceStatus)
	return &clone
}

var databases = schema.GroupVersionResource{Group: "db.test.example", Version: "v1", Resource: "databases"}

func addDatabases(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(databases.GroupVersion(), &Database{})
	return nil
}

func installDatabases(t *testing.T, s *sandboxtest.Space) {
	s.In(t, "").Put(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: databases.db.test.example},
  spec: {group: db.test.example, scope: Namespaced, names: {kind: Database, plural: databases}, versions: [
    {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	sandboxtest.Eventually(t, func() error {
		_, err := s.Client(databases).List(t.Context(), metav1.ListOptions{})
		return err
	})
}

// startProvider runs a controller that builds the namespace's Databases of size 1, and refuses larger ones.
func startProvider(t *testing.T, s *sandboxtest.Space) {
	client, err := kube.NewClient[*Database](s.Config, databases)
	require.NoError(t, err)
	reconcile := func(ctx context.Context, db *Database) error {
		db, err := client.SetFinalizer(ctx, db, "test.example/provider", db.DeletionTimestamp == nil)
		if err != nil || db.DeletionTimestamp != nil {
			return err
		}
		next := db.DeepCopyObject().(*Database)
		if db.Spec.ForProvider.Size > 1 {
			next.Status.SetConditions(xpv2.ReconcileError(errors.New("quota exceeded")).WithObservedGeneration(db.Generation))
		} else {
			next.Status.AtProvider.Endpoint = db.Name + ".db.example"
			next.Status.SetConditions(xpv2.ReconcileSuccess().WithObservedGeneration(db.Generation), xpv2.Available().WithObservedGeneration(db.Generation))
		}
		_, err = status.Write(ctx, client, db, next)
		return err
	}
	go func() {
		_ = sandbox.Poll(t.Context(), func(ctx context.Context) error {
			all, _ := client.List(ctx, s.Name, metav1.ListOptions{}) // The next round tries again.
			for _, db := range all {
				_ = reconcile(ctx, db)
			}
			return errors.New("a controller goes on")
		})
	}()
}

func recordLabels(t *testing.T, s *sandboxtest.Space, id string) map[string]string {
	for _, record := range s.List(v1alpha1.Records) {
		if s.Get(v1alpha1.Records, record.GetName(), "{.spec.id}") == id {
			return record.GetLabels()
		}
	}
	require.FailNow(t, "found no Record", id)
	return nil
}

func TestTypedClosuresSeeCrossplaneTypes(t *testing.T) {
	s := newSpace(t)
	s.Account("runner", `{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch, create, update, patch, delete]}`)
	installDatabases(t, s)
	startProvider(t, s)

	errQuota := errors.New("over quota")
	client := k8slib.NewClientInCluster(k8slib.WithScheme(addDatabases))
	declare := func(ctx pipeline.Context, name string, size int, options ...k8slib.Option[Database]) *k8slib.Handle[Database] {
		var db Database
		db.Spec.ForProvider.Size = size
		return k8slib.Resource(ctx, client, name, &db, options...)
	}
	closures := []k8slib.Option[Database]{
		k8slib.WithReady(func(live *Database) bool { return live.Status.AtProvider.Endpoint != "" }),
		k8slib.WithFailed(func(live *Database) error {
			if live.Status.GetCondition(xpv2.TypeSynced).Status == corev1.ConditionFalse {
				return errQuota
			}
			return nil
		}),
		k8slib.WithResourceOption[Database](pipeline.WithLabels(map[string]string{"team": "shop"})),
	}
	program := func(ctx pipeline.Context) error {
		small := declare(ctx, "small", 1, closures...)
		large := declare(ctx, "large", 2, closures...)
		plain := declare(ctx, "plain", 1)

		live, err := small.Ready(ctx)
		require.NoError(t, err)
		require.Equal(t, "small.db.example", live.Status.AtProvider.Endpoint)
		require.Empty(t, live.Labels["team"])
		require.Equal(t, "shop", recordLabels(t, s, "small")["team"])

		_, err = large.Ready(ctx)
		require.ErrorIs(t, err, errQuota)
		require.Regexp(t, `Synced=False \(ReconcileError: quota exceeded\)`, err.Error())

		live, err = plain.Ready(ctx)
		require.NoError(t, err)
		require.Equal(t, "plain.db.example", live.Status.AtProvider.Endpoint, "with no closure, Crossplane's own Ready condition is awaited")
		return nil
	}
	require.NoError(t, pipeline.Run(t.Context(), "shop", program,
		pipeline.WithConfig(s.As("runner")), pipeline.WithNamespace(s.Name), pipeline.WithLogger(slog.New(slog.DiscardHandler))))
	require.Empty(t, s.List(databases))
}
