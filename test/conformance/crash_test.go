package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/k8slib"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
)

const programVariable = "CONFORMANCE_VICTIM_NAMESPACE"

// victim is a program whose records take every path: ready, adopted, and failed before it was ready.
func victim() int {
	err := pipeline.Run(context.Background(), "shop", func(ctx pipeline.Context) error {
		first := declareMap(ctx, "first", "blue")
		adopted := declareMap(ctx, "legacy", "blue", pipeline.Adopt(), pipeline.DependsOn(first))
		doomed := k8slib.Resource(ctx, k8slib.NewClientInCluster(), "doomed", &corev1.ConfigMap{},
			k8slib.WithFailed(func(*corev1.ConfigMap) error { return errors.New("doomed") }),
			k8slib.WithResourceOption[corev1.ConfigMap](pipeline.DependsOn(adopted)))
		if _, err := doomed.Ready(ctx); err == nil || !strings.HasSuffix(err.Error(), ": doomed") {
			return fmt.Errorf("unexpected outcome: %w", cmp.Or(err, errors.New("ready")))
		}
		return nil
	}, pipeline.WithNamespace(os.Getenv(programVariable)), pipeline.WithLeaseDuration(2*time.Second), quiet)
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

// history follows a namespace's ConfigMaps.
type history struct {
	space
	watch watch.Interface
}

func (s space) crashSite() history {
	s.Put("{apiVersion: v1, kind: ConfigMap, metadata: {name: legacy}}")
	// From a version of this kind: a watch from the newest times out when an old etcd does not tell the server's cache of it.
	w, err := s.Client(configMaps).Watch(s.t.Context(), metav1.ListOptions{ResourceVersion: s.Get(configMaps, "legacy", "{.metadata.resourceVersion}")})
	require.NoError(s.t, err)
	return history{s, w}
}

// requireEachMadeOnce checks that nothing was doubled, leaked or wrongly deleted.
func (h history) requireEachMadeOnce(made map[string]int) {
	h.t.Helper()
	defer h.watch.Stop()
	h.Put("{apiVersion: v1, kind: ConfigMap, metadata: {name: the-end}}")
	added, deleted := map[string]int{}, map[string]int{}
	for {
		event, open := <-h.watch.ResultChan()
		require.True(h.t, open && event.Type != watch.Error, "the watch ended: %v", event.Object)
		name := event.Object.(*unstructured.Unstructured).GetName()
		if name == "the-end" {
			break
		} else if event.Type == watch.Added {
			added[name]++
		} else if event.Type == watch.Deleted {
			deleted[name]++
		}
	}
	require.Equal(h.t, made, added)
	require.Equal(h.t, made, deleted)
	require.Empty(h.t, h.Get(configMaps, "legacy", "{.metadata.annotations.*}"))
	h.requireTidy()
}

func TestAProgramKilledAfterAnyWriteResumesOrIsCleanedUp(t *testing.T) {
	t.Parallel()
	// The last of these is past the program's end, which shows that every write was covered.
	const writes = 31
	var mu sync.Mutex
	var killedAfter []string
	run := func(t *testing.T, name string, nth int, counts func(*http.Request) bool) {
		t.Run(name, func(t *testing.T) {
			step := killProgramAndResume(t, nth, counts)
			if nth == writes {
				require.Empty(t, step, "the program has more writes than are tried")
			}
			mu.Lock()
			defer mu.Unlock()
			killedAfter = append(killedAfter, step)
		})
	}
	// The group returns once its parallel tests have ended.
	t.Run("by number", func(t *testing.T) {
		run(t, "status", 1, isRunStatusWrite)
		for nth := 1; nth <= writes; nth++ {
			run(t, strconv.Itoa(nth), nth, isSerialWrite)
		}
	})
	for _, step := range missedSteps(killedAfter, "POST runs", "DELETE runs/shop") {
		t.Run(step, func(t *testing.T) { require.Equal(t, step, killProgramAndResume(t, 1, isStep(step))) })
	}
}

// killProgramAndResume returns the write after which it killed the program, or "" if that ended before.
func killProgramAndResume(t *testing.T, nth int, counts func(*http.Request) bool) string {
	h := newSpace(t).crashSite()
	proxy := h.Proxy(t)
	command := func() *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = []string{programVariable + "=" + h.Name, "KUBECONFIG=" + proxy.Kubeconfig(t, h.As("runner").BearerToken), sandboxtest.RaceVariable()}
		return cmd
	}
	first, started := command(), make(chan struct{})
	planned := killAfter(proxy, nth, counts, func() { <-started; _ = first.Process.Kill() })
	require.NoError(t, first.Start())
	close(started)
	err := first.Wait()
	step := planned.step()
	if step == "" {
		require.NoError(t, err)
	} else {
		require.EqualError(t, err, "signal: killed")
	}
	proxy.Inject(nil)
	// Once it has ended, the rest is the daemon's, and the id is free for a new run.
	if h.Shows(t.Context(), runs, h.Name, "shop", "{.spec.program.ended}", "$") == nil {
		out, err := command().CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	h.AwaitGone(runs, "shop")
	h.requireEachMadeOnce(map[string]int{"first": 1, "doomed": 1})
	return step
}

var policyBindings = admissionregistrationv1.SchemeGroupVersion.WithResource("validatingadmissionpolicybindings")

func TestTheDaemon(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.New(t, sandbox.Options{Bare: true, Audit: true})
	start := func(t *testing.T, args ...string) *sandbox.Daemon {
		cluster.DropLease(t)
		return cluster.Daemon(t, append(args, daemonArgs...)...)
	}
	t.Run("killed after any write is followed by one that finishes", func(t *testing.T) { killedAfterAnyWrite(t, cluster, start) })

	t.Run("writes nothing at rest or on a restart, and at most four times a resource before", func(t *testing.T) {
		s, first := spaceIn(t, cluster), start(t)
		var items []item
		for i := range 20 {
			items = append(items, item{name: "map-" + strconv.Itoa(i), manifest: aMap, yaml: "drift: Fields, reconcileEvery: 50ms"})
		}
		writes := func() int {
			return len(slices.DeleteFunc(cluster.Writes(t), func(w sandboxtest.Write) bool { return !w.ByDaemon() || w.ObjectRef.Namespace != s.Name }))
		}
		inYAML(s, items...)
		s.awaitRun("True")
		first.Stop()
		converged := writes()
		require.LessOrEqual(t, converged, 4*len(items))

		second := start(t)
		// An edit that changes no resource is acknowledged only when each has been looked at.
		s.Patch(runs, "shop", "spec: {params: {unused: 1}}")
		s.awaitRun("True")
		second.Stop()
		require.Equal(t, converged+1, writes())
	})

	t.Run("goes on with the last valid plan of an invalid Run", func(t *testing.T) { lastValidPlanSurvivesARestart(t, cluster, start) })
	t.Run("heals a Run that became invalid while it was down", func(t *testing.T) { recordsAreHealedAfterAnUnseenInvalidEdit(t, cluster, start) })

	t.Run("keeps a deadline across a restart", func(t *testing.T) {
		s, first := spaceIn(t, cluster), start(t)
		inYAML(s, item{name: "slow", manifest: aMap, yaml: `readyWhen: "has(live.data.go)"`})
		s.awaitRecord("slow", "Converging")
		deadline := s.Get(records, s.record("slow"), "{.status.deadline}")
		first.Kill()
		s.Patch(records, s.record("slow"), "status: {conditions: null}")
		start(t)
		s.awaitRecord("slow", "Converging False/NotReady")
		require.Equal(t, deadline, s.Get(records, s.record("slow"), "{.status.deadline}"))
	})

	t.Run("finds its objects after a restore from backup", func(t *testing.T) {
		s, first := spaceIn(t, cluster), start(t)
		inYAML(s, item{name: "data", manifest: aMap, yaml: `timeout: 1s, readyWhen: "!has(live.data.broken)"`})
		s.awaitRun("True")
		first.Stop()
		s.Patch(configMaps, "data", "data: {broken: x}")
		s.restore(configMaps, records, runs)
		restored := s.UID(configMaps, "data")
		start(t)
		s.awaitRecord("data", "Failed False/Timeout")
		require.Equal(t, restored, s.UID(configMaps, "data"), "it counts as having been ready, so the failure spares it")
		s.deleteRun()
		s.Absent(configMaps, "data")
	})

	t.Run("spares a restored object although its account's rights come back late", func(t *testing.T) {
		s, first := spaceIn(t, cluster), start(t)
		inYAML(s, item{name: "data", manifest: aMap, yaml: "pollInterval: 20ms"})
		s.awaitRun("True")
		first.Stop()
		s.restore(configMaps, records, runs)
		s.Account("runner", "")
		cluster.DropLease(t)
		cluster.Daemon(t, "pipeline")
		s.awaitRecord("data", "Failing False/GaveUp")
		s.Account("runner", everything)
		s.awaitRecord("data", "Failed False/GaveUp")
		require.Empty(t, s.Get(configMaps, "data", ending))
	})

	t.Run("learns how Jobs ended that went while it was down", func(t *testing.T) {
		s, first := spaceIn(t, cluster), start(t)
		job := jobOf("v1", "ttlSecondsAfterFinished: 600,")
		inYAML(s, item{name: "finished", manifest: job}, item{name: "interrupted", manifest: job})
		s.awaitRecord("finished", "Converging False/NotReady")
		s.awaitRecord("interrupted", "Converging False/NotReady")
		first.Kill()
		s.completeJob("finished")
		for _, name := range []string{"finished", "interrupted"} {
			s.Delete(jobs, name)
			s.AwaitGone(jobs, name)
		}
		// The first answer is an error that passes.
		proxy, failed := cluster.Proxy(t), atomic.Bool{}
		proxy.Inject(func(request *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
			if request.URL.Query().Get("fieldSelector") != "metadata.name=finished" || failed.Swap(true) {
				return forward()
			}
			const event = `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Timeout", "code": 504}}`
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(event))}, nil
		})
		start(t, proxy.DaemonFlag(t))
		s.awaitRecord("finished", "Ready True/Finished")
		require.True(t, failed.Load())
		s.Await(jobs, "interrupted", "{.metadata.name}", "interrupted")
		s.Absent(jobs, "finished")
	})

	t.Run("does not run a finished Job again after a restore", func(t *testing.T) {
		s, first := spaceIn(t, cluster), start(t)
		inYAML(s, item{name: "migrate", manifest: jobOf("v1", "ttlSecondsAfterFinished: 0,")})
		s.awaitRecord("migrate", "Converging")
		s.completeJob("migrate")
		s.awaitRun("True")
		first.Stop()
		s.Delete(jobs, "migrate")
		s.restore(records, runs)
		start(t)
		s.awaitRecord("migrate", "Ready True/Finished")
		s.Absent(jobs, "migrate")
	})

	t.Run("tends kept Records that are restored one after another", func(t *testing.T) {
		s := spaceIn(t, cluster)
		start(t)
		for _, name := range []string{"first", "second"} {
			s.Put(`{apiVersion: platformd.dev/v1alpha1, kind: Record, metadata: {name: %[1]s}, spec: {run: shop, id: %[1]s, mark: m, serviceAccountName: runner,
        keptUntil: "2999-01-01T00:00:00Z", target: {apiVersion: v1, kind: ConfigMap, name: %[1]s}, manifest: {metadata: {name: %[1]s}, %[2]s}}`, name, aMap[1:])
			s.Await(configMaps, name, "{.data.color}", "blue")
		}
	})

	t.Run("destroys nothing after an outage that is longer than abandonAfter", func(t *testing.T) {
		s, proxy := spaceIn(t, cluster), cluster.Proxy(t)
		start(t, proxy.DaemonFlag(t))
		require.NoError(t, s.program(t.Context(), func(ctx pipeline.Context) error {
			before := mustBeReady(ctx, t, declareMap(ctx, "settings", "blue"))
			outage := time.Now()
			over := make(chan struct{})
			end := sync.OnceFunc(func() { close(over) })
			proxy.Inject(func(*http.Request, func() (*http.Response, error)) (*http.Response, error) {
				if time.Since(outage) > 6*time.Second {
					end()
				}
				return nil, sandboxtest.ErrDropped
			})
			<-over
			proxy.Inject(nil)
			mustBeReady(ctx, t, declareMap(ctx, "later", "blue"))
			require.Equal(t, string(before.UID), s.UID(configMaps, "settings"))
			return nil
		}, pipeline.WithConfig(proxy.Config(s.As("runner"))), pipeline.WithAbandonAfter(4*time.Second), pipeline.WithLeaseDuration(3*time.Second)))
	})

	t.Run("keeps to its namespaces", func(t *testing.T) {
		s := spaceIn(t, cluster)
		start(t, "--pipeline-namespaces=ci")
		inYAML(s, item{name: "settings", manifest: aMap})
		s.awaitRun("False/AccountRefused: .*pipeline.namespaces")
		s.deleteRun()
		s.Absent(configMaps, "settings")
	})

	t.Run("tears nothing down when its CRDs are deleted, and finds it all again", func(t *testing.T) {
		s, first := spaceIn(t, cluster), start(t)
		inYAML(s, item{name: "settings", manifest: aMap})
		s.awaitRun("True")
		uid := s.UID(configMaps, "settings")
		for _, name := range []string{"runs.platformd.dev", "records.platformd.dev"} {
			s.In(t, "").Delete(crds, name)
			s.In(t, "").AwaitGone(crds, name)
		}
		first.Stop()
		require.Contains(t, s.In(t, daemon.DefaultNamespace).Refused("run", "pipeline", "--http-listen=127.0.0.1:0"), "the cluster has no CRD runs.platformd.dev")
		require.NoError(t, cluster.Install(t.Context()))
		start(t)
		inYAML(s, item{name: "settings", manifest: aMap})
		s.awaitRun("True")
		require.Equal(t, uid, s.UID(configMaps, "settings"))
	})

	t.Run("believes a Lease only while admission guards it", func(t *testing.T) {
		s := spaceIn(t, cluster)
		cluster.In(t, "").Delete(policyBindings, "platformd-pipeline-run-leases")
		running := start(t)
		s.loseLease(func(ctx pipeline.Context) { mustBeReady(ctx, t, declareMap(ctx, "settings", "blue")) }, pipeline.WithAbandonAfter(time.Second))
		s.Patch(leases, v1alpha1.LeaseName("shop"), "spec: {holderIdentity: platformd}")
		refusals := func() int { return strings.Count(running.Log(), "platformd-pipeline-run-leases is not in force") }
		before := refusals()
		s.Patch(runs, "shop", "metadata: {labels: {look: again}}")
		sandboxtest.Eventually(t, func() error {
			if refusals() == before {
				return errors.New("the daemon has not refused the teardown")
			}
			return nil
		})
		require.Empty(t, s.Get(configMaps, "settings", ending)+s.Get(runs, "shop", "{.spec.program.ended}"))

		require.NoError(t, cluster.Install(t.Context()))
		s.Patch(runs, "shop", "metadata: {labels: null}")
		s.AwaitGone(runs, "shop")
		s.Absent(configMaps, "settings")
	})

	t.Run("does not start without its admission policy", func(t *testing.T) {
		cluster.In(t, "").Delete(policyBindings, "platformd-pipeline-author")
		require.Contains(t, cluster.In(t, daemon.DefaultNamespace).Refused("run", "pipeline", "--http-listen=127.0.0.1:0"), "platformd-pipeline-author is not in force")
	})
}

