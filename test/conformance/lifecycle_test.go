package conformance

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/k8slib"
)

func TestResourcesConvergeHealAndGoInOrder(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		end := declare(s,
			item{name: "operator", manifest: aMap},
			item{name: "instance", manifest: aMap, dependsOn: "operator"},
			item{name: "sibling", manifest: aMap})
		s.awaitRun("True")
		s.Await(runs, "shop", "{.status.resources.ready}/{.status.resources.total}", "3/3")

		s.Patch(configMaps, "sibling", "data: {color: red}")
		first := s.UID(configMaps, "instance")
		s.Delete(configMaps, "instance")
		s.AwaitEvent("Normal healed: ConfigMap .*/instance had been deleted")
		require.NotEqual(t, first, s.UID(configMaps, "instance"))
		require.Equal(t, "red", s.Get(configMaps, "sibling", "{.data.color}"), "by default only disappearance is drift")

		s.Patch(configMaps, "instance", hold)
		wait := end()
		s.AwaitGone(configMaps, "sibling")
		s.Await(configMaps, "instance", ending, ".")
		require.Empty(t, s.Get(configMaps, "operator", ending))
		s.Patch(configMaps, "instance", letGo)
		require.NoError(t, wait())
		s.Absent(configMaps, "operator")
		s.requireTidy()
	})
}

func TestRecordsHaveNoOwnerAndComeBeforeTheirObjects(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		declare(s, item{name: "settings", manifest: aMap})
		s.awaitRun("True")
		require.Empty(t, s.Get(records, s.record("settings"), "{.metadata.ownerReferences}"))
		require.Contains(t, s.Get(configMaps, "settings", `{.metadata.annotations.platformd\.dev/owner}`), s.UID(records, s.record("settings")))
		require.Equal(t, "Apply", s.Get(configMaps, "settings", "{.metadata.managedFields[*].operation}"))
	})
}

// The engine relies on this, and Kubernetes does not document it.
func TestAnApplyWithVersionOneCreatesAndNeverUpdates(t *testing.T) {
	s := newSpace(t)
	const manifest = `{apiVersion: v1, kind: ConfigMap, metadata: {name: pinned, resourceVersion: "1"}}`
	s.Put(manifest)
	require.True(t, apierrors.IsConflict(s.Try(manifest)))
}

func TestSomeoneElsesObjectIsNeitherChangedNorDeleted(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		s.Put("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {color: green}}")
		theirs := s.Get(configMaps, "theirs", "{.metadata.resourceVersion}")
		// The slow poll keeps the name free for long enough: with no label the object is not watched.
		end := declare(s, item{name: "theirs", manifest: aMap}, item{name: "ours", manifest: aMap, yaml: "reconcileEvery: 2s",
			options: []option{k8slib.WithReconcileEvery[unstructured.Unstructured](2 * time.Second)}})
		s.awaitRecord("theirs", "Failed False/NotOurs: .* exists already")
		s.awaitRecord("ours", "Ready")

		// The copy has every mark of the original, as after `kubectl replace --force`.
		original, err := s.Client(configMaps).Get(t.Context(), "ours", metav1.GetOptions{})
		require.NoError(t, err)
		original.SetResourceVersion("")
		original.SetUID("")
		var replaced *unstructured.Unstructured
		sandboxtest.Eventually(t, func() (err error) {
			s.Await(configMaps, "ours", "{.metadata.name}", "ours")
			s.awaitRecord("ours", "Ready")
			s.Patch(configMaps, "ours", "metadata: {labels: null}")
			s.Delete(configMaps, "ours")
			original.SetAnnotations(nil)
			replaced, err = s.Client(configMaps).Create(t.Context(), original, metav1.CreateOptions{})
			return err
		})
		s.awaitRecord("ours", "Degraded False/NotOurs")

		s.finishFailed(end, "theirs exists already")
		require.Equal(t, theirs, s.Get(configMaps, "theirs", "{.metadata.resourceVersion}"))
		require.Equal(t, replaced.GetResourceVersion(), s.Get(configMaps, "ours", "{.metadata.resourceVersion}"))
	})
}

