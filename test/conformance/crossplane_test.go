package conformance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/k8slib"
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

const aDatabase = "{apiVersion: db.test.example/v1, kind: Database, spec: {forProvider: {size: 1}}}"

func crdOf(group, subresources string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: ` + group + `, scope: Namespaced, names: {kind: Database, plural: databases},
    versions: [{name: v1, served: true, storage: true, subresources: {` + subresources + `}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
}

func installDatabases(t *testing.T, cluster *sandboxtest.Cluster) {
	cluster.In(t, "").Put("{metadata: {name: databases.db.test.example}, %s", crdOf(databases.Group, "status: {}")[1:])
	sandboxtest.Eventually(t, func() error {
		_, err := cluster.Dynamic.Resource(databases).List(t.Context(), metav1.ListOptions{})
		return err
	})
}

// provider is the controller of one namespace's Databases. It builds as many as its quota allows, once that is set.
type provider struct {
	quota atomic.Pointer[int]
	// stubborn keeps the finalizer for ever.
	stubborn bool
}

func (p *provider) start(s space) {
	client, err := kube.NewClient[*Database](s.Config, databases)
	require.NoError(s.t, err)
	go func() {
		_ = sandbox.Poll(s.t.Context(), func(ctx context.Context) error {
			all, _ := client.List(ctx, s.Name, metav1.ListOptions{}) // The next round tries again.
			for _, db := range all {
				_ = p.reconcile(ctx, client, db)
			}
			return errors.New("a controller goes on")
		})
	}()
}

func (p *provider) reconcile(ctx context.Context, client *kube.Client[*Database], db *Database) error {
	db, err := client.SetFinalizer(ctx, db, "test.example/provider", db.DeletionTimestamp == nil || p.stubborn)
	quota := p.quota.Load()
	if err != nil || quota == nil || db.DeletionTimestamp != nil {
		return err
	}
	next := db.DeepCopyObject().(*Database)
	if *quota < db.Spec.ForProvider.Size {
		next.Status.SetConditions(xpv2.ReconcileError(errors.New("quota exceeded")).WithObservedGeneration(db.Generation))
	} else {
		next.Status.AtProvider.Endpoint = db.Name + ".db.example"
		next.Status.SetConditions(xpv2.ReconcileSuccess().WithObservedGeneration(db.Generation), xpv2.Available().WithObservedGeneration(db.Generation))
	}
	_, err = status.Write(ctx, client, db, next)
	return err
}

const quotaError = `Synced=False \(ReconcileError: quota exceeded\)`

func TestAManagedResourceIsAwaitedThroughNoConditionsAndAQuotaError(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		var cloud provider
		cloud.start(s)
		end := declare(s, item{name: "orders", manifest: aDatabase}, item{name: "settings", manifest: aMap, dependsOn: "orders"})
		s.awaitRecord("orders", "Converging False/NotReady: it has no status yet")

		cloud.quota.Store(new(0))
		s.AwaitEvent("Warning conditions: " + quotaError)
		s.awaitRun("False/NotReady: orders: .*" + quotaError)
		s.Absent(configMaps, "settings")

		cloud.quota.Store(new(1))
		s.AwaitEvent(`Normal conditions: Synced=True \(ReconcileSuccess\), Ready=True \(Available\)`)
		s.awaitRun("True")
		s.finish(end)
		s.Absent(databases, "orders")
	})
}

var failsOnQuota = item{
	name: "orders", manifest: aDatabase,
	yaml: `failedWhen: "live.status.conditions.exists(c, c.reason == 'ReconcileError')"`,
	options: []option{k8slib.WithFailed(func(live *unstructured.Unstructured) error {
		if strings.Contains(fmt.Sprint(live.Object["status"]), "ReconcileError") {
			return errors.New("the cloud says no")
		}
		return nil
	})},
}

func TestAFailedResourceIsGoneBeforeItsRecordCloses(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		var cloud provider
		cloud.quota.Store(new(0))
		cloud.start(s)
		end := declare(s, failsOnQuota, item{name: "settings", manifest: aMap, dependsOn: "orders"})
		s.awaitRecord("orders", "Failed False/Failed: .*last conditions: "+quotaError+"$")
		s.Absent(databases, "orders")
		s.awaitRun("False/Failed: orders: ")
		s.finishFailed(end, quotaError)
		s.Absent(configMaps, "settings")
	})
}

func TestTypedClosuresSeeCrossplaneTypes(t *testing.T) {
	s := newSpace(t)
	var cloud provider
	cloud.quota.Store(new(1))
	cloud.start(s)
	errQuota := errors.New("over quota")
	declare := func(ctx pipeline.Context, name string, size int) *k8slib.Handle[Database] {
		var db Database
		db.Spec.ForProvider.Size = size
		return k8slib.Resource(ctx, k8slib.NewClientInCluster(k8slib.WithScheme(addDatabases)), name, &db,
			k8slib.WithReady(func(live *Database) bool { return live.Status.AtProvider.Endpoint != "" }),
			k8slib.WithFailed(func(live *Database) error {
				if live.Status.GetCondition(xpv2.TypeSynced).Status == corev1.ConditionFalse {
					return errQuota
				}
				return nil
			}),
			k8slib.WithResourceOption[Database](pipeline.WithLabels(map[string]string{"team": "shop"})))
	}
	require.NoError(t, s.program(t.Context(), func(ctx pipeline.Context) error {
		small, large := declare(ctx, "small", 1), declare(ctx, "large", 2)
		live, err := small.Ready(ctx)
		require.NoError(t, err)
		require.Equal(t, "small.db.example", live.Status.AtProvider.Endpoint)
		require.Empty(t, live.Labels["team"])
		require.Equal(t, "shop", s.Get(records, s.record("small"), "{.metadata.labels.team}"))

		_, err = large.Ready(ctx)
		require.ErrorIs(t, err, errQuota)
		require.Regexp(t, quotaError, err.Error())
		return nil
	}))
	require.Empty(t, s.List(databases))
}

func TestReadyFromThePreviousGenerationIsNotReady(t *testing.T) {
	s := newSpace(t)
	var cloud provider
	cloud.quota.Store(new(5))
	cloud.start(s)
	inYAML(s, item{name: "orders", manifest: aDatabase})
	s.awaitRun("True")

	cloud.quota.Store(nil)
	inYAML(s, item{name: "orders", manifest: strings.Replace(aDatabase, "size: 1", "size: 2", 1)})
	s.awaitRun("False/NotReady: orders: its condition Ready is from an earlier generation")
	cloud.quota.Store(new(5))
	s.awaitRun("True")
}
