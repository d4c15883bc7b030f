package deploy_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/platformd/platformd/deploy"
)

var parts = []string{"bucket", "sts", "autoexpand", "pipeline"}

func helmTemplate(t *testing.T, flags ...string) ([]byte, error) {
	args := append([]string{"template", "platformd", "chart", "--namespace=ops"}, flags...)
	return exec.CommandContext(t.Context(), program(t, "helm"), args...).CombinedOutput()
}

func render(t *testing.T, flags ...string) []unstructured.Unstructured {
	t.Helper()
	out, err := helmTemplate(t, flags...)
	require.NoError(t, err, "%s", out)
	return decode(t, out)
}

func decode(t *testing.T, manifest []byte) (objects []unstructured.Unstructured) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest)); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		if object.Object != nil {
			objects = append(objects, object)
		}
	}
}

func ofKind[T any](t *testing.T, objects []unstructured.Unstructured, kinds ...string) (typed []T) {
	t.Helper()
	for _, object := range objects {
		if slices.Contains(kinds, object.GetKind()) {
			var value T
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &value, true))
			typed = append(typed, value)
		}
	}
	return typed
}

func daemonArgs(t *testing.T, objects []unstructured.Unstructured) []string {
	t.Helper()
	return ofKind[appsv1.Deployment](t, objects, "Deployment")[0].Spec.Template.Spec.Containers[0].Args
}

// grants reports whether a role in the namespace, or a ClusterRole for "", has a rule for the resource.
func grants(t *testing.T, objects []unstructured.Unstructured, namespace, resource string) bool {
	t.Helper()
	return slices.ContainsFunc(ofKind[rbacv1.Role](t, objects, "Role", "ClusterRole"), func(role rbacv1.Role) bool {
		return role.Namespace == namespace && slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Resources, resource)
		})
	})
}

func TestWhatHoldsDataIsInBaseAndKeptByEveryTool(t *testing.T) {
	kept := []string{"Namespace", "CustomResourceDefinition", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}
	var kinds []string
	for _, object := range decode(t, deploy.Base) {
		kinds = append(kinds, object.GetKind())
		require.Subset(t, object.GetAnnotations(), map[string]string{
			"helm.sh/resource-policy":           "keep",
			"kustomize.toolkit.fluxcd.io/prune": "disabled",
			"argocd.argoproj.io/sync-options":   "Prune=false,Delete=false",
		}, object.GetName())
	}
	slices.Sort(kinds)
	require.ElementsMatch(t, kept, slices.Compact(kinds))
	for _, object := range decode(t, deploy.Install) {
		require.NotContains(t, append(kept, "PersistentVolumeClaim", "Secret"), object.GetKind(), object.GetName())
	}
}

func TestEachToggleBringsOnlyItsOwnCRDsAndRoles(t *testing.T) {
	for part, want := range map[string][]string{
		"bucket":     {"systembuckets.storage.deckhouse.io", "modules.platformd.dev", "platformd-bucket", "platformd-store"},
		"sts":        {"systembuckets.storage.deckhouse.io", "platformd-sts"},
		"autoexpand": {"wavepvcautoexpansions.wavek8s.com", "platformd-autoexpand", "platformd-kubelet-stats", "platformd-autoexpand-view", "platformd-autoexpand-edit"},
		"pipeline":   {"runs.platformd.dev", "records.platformd.dev", "platformd-pipeline", "platformd-pipeline-program", "platformd-runs-view", "platformd-runs-edit"},
	} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			objects := render(t, "--set="+strings.Join(parts, ".enabled=false,")+".enabled=false", "--set="+part+".enabled=true")
			var names []string
			for _, object := range objects {
				if kind := object.GetKind(); kind == "CustomResourceDefinition" || kind == "ClusterRole" {
					names = append(names, object.GetName())
				}
			}
			require.ElementsMatch(t, append(want, "platformd"), names)
			args := daemonArgs(t, objects)
			require.Equal(t, []string{"run", part}, slices.DeleteFunc(args, func(arg string) bool { return arg[0] == '-' }))
		})
	}
}

func TestDangerousRightsAreGrantedOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	defaults := decode(t, deploy.Install)
	for _, resource := range []string{"*", "secrets", "nodes/proxy", "pods/exec", "users", "groups"} {
		require.False(t, grants(t, defaults, "", resource), resource)
	}

	objects := render(t, "--set=autoexpand.usageSource=proxy,pipeline.namespaces={ci},sts.autoRevoke=false")
	require.True(t, grants(t, objects, "", "nodes/proxy"))
	require.False(t, grants(t, objects, "", "nodes/stats"))
	require.True(t, grants(t, objects, "ci", "serviceaccounts"))
	require.False(t, grants(t, objects, "", "serviceaccounts"))
	require.False(t, grants(t, objects, "", "rolebindings"))

	// STS reads accounts to revoke their keys, which must not bring back the right to act as one.
	for _, role := range ofKind[rbacv1.ClusterRole](t, render(t, "--set=pipeline.namespaces={ci}"), "ClusterRole") {
		for _, rule := range role.Rules {
			require.NotContains(t, rule.Verbs, "impersonate", role.Name)
		}
	}
}

func TestSTSCanChangeNothingOutsideItsNamespace(t *testing.T) {
	t.Parallel()
	roles := ofKind[rbacv1.ClusterRole](t, decode(t, deploy.Install), "ClusterRole")
	at := slices.IndexFunc(roles, func(role rbacv1.ClusterRole) bool { return role.Name == "platformd-sts" })
	for _, rule := range roles[at].Rules {
		if !strings.HasSuffix(rule.Resources[0], "reviews") {
			require.Subset(t, []string{"get", "list", "watch"}, rule.Verbs, rule.Resources)
		}
	}
}

func TestTheDaemonTakesEveryFlagThatTheChartCanSet(t *testing.T) {
	t.Parallel()
	args := daemonArgs(t, render(t, "--values=testdata/everything.yaml"))
	require.Subset(t, args, []string{
		"--namespace=ops",
		"--max-live-keys=200",
		"--max-live-keys-ceiling=900",
		"--auto-revoke=false",
		"--pipeline-namespaces=ci,preview",
		`--prometheus-selector=cluster="a: b", env!="#"`,
		`--store-pod={"imagePullSecrets":[{"name":"pull"}],"nodeSelector":{"disk":"ssd"}}`,
	})

	// Flags are parsed first, so a complaint about the kubeconfig means that all were accepted.
	missing := filepath.Join(t.TempDir(), "no-such-kubeconfig")
	out, err := exec.CommandContext(t.Context(), binary(t), append(args, "--kubeconfig="+missing)...).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), missing)
}

// A zero must not be taken for an empty value, which would leave the default of 30 minutes.
func TestReplacingMembersCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	require.Contains(t, daemonArgs(t, render(t, "--set=store.replaceAfter=0")), "--store-replace-after=0")
}

func TestTheStoresPodSettingsReachTheDaemon(t *testing.T) {
	t.Parallel()
	args := daemonArgs(t, render(t, "--set=store.assignedUser=true,store.rpcTimeout=20s,store.pod.labels.a=b,store.pod.annotations.c=d"))
	require.Subset(t, args, []string{
		"--store-assigned-user=true",
		"--store-rpc-timeout=20s",
		`--store-pod={"annotations":{"c":"d"},"labels":{"a":"b"}}`,
	})
}

