package autoexpand_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

var sideBySide = map[string]func(site){
	"a full filesystem that is 2% smaller than its claim grows": func(s site) {
		s.volume("data", "10Gi", "10Gi", "thresholdPercentage: 99.5, expansionPercentage: 50")
		s.report("data", 10*gi*98/100, 10*gi*98/100)
		s.Await(claims, "data", request, "15Gi")
		s.AwaitEvent("Normal Grown: .*from 10Gi to 15Gi")
		s.AwaitCondition(policies, "data", "Resizing", "True")
		s.awaitReady("data", "True")
	},
	"the step starts from a capacity that is above its result": func(s site) {
		s.volume("data", "1Gi", "10Gi", "thresholdPercentage: 80, expansionSizeByte: 1073741824")
		s.report("data", 9*gi, 10*gi)
		s.Await(claims, "data", request, "11Gi")
	},
	"nothing is added to a resize that the driver refuses for hours": func(s site) {
		s.BoundClaim("data", "16Gi", "13Gi")
		s.Patch(claims, "data", `status: {conditions: [{type: ControllerResizeError, status: "True", message: out of disks, lastTransitionTime: %q}]}`,
			time.Now().Add(-3*time.Hour).UTC().Format(time.RFC3339))
		s.policy("data", "name: data", byHalf)
		s.report("data", 13*gi, 13*gi)
		s.awaitProblem("data", "ReconcileError", "ResizeFailed: .*begun 3h ago.*out of disks")
		s.stays("data", "16Gi")
		require.Regexp(s.t, `resizing for 3h.*out of disks`, s.Run("autoexpand", "explain", "data"))
	},
	"one kubelet that hangs and one that sends garbage delay no other": func(s site) {
		hanging, garbled := s.Kubelet(s.t), s.Kubelet(s.t)
		hung := make(chan struct{}, 1)
		hanging.Misbehave(func(_ http.ResponseWriter, r *http.Request) { hung <- struct{}{}; <-r.Context().Done() })
		garbled.Misbehave(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"pods":[<html>`) })
		<-hung
		garbled.AwaitReads(s.t, 4)
		s.volume("data", "10Gi", "10Gi", byHalf)
		s.report("data", 9*gi, 10*gi)
		s.Await(claims, "data", request, "15Gi")
	},
	"a claim that two nodes report is patched once": func(s site) {
		second := s.Kubelet(s.t)
		second.Report(s.Name, "data", 9*gi, 10*gi)
		s.report("data", 9*gi, 10*gi)
		s.volume("data", "10Gi", "10Gi", byHalf)
		s.Await(claims, "data", request, "15Gi")
		s.finishResize("data")
		second.AwaitReads(s.t, 4)
		s.stays("data", "15Gi")
		require.Equal(s.t, 1, s.patches())
	},
	"figures that mean nothing grow nothing, and say why": func(s site) {
		s.volume("block", "5Gi", "5Gi", byHalf, func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) })
		s.volume("share", "5Gi", "5Gi", byHalf)
		s.volume("inodes", "5Gi", "5Gi", byHalf+", inodeThresholdPercentage: 50")
		s.volume("silent", "5Gi", "5Gi", byHalf)
		s.Put("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: pending}, spec: {storageClassName: scripted, accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}}")
		s.policy("pending", "name: pending", byHalf)
		s.report("block", 5*gi, 5*gi)
		s.report("share", 8.5e18, 9e18)
		s.report("inodes", gi, 5*gi, func(f *stats.FsStats) {
			f.Inodes, f.InodesUsed, f.InodesFree = new(uint64(0)), new(uint64(0)), new(uint64(0))
		})
		s.awaitReady("inodes", "True/BelowThreshold")
		for name, reason := range map[string]string{"block": "BlockMode", "share": "ForeignFilesystem", "silent": "(NoUsage|ReadFailed)", "pending": "Unbound"} {
			s.awaitProblem(name, "UsageUnavailable", reason)
		}
		s.kubelet.AwaitReads(s.t, 4)
		require.Zero(s.t, s.patches())
	},
	"a quota's refusal shows, and growth follows when it is raised": func(s site) {
		s.volume("data", "10Gi", "10Gi", byHalf)
		quotas := corev1.SchemeGroupVersion.WithResource("resourcequotas")
		s.Put("{apiVersion: v1, kind: ResourceQuota, metadata: {name: storage}, spec: {hard: {requests.storage: 12Gi}}}")
		s.Patch(quotas, "storage", "status: {hard: {requests.storage: 12Gi}, used: {requests.storage: 10Gi}}")
		sandboxtest.Eventually(s.t, func() error {
			_, err := s.Client(claims).Patch(s.t.Context(), "data", types.MergePatchType, []byte(`{"spec":{"resources":{"requests":{"storage":"15Gi"}}}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
			if !apierrors.IsForbidden(err) {
				return errors.New("the quota does not hold yet")
			}
			return nil
		})
		s.report("data", 9*gi, 10*gi)
		s.awaitProblem("data", "ReconcileError", "Refused: .*exceeded quota: storage")
		s.Patch(quotas, "storage", "status: {hard: {requests.storage: 20Gi}}")
		s.Await(claims, "data", request, "15Gi")
		s.awaitReady("data", "True")
		require.Equal(s.t, "/: ", s.Get(policies, "data", sandbox.Condition("ReconcileError")))
	},
	"a ceiling below the present size lowers nothing": func(s site) {
		s.volume("data", "10Gi", "10Gi", byHalf+", maxCapacityBytes: 5Gi")
		s.report("data", 9*gi, 10*gi)
		s.awaitReady("data", "True/CeilingReached")
		s.AwaitEvent("Warning CeilingReached")
		s.stays("data", "10Gi")
		s.policy("data", "name: data", byHalf+", maxCapacityBytes: 12884901888")
		s.Await(claims, "data", request, "12Gi")
	},
	"a policy that makes no sense is stored, and says so": func(s site) {
		for rules, want := range map[string]string{
			byHalf + ", expansionSizeByte: 1":                   "both",
			"thresholdPercentage: 80":                           "neither",
			"thresholdPercentage: 80, expansionPercentage: -5":  "grow nothing",
			"thresholdPercentage: 80, expansionSizeByte: 0":     "grow nothing",
			"thresholdPercentage: 0.8, expansionPercentage: 50": "80 means 80%",
		} {
			s.policy("data", "name: data", rules)
			s.awaitProblem("data", "ValidationFailed", ".*"+want)
		}
	},
	"the claim and a fixed class each wake the policy": func(s site) {
		s.policy("data", "name: data", byHalf)
		s.awaitProblem("data", "TargetNotFound", "")
		class := strings.Replace(sandboxtest.ScriptedClass, "scripted", s.Name, 1)
		s.Put("%s", strings.Replace(class, "true", "false", 1))
		s.BoundClaim("data", "10Gi", "10Gi", func(c *corev1.PersistentVolumeClaim) { c.Spec.StorageClassName = &s.Name })
		s.report("data", gi, 10*gi)
		s.awaitProblem("data", "ReconcileError", "NotExpandable: .*allowVolumeExpansion")
		s.Put("%s", class)
		s.awaitReady("data", "True/BelowThreshold")
		require.Contains(s.t, s.Run("autoexpand", "explain", "data"), "Its next step would ask for 15Gi")
		require.Regexp(s.t, `pvc/data +10Gi`, s.Run("autoexpand", "unused"))
	},
	"only the oldest policy acts, and not when it is paused or dry": func(s site) {
		s.volume("data", "10Gi", "10Gi", byHalf+", enabled: false")
		s.policy("later", "selector: {}", "thresholdPercentage: 80, expansionPercentage: 100")
		s.awaitProblem("later", "Conflict", "OlderPolicy: .*data")
		s.report("data", 9*gi, 10*gi)
		s.awaitReady("data", "True/Paused")
		s.policy("data", "name: data", byHalf+", dryRun: true")
		s.awaitReady("data", "True/WouldGrow: .*to 15Gi")
		s.stays("data", "10Gi")
		s.Delete(policies, "data")
		s.Await(claims, "data", request, "20Gi")
	},
	"the claims of one template grow together, later ones too": func(s site) {
		const template = "{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}"
		s.Put(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 3, selector: {matchLabels: {app: db}},
      template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}, volumeClaimTemplates: [`+template+","+template+"]}}", "data", "logs")
		for _, name := range []string{"data-db-0", "data-db-1", "logs-db-0"} {
			s.BoundClaim(name, "10Gi", "10Gi")
			s.report(name, gi, 10*gi)
		}
		s.policy("db", "kind: StatefulSet, name: db", byHalf)
		s.report("data-db-1", 9*gi, 10*gi)
		s.Await(claims, "data-db-0", request, "15Gi")
		s.BoundClaim("data-db-2", "10Gi", "10Gi")
		s.Await(claims, "data-db-2", request, "15Gi")
		s.stays("logs-db-0", "10Gi")
		require.Equal(s.t, 3, s.patches())
	},
}

var withOwnDaemon = map[string]func(site){
	"old or half new figures grow nothing again, also after kill -9 and a change of leader": func(s site) {
		leader := s.Daemon(s.t, daemonArgs...)
		s.volume("data", "10Gi", "10Gi", byHalf)
		s.report("data", 10*gi, 10*gi)
		s.Await(claims, "data", request, "15Gi")
		s.finishResize("data")
		s.awaitReady("data", "True/AwaitingUsage")

		leader.Kill()
		s.DropLease(s.t)
		leader = s.Daemon(s.t, daemonArgs...)
		s.stays("data", "15Gi")
		s.report("data", 10*gi, 15*gi, func(f *stats.FsStats) { f.AvailableBytes = new(uint64(0)) })
		s.stays("data", "15Gi")

		s.Daemon(s.t, daemonArgs...)
		leader.Stop()
		s.stays("data", "15Gi")
		s.report("data", 10*gi, 15*gi)
		s.awaitReady("data", "True/BelowThreshold")
		require.Equal(s.t, 1, s.patches())
	},
	"a request that someone raises while we decide stays raised": func(s site) {
		proxy := s.Proxy(s.t)
		raise := sync.OnceValue(func() error {
			_, err := s.Client(claims).Patch(s.t.Context(), "data", types.MergePatchType, []byte(`{"spec":{"resources":{"requests":{"storage":"50Gi"}}}}`), metav1.PatchOptions{})
			return err
		})
		proxy.Inject(func(r *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
			if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, s.Name+"/"+claims.Resource) {
				assert.NoError(s.t, raise())
			}
			return forward()
		})
		s.Daemon(s.t, append(daemonArgs, proxy.DaemonFlag(s.t))...)
		s.volume("data", "10Gi", "10Gi", byHalf)
		s.report("data", 9*gi, 10*gi)
		s.awaitReady("data", "True/Resizing: .*to 50Gi")
		s.stays("data", "50Gi")
	},
	"the daemon and doctor show kubelets a token that may only read stats": kubeletsGetAWeakToken,
	"a missing account for kubelets shows, and no other token is sent":     aMissingStatsAccountShows,
	"a stored policy that does not decode stops no other": func(s site) {
		crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
		_, err := s.Dynamic.Resource(crds).Patch(s.t.Context(), policies.GroupResource().String(), types.JSONPatchType,
			[]byte(`[{"op":"remove","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/cooldown/x-kubernetes-validations"}]`), metav1.PatchOptions{})
		require.NoError(s.t, err)
		sandboxtest.Eventually(s.t, func() error { return s.Try(policyFormat, "odd", "name: odd", byHalf+", cooldown: 1 week") })
		defer s.Delete(policies, "odd")
		d := s.Daemon(s.t, daemonArgs...)
		s.volume("data", "10Gi", "10Gi", byHalf)
		s.report("data", 9*gi, 10*gi)
		s.Await(claims, "data", request, "15Gi")
		require.Contains(s.t, d.Log(), "/odd does not decode")
	},
	"a real Prometheus serves as the source, even one that matches no names by pattern": func(s site) {
		s.volume("data", "10Gi", "10Gi", byHalf)
		kubelet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for cluster, used := range map[string]int{"ours": 9 * gi, "another": gi} {
				for figure, value := range map[string]int{"capacity": 10 * gi, "used": used, "available": 10*gi - used} {
					fmt.Fprintf(w, "kubelet_volume_stats_%s_bytes{cluster=%q,namespace=%q,persistentvolumeclaim=\"data\"} %d\n", figure, cluster, s.Name, value)
				}
			}
		}))
		defer kubelet.Close()
		address := likeGoogles(s.t, sandboxtest.Prometheus(s.t, "", kubelet.Listener.Addr().String()))
		s.Daemon(s.t, append(daemonArgs, "--usage-source=prometheus", "--prometheus-url="+address, `--prometheus-selector=cluster="ours"`)...)
		s.Await(claims, "data", request, "15Gi")
		s.Await(policies, "data", "{.status.usagePercentage}", "90")
	},
}

// likeGoogles fronts a Prometheus, and refuses what Google's managed one does: a regular expression for a metric's name.
func likeGoogles(t *testing.T, prometheus string) string {
	target, err := url.Parse(prometheus)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if regexp.MustCompile(`__name__\s*[=!]~`).MatchString(r.URL.Query().Get("query")) {
			http.Error(w, "a name must be given in full", http.StatusBadRequest)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return front.URL
}
