// Package conformance holds the pipeline to its specification, on real API servers and through both front ends.
package conformance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/k8slib"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestMain(m *testing.M) {
	if os.Getenv(programVariable) != "" {
		os.Exit(victim())
	}
	sandboxtest.Main(m)
}

const (
	everything = `{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch, create, update, patch, delete]}`
	ready      = "Ready"
)

var (
	runs        = v1alpha1.Runs
	records     = v1alpha1.Records
	configMaps  = sandbox.ConfigMaps
	secrets     = corev1.SchemeGroupVersion.WithResource("secrets")
	namespaces  = corev1.SchemeGroupVersion.WithResource("namespaces")
	events      = corev1.SchemeGroupVersion.WithResource("events")
	leases      = coordinationv1.SchemeGroupVersion.WithResource("leases")
	deployments = appsv1.SchemeGroupVersion.WithResource("deployments")
	jobs        = batchv1.SchemeGroupVersion.WithResource("jobs")
	crds        = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

	daemonArgs  = []string{"pipeline", "--log-level=debug"}
	installOnce sync.Once
	quiet       = pipeline.WithLogger(slog.New(slog.DiscardHandler))
)

// space is a namespace with the account "runner", which may do anything in it.
type space struct {
	*sandboxtest.Space
	t *testing.T
	// removalTimeout is how long its programs wait for an object to go.
	removalTimeout time.Duration
}

// newSpace makes the test parallel, in the shared sandbox.
func newSpace(t *testing.T) space {
	t.Helper()
	t.Parallel()
	cluster := sandboxtest.Shared(t)
	cluster.SharedDaemon(t, daemonArgs...)
	installOnce.Do(func() { installDatabases(t, cluster) })
	return spaceIn(t, cluster)
}

func spaceIn(t *testing.T, cluster *sandboxtest.Cluster) space {
	t.Helper()
	s := space{cluster.Space(t), t, sandboxtest.Patience}
	s.Account("runner", everything)
	return s
}

// grantCluster lets the runner do anything anywhere.
func (s space) grantCluster() {
	s.Put(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: runner, namespace: %[1]s}]}`, s.Name)
	s.AwaitRight("runner", authorizationv1.ResourceAttributes{Verb: "delete", Resource: "nodes"}, true)
}

// bindProgramRole gives the runner the role that the chart ships for Go programs.
func (s space) bindProgramRole() {
	s.Put(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: program},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: platformd-pipeline-program}, subjects: [{kind: ServiceAccount, name: runner}]}`)
}