func TestTheDaemonsPodSuitsOpenShiftAndTheClusterAutoscaler(t *testing.T) {
	t.Parallel()
	pod := ofKind[appsv1.Deployment](t, decode(t, deploy.Install), "Deployment")[0].Spec.Template.Spec
	require.Nil(t, pod.SecurityContext.RunAsUser)
	require.Nil(t, pod.SecurityContext.FSGroup)
	require.Nil(t, pod.Containers[0].SecurityContext.RunAsUser)
	require.NotEmpty(t, pod.Containers[0].Resources.Requests, "it would be BestEffort")
	require.Empty(t, pod.Volumes, "a local volume would keep its node from being removed")
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for setting, want := range map[string]string{
		"store.replica=3":                   "replica",
		"store.replicas=2":                  "/store/replicas",
		"store.step=5GB":                    "/store/step",
		"store.endpoint=http://s3":          "/store/endpoint",
		"autoexpand.usageSource=prometheus": "set autoexpand.prometheus.url",
		strings.Join(parts, ".enabled=false,") + ".enabled=false": "every part is off",
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			out, err := helmTemplate(t, "--set="+setting)
			require.Error(t, err)
			require.Contains(t, string(out), want)
		})
	}
}

func TestKindValuesSuitItsKubelets(t *testing.T) {
	t.Parallel()
	require.Contains(t, daemonArgs(t, render(t, "--values=kind/values.yaml")), "--kubelet-insecure-tls=true")
}

func TestMonitoringCarriesTheRulesAndTheDashboard(t *testing.T) {
	t.Parallel()
	byName := map[string]unstructured.Unstructured{}
	for _, object := range render(t, "--set=monitoring.serviceMonitor.enabled=true,monitoring.alerts.enabled=true,monitoring.dashboard.enabled=true") {
		byName[object.GetKind()+"/"+object.GetName()] = object
	}
	require.Subset(t, slices.Collect(maps.Keys(byName)), []string{"ServiceMonitor/platformd", "Service/platformd-metrics", "Service/system-s3-metrics"})
	require.Equal(t, decode(t, read(t, "chart/files/alerts.yaml"))[0].Object, byName["PrometheusRule/platformd"].Object["spec"])
	require.Equal(t, map[string]any{"platformd.json": string(read(t, "chart/files/dashboard.json"))}, byName["ConfigMap/platformd-dashboard"].Object["data"])
}

func TestTheAlertOnALeaderIsLeftOutWhereNoPartNeedsOne(t *testing.T) {
	all, err := helmTemplate(t, "--set=monitoring.alerts.enabled=true")
	require.NoError(t, err)
	require.Contains(t, string(all), "alert: PlatformdNoLeader")
	onlySTS, err := helmTemplate(t, "--set=monitoring.alerts.enabled=true,bucket.enabled=false,autoexpand.enabled=false,pipeline.enabled=false")
	require.NoError(t, err)
	require.NotContains(t, string(onlySTS), "alert: PlatformdNoLeader")
	require.Equal(t, bytes.Count(all, []byte("alert: "))-1, bytes.Count(onlySTS, []byte("alert: ")))
}

// kind needs Docker, so this runs only the step of the recipe that installs the chart, and has Helm render in its place.
func TestMakeKindRestartsTheStoreWithEachNewBuild(t *testing.T) {
	dist := t.TempDir()
	recipe, err := exec.CommandContext(t.Context(), "make", "--directory=..", "--dry-run", "kind", "DIST="+dist).Output()
	require.NoError(t, err)
	step := regexp.MustCompile(`(?m)^.*helm upgrade --install(.*\\\n)*.*$`).FindString(string(recipe))
	step = strings.NewReplacer("upgrade --install", "template", "--kube-context kind-platformd", "").Replace(step)
	storeArgs := func(build string) []string {
		require.NoError(t, os.WriteFile(filepath.Join(dist, "platformd"), []byte(build), 0o600))
		helm := exec.CommandContext(t.Context(), "sh", "-c", step)
		helm.Dir = ".."
		manifests, err := helm.Output()
		require.NoError(t, err, step)
		return daemonArgs(t, decode(t, manifests))
	}
	require.NotEqual(t, storeArgs("first"), storeArgs("second"), "the store's pods restart only for the daemon's flags")
}