func TestAnAdoptedObjectIsReleased(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		s.Put("{apiVersion: v1, kind: ConfigMap, metadata: {name: legacy}, data: {size: large}}")
		end := declare(s,
			item{name: "legacy", manifest: aMap, yaml: "adopt: true", options: related(pipeline.Adopt())},
			item{name: "fresh", manifest: aMap, yaml: "adopt: true", options: related(pipeline.Adopt())})
		s.awaitRun("True")
		s.finish(end)
		require.Equal(t, "blue large", s.Get(configMaps, "legacy", "{.data.color} {.data.size}{.metadata.labels.*}{.metadata.annotations.*}"))
		s.Absent(configMaps, "fresh")
	})
}

func TestATimeoutDeletesWhatWasNeverReady(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		end := declare(s, item{name: "orders", manifest: aDatabase, yaml: "timeout: 1s", options: []option{k8slib.WithTimeout[unstructured.Unstructured](time.Second)}})
		s.awaitRecord("orders", "Failed False/Timeout: not ready after 1s")
		s.Absent(databases, "orders")
		s.finishFailed(end, "not ready after 1s")
	})
}

func TestAMisspeltFieldIsNamed(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		declare(s, item{name: "settings", manifest: "{apiVersion: v1, kind: ConfigMap, dta: {a: b}}"})
		s.awaitRun(`False/Invalid: settings: .*\.dta: field not declared`)
	})
}

func TestDriftIsUndoneWhenAskedAndAFightBacksOff(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		drifted := k8slib.WithDrifted(func(desired, live *unstructured.Unstructured) bool {
			return !reflect.DeepEqual(desired.Object["data"], live.Object["data"])
		})
		declare(s, item{name: "settings", manifest: aMap, yaml: "drift: Fields", options: []option{drifted}})
		s.awaitRun("True")
		sandboxtest.Eventually(t, func() error {
			err := s.Shows(t.Context(), records, s.Name, s.record("settings"), sandbox.Condition(ready), "False/FieldFight")
			if err != nil {
				s.Patch(configMaps, "settings", "data: {color: red}")
			}
			return err
		})
		s.AwaitEvent("Warning fight: .* keeps being changed by a-person")
		s.Await(configMaps, "settings", "{.data.color}", "blue")
		s.awaitRun("True")
	})
}

// The intervals and the start of each new watch hide one that never stays open, so this counts the watches.
func TestOneWatchShowsEveryChangeAndTheNextGoesOnFromIt(t *testing.T) {
	s := newSpace(t)
	type watch struct {
		from string
		end  io.Closer
	}
	proxy, watches := s.Proxy(t), make(chan watch, 100)
	proxy.Inject(func(request *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
		response, err := forward()
		if err == nil && request.URL.Query().Has("watch") {
			events := response.Body
			near, far := io.Pipe()
			response.Body = near
			go func() {
				_, _ = io.Copy(far, events)
				_ = errors.Join(far.Close(), events.Close())
			}()
			watches <- watch{request.URL.Query().Get("resourceVersion"), far}
		}
		return response, err
	})
	require.NoError(t, s.program(t.Context(), func(ctx pipeline.Context) error {
		_, err := k8slib.Resource(ctx, k8slib.NewClientInCluster(), "settings", &corev1.ConfigMap{},
			k8slib.WithPollInterval[corev1.ConfigMap](time.Hour), k8slib.WithReconcileEvery[corev1.ConfigMap](time.Hour)).Ready(ctx)
		require.NoError(t, err)
		deleteThrice := func() {
			for range 3 {
				s.Delete(configMaps, "settings")
				s.Await(configMaps, "settings", "{.metadata.name}", "settings")
			}
		}
		deleteThrice()
		require.Len(t, watches, 1)
		require.NoError(t, (<-watches).end.Close())
		deleteThrice()
		require.Len(t, watches, 1)
		require.NotEqual(t, "0", (<-watches).from)
		return nil
	}, pipeline.WithConfig(proxy.Config(s.As("runner")))))
}

func TestChangesAreFoundByPollingWhereWatchingIsForbidden(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		s.Account("runner", strings.Replace(everything, "watch, ", "", 1))
		end := declare(s, item{name: "settings", manifest: aMap, yaml: "reconcileEvery: 200ms",
			options: []option{k8slib.WithReconcileEvery[unstructured.Unstructured](200 * time.Millisecond)}})
		s.awaitRun("True")
		s.Delete(configMaps, "settings")
		s.Await(configMaps, "settings", "{.data.color}", "blue")
		s.finish(end)
	})
}