// awaitCreateRefused waits until admission has learnt to refuse a ConfigMap.
func (s space) awaitCreateRefused(manifest, cause string) {
	s.t.Helper()
	objects, err := sandbox.Parse([]byte(manifest))
	require.NoError(s.t, err)
	sandboxtest.Eventually(s.t, func() error {
		_, err := s.Client(configMaps).Create(s.t.Context(), objects[0], metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if !strings.Contains(fmt.Sprint(err), cause) {
			return errors.Join(errors.New("it is not refused yet"), err)
		}
		return nil
	})
}

const runFormat = "apiVersion: platformd.dev/v1alpha1\nkind: Run\nmetadata: {name: shop}\nspec:\n  serviceAccountName: runner\n%s"

// putRun applies the Run "shop" with these fields of its spec, indented by two spaces.
func (s space) putRun(format string, args ...any) {
	s.t.Helper()
	s.Put(runFormat, fmt.Sprintf(format, args...))
}

func (s space) awaitRun(pattern string) {
	s.t.Helper()
	s.AwaitCondition(runs, "shop", ready, pattern)
}

func (s space) deleteRun() {
	s.t.Helper()
	s.Delete(runs, "shop")
	s.AwaitGone(runs, "shop")
}

// record waits for the Record of an id, and returns its name.
func (s space) record(id string) (name string) {
	s.t.Helper()
	sandboxtest.Eventually(s.t, func() error {
		for _, record := range s.List(records) {
			if found, _, _ := unstructured.NestedString(record.Object, "spec", "id"); found == id {
				name = record.GetName()
				return nil
			}
		}
		return fmt.Errorf("%s has no Record", id)
	})
	return name
}

func (s space) awaitRecord(id, pattern string) {
	s.t.Helper()
	s.Await(records, s.record(id), "{.status.phase} "+sandbox.Condition(ready), pattern)
}

// program runs fn as the runner, under the id "shop".
func (s space) program(ctx context.Context, fn func(pipeline.Context) error, options ...pipeline.Option) error {
	return pipeline.Run(ctx, "shop", fn, append([]pipeline.Option{
		pipeline.WithConfig(s.As("runner")), pipeline.WithNamespace(s.Name), pipeline.WithRemovalTimeout(s.removalTimeout), quiet,
	}, options...)...)
}

const (
	hold   = "metadata: {finalizers: [test.example/hold]}"
	letGo  = "metadata: {finalizers: null}"
	aMap   = "{apiVersion: v1, kind: ConfigMap, data: {color: blue}}"
	ending = "{.metadata.deletionTimestamp}"
)

// item is a resource that both front ends can declare. yaml and options must mean the same.
type item struct {
	name, manifest string
	dependsOn      string
	secret         string
	yaml           string
	options        []option
}

type option = k8slib.Option[unstructured.Unstructured]

func related(options ...pipeline.ResourceOption) []option {
	return []option{k8slib.WithResourceOption[unstructured.Unstructured](options...)}
}

// frontEnd declares items as the Run "shop". end begins the teardown, and returns a function that waits for it and
// gives the program's error.
type frontEnd func(s space, items ...item) (end func() (wait func() error))

func inYAML(s space, items ...item) func() func() error {
	s.t.Helper()
	text := ""
	if len(items) > 0 {
		text = "  resources:\n"
	}
	for _, it := range items {
		text += fmt.Sprintf("  - {name: %s, manifest: %s, dependsOn: [%s], kubeconfigSecret: %q, %s}\n", it.name, it.manifest, it.dependsOn, it.secret, it.yaml)
	}
	s.putRun("%s", text)
	return func() func() error {
		s.Delete(runs, "shop")
		return func() error { s.AwaitGone(runs, "shop"); return nil }
	}
}

func inGo(s space, items ...item) func() func() error {
	s.t.Helper()
	finish, done := make(chan struct{}), make(chan error, 1)
	go func() {
		done <- s.program(s.t.Context(), func(ctx pipeline.Context) error {
			handles := map[string]pipeline.Handle{}
			for _, it := range items {
				objects, err := sandbox.Parse([]byte(it.manifest))
				if err != nil {
					return err
				}
				client := k8slib.NewClientInCluster()
				if it.secret != "" {
					client = k8slib.NewClientFromSecret(pipeline.Secret(ctx, it.secret))
				}
				if it.dependsOn != "" {
					it.options = append(related(pipeline.DependsOn(handles[it.dependsOn])), it.options...)
				}
				handles[it.name] = k8slib.Resource(ctx, client, it.name, objects[0], it.options...)
			}
			select {
			case <-finish:
			case <-ctx.Done():
			}
			return nil
		})
	}()
	wait := sync.OnceValue(func() error { return <-done })
	s.t.Cleanup(func() { _ = wait() })
	return func() func() error { close(finish); return wait }
}

var frontEnds = map[string]frontEnd{"YAML": inYAML, "Go": inGo}

func eachFrontEnd(t *testing.T, test func(t *testing.T, s space, declare frontEnd)) {
	t.Parallel()
	for name, declare := range frontEnds {
		t.Run(name, func(t *testing.T) { test(t, newSpace(t), declare) })
	}
}

// finish ends a run that is to end well, and checks that no bookkeeping is left.
func (s space) finish(end func() func() error) {
	s.t.Helper()
	require.NoError(s.t, end()())
	s.requireTidy()
}

// endRun ends a run that may end badly. Only a program has an error to give.
func (s space) endRun(end func() func() error) (isProgram bool, err error) {
	s.t.Helper()
	isProgram = s.Get(runs, "shop", "{.spec.program}") != ""
	return isProgram, end()()
}

// finishFailed ends a run whose program, if it has one, must report a failure that it did not read.
func (s space) finishFailed(end func() func() error, pattern string) {
	s.t.Helper()
	if isProgram, err := s.endRun(end); isProgram {
		require.Error(s.t, err)
		require.Regexp(s.t, pattern, err.Error())
	}
	s.requireTidy()
}

func (s space) requireTidy() {
	s.t.Helper()
	require.Empty(s.t, slices.Concat(s.List(runs), s.List(records), s.List(leases)))
}