// restore does what a backup tool does to all objects of these kinds: they get new UIDs, and lose their status.
func (s space) restore(resources ...schema.GroupVersionResource) {
	for _, resource := range resources {
		for _, saved := range s.List(resource) {
			s.Patch(resource, saved.GetName(), letGo)
			s.Delete(resource, saved.GetName())
			saved.SetResourceVersion("")
			delete(saved.Object, "status")
			_, err := s.Client(resource).Create(s.t.Context(), &saved, metav1.CreateOptions{})
			require.NoError(s.t, err)
		}
	}
}

func killedAfterAnyWrite(t *testing.T, cluster *sandboxtest.Cluster, start startDaemon) {
	proxy := cluster.Proxy(t)
	flag := proxy.DaemonFlag(t)
	var current atomic.Pointer[sandbox.Daemon]
	current.Store(start(t, flag))

	// round takes one Run through its life. It returns the write after which it killed the daemon, or "" if there were too few.
	round := func(nth int, counts func(*http.Request) bool) string {
		h := spaceIn(t, cluster).crashSite()
		planned := killAfter(proxy, nth, counts, func() { current.Load().Kill() })
		revive := sync.OnceFunc(func() {
			proxy.Inject(nil)
			current.Store(start(t, flag))
		})
		await := func(check func(context.Context) error) {
			sandboxtest.Eventually(t, func() error {
				if planned.step() != "" {
					revive()
				}
				return check(t.Context())
			})
		}
		inYAML(h.space, item{name: "first", manifest: aMap}, item{name: "legacy", manifest: aMap, dependsOn: "first", yaml: "adopt: true"},
			item{name: "doomed", manifest: aMap, dependsOn: "legacy", yaml: `failedWhen: "true"`})
		await(func(ctx context.Context) error {
			return h.Shows(ctx, runs, h.Name, "shop", sandbox.Condition(ready), "False/Failed: doomed: failedWhen")
		})
		h.Delete(configMaps, "first")
		await(func(ctx context.Context) error {
			return h.Shows(ctx, configMaps, h.Name, "first", "{.data.color}", "blue")
		})
		h.Delete(runs, "shop")
		await(func(ctx context.Context) error { return h.Lacks(ctx, runs, h.Name, "shop") })
		h.requireEachMadeOnce(map[string]int{"first": 2, "doomed": 1})
		step := planned.step()
		if step != "" {
			revive() // The kill may have followed the very last write.
		}
		return step
	}

	var killedAfter []string
	for _, counts := range []func(*http.Request) bool{isSerialWrite, isRunStatusWrite} {
		for nth := 1; ; nth++ {
			step := round(nth, counts)
			if step == "" {
				break
			}
			killedAfter = append(killedAfter, step)
		}
	}
	t.Logf("killed after each of %d writes: %q", len(killedAfter), killedAfter)
	require.Greater(t, len(killedAfter), 20)
	for _, step := range missedSteps(killedAfter) {
		require.Equal(t, step, round(1, isStep(step)))
	}
}