func TestAWatchThatFailsIsLoggedOnce(t *testing.T) {
	s := newSpace(t)
	s.Account("runner", strings.Replace(everything, "watch, ", "", 1))
	proxy, watches := s.Proxy(t), make(chan struct{}, 100)
	proxy.Inject(func(request *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
		if request.URL.Query().Has("watch") {
			watches <- struct{}{}
		}
		return forward()
	})
	path := filepath.Join(t.TempDir(), "log")
	file, err := os.Create(path)
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, s.program(t.Context(), func(ctx pipeline.Context) error {
		mustBeReady(ctx, t, declareMap(ctx, "settings", "blue"))
		for range 3 {
			<-watches
		}
		return nil
	}, pipeline.WithConfig(proxy.Config(s.As("runner"))), pipeline.WithLogger(slog.New(slog.NewTextHandler(file, nil)))))
	log, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Len(t, regexp.MustCompile(`Polling until a watch works.*configmaps.*forbidden`).FindAll(log, -1), 1, "%s", log)
}

func TestACRDAndANamespaceCanHoldTheirOwnContents(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		s.grantCluster()
		group, inner, cluster := s.Name+".test.example", s.In(t, s.Name+"-inner"), s.In(t, "")
		instances := schema.GroupVersionResource{Group: group, Version: "v1", Resource: "databases"}
		end := declare(s,
			item{name: "instance", manifest: fmt.Sprintf("{apiVersion: %s/v1, kind: Database, metadata: {namespace: %s}}", group, inner.Name)},
			item{name: "databases." + group, manifest: crdOf(group, "")},
			item{name: inner.Name, manifest: "{apiVersion: v1, kind: Namespace}"})
		s.awaitRun("True")

		inner.Patch(instances, "instance", hold)
		wait := end()
		inner.Await(instances, "instance", ending, ".")
		require.Empty(t, cluster.Get(crds, "databases."+group, ending)+cluster.Get(namespaces, inner.Name, ending))
		inner.Patch(instances, "instance", letGo)
		require.NoError(t, wait())
		cluster.AwaitGone(crds, "databases."+group)
		cluster.AwaitGone(namespaces, inner.Name)
	})
}

func TestAClaimThatWaitsForItsConsumerBlocksNobody(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		s.putClassThatWaits()
		end := declare(s, item{name: "data", manifest: claimOf(s.Name)}, item{name: "app", manifest: aMap, dependsOn: "data"})
		s.awaitRun("True")
		require.Equal(t, "Pending", s.Get(sandbox.Claims, "data", "{.status.phase}"))
		s.finish(end)
	})
}

func claimOf(class string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, spec: {storageClassName: " + class + ", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
}

// jobOf names a manager that does not exist, so that the test can play the Job's controller.
func jobOf(image, more string) string {
	return "{apiVersion: batch/v1, kind: Job, spec: {managedBy: test.example/jobs, " + more + " template: {spec: {restartPolicy: Never, containers: [{name: main, image: " + image + "}]}}}}"
}

func (s space) completeJob(name string) {
	s.Patch(jobs, name, `status: {startTime: %[1]q, completionTime: %[1]q, succeeded: 1, conditions: [
    {type: SuccessCriteriaMet, status: "True", lastTransitionTime: %[1]q}, {type: Complete, status: "True", lastTransitionTime: %[1]q}]}`, time.Now().UTC().Format(time.RFC3339))
}

func TestAJobIsAwaitedAndNotRunAgainAfterItsTTL(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		end := declare(s, item{name: "migrate", manifest: jobOf("v1", "ttlSecondsAfterFinished: 0,")}, item{name: "app", manifest: aMap, dependsOn: "migrate"})
		s.awaitRecord("migrate", "Converging False/NotReady: it has not completed")
		s.Absent(configMaps, "app")
		s.completeJob("migrate")
		s.awaitRecord("migrate", "Ready True/Finished")
		s.awaitRun("True")
		s.Absent(jobs, "migrate")
		s.finish(end)
	})
}

func TestDeletingTheRunsNamespaceDoesNotHang(t *testing.T) {
	eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
		s.grantCluster()
		outside := s.Cluster.Space(t)
		declare(s, item{name: "inside", manifest: aMap},
			item{name: "outside", manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: " + outside.Name + "}}", dependsOn: "inside"})
		s.awaitRun("True")
		s.In(t, "").Delete(namespaces, s.Name)
		s.In(t, "").AwaitGone(namespaces, s.Name)
		outside.Absent(configMaps, "outside")
	})
}
