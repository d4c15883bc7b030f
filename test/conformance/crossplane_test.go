package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/pipeline/k8slib"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/status"
)

// Database stands for a managed resource, with conditions as Crossplane writes them. test/interop has one that is built
// from Crossplane's own types.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec struct {
		ForProvider struct {
			Size int `json:"size"`
		} `json:"forProvider"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

func (d *Database) DeepCopyObject() runtime.Object {
	clone := *d
	d.DeepCopyInto(&clone.ObjectMeta)
	clone.Status.Conditions = slices.Clone(d.Status.Conditions)
	return &clone
}

var databases = schema.GroupVersionResource{Group: "db.test.example", Version: "v1", Resource: "databases"}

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
		status.Set(&next.Status.Conditions, db.Generation, status.False("Synced", "ReconcileError", "quota exceeded"))
	} else {
		status.Set(&next.Status.Conditions, db.Generation, status.True("Synced", "ReconcileSuccess", ""), status.True("Ready", "Available", ""))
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
