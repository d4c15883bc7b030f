package conformance

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/k8slib"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
)

func TestWritingARunGainsNoRight(t *testing.T) {
	s := newSpace(t)
	inYAML(s, item{name: "settings", manifest: aMap})
	s.awaitRun("True")
	s.Account("author", `{apiGroups: [platformd.dev], resources: ["*"], verbs: ["*"]}`)
	author := dynamic.NewForConfigOrDie(s.As("author"))
	create := func(resource schema.GroupVersionResource, manifest string) error {
		objects, err := sandbox.Parse([]byte(manifest))
		require.NoError(t, err)
		_, err = author.Resource(resource).Namespace(s.Name).Create(t.Context(), objects[0], metav1.CreateOptions{})
		return err
	}
	patch := func(resource schema.GroupVersionResource, name, body string, subresource ...string) error {
		_, err := author.Resource(resource).Namespace(s.Name).Patch(t.Context(), name, types.MergePatchType, []byte(body), metav1.PatchOptions{}, subresource...)
		return err
	}
	const run = "{apiVersion: platformd.dev/v1alpha1, kind: Run, metadata: {name: mine}, spec: {serviceAccountName: %s, resources: [{name: loot, pollInterval: 100ms, manifest: " + aMap + "}]}}"
	for what, err := range map[string]error{
		"a Run": create(runs, fmt.Sprintf(run, "runner")),
		"a Record": create(records, `{apiVersion: platformd.dev/v1alpha1, kind: Record, metadata: {name: forged},
      spec: {run: shop, id: x, mark: m, serviceAccountName: runner, target: {apiVersion: v1, kind: Secret, name: x}}}`),
		"a Run's spec":      patch(runs, "shop", `{"spec":{"resources":[]}}`),
		"a Run's status":    patch(runs, "shop", `{"status":{"phase":"Failed"}}`, "status"),
		"a Record's spec":   patch(records, s.record("settings"), `{"spec":{"target":{"name":"other"}}}`),
		"a Record's status": patch(records, s.record("settings"), `{"status":{"uid":"other"}}`, "status"),
	} {
		require.ErrorContains(t, err, "have the right to impersonate it", what)
	}
	require.ErrorContains(t, patch(runs, "shop", `{"spec":{"serviceAccountName":"author"}}`), "the account cannot be changed")

	require.NoError(t, create(runs, fmt.Sprintf(run, "author")))
	s.AwaitCondition(runs, "mine", ready, `False/GaveUp: loot: gave up after 10 failures in a row: .*:author" cannot`)
	s.Absent(configMaps, "loot")
	s.Delete(runs, "mine")
	s.AwaitGone(runs, "mine")
	require.NotContains(t, fmt.Sprint(s.List(events)), v1alpha1.EventOrphaned)

	// Metadata may be written, so it must decide nothing.
	require.NoError(t, patch(records, s.record("settings"), `{"metadata":{"labels":{"platformd.dev/run":"mine"}}}`))
	s.deleteRun()
	s.Absent(configMaps, "settings")

	require.ErrorContains(t, s.In(t, daemon.DefaultNamespace).Try(run, daemon.Name), "own ServiceAccount")
	require.ErrorContains(t, s.Try(run, `""`), "serviceAccountName")
}

const password = "hunter2-correct-horse"

func (s space) requireNoTraceOfThePassword() {
	s.t.Helper()
	stored, err := json.Marshal(slices.Concat(s.List(runs), s.List(records), s.List(events)))
	require.NoError(s.t, err)
	for _, form := range []string{password, base64.StdEncoding.EncodeToString([]byte(password))} {
		require.NotContains(s.t, string(stored)+s.SharedDaemon(s.t).Log(), form)
	}
}

func TestASecretsValuesAreStoredNowhere(t *testing.T) {
	s := newSpace(t)
	s.Put("{apiVersion: v1, kind: Secret, metadata: {name: db-login}, stringData: {pass.txt: %s}}", password)
	require.ErrorContains(t, s.Try(runFormat, "  resources: [{name: x, manifest: {apiVersion: v1, kind: Secret, stringData: {a: plain}}}]"), "${secrets.NAME.KEY}")

	const derived = `{apiVersion: v1, kind: Secret, stringData: {%s: "postgres://app:${secrets.db-login.pass.txt}@db"}, data: {copy: "${secrets.db-login.pass.txt}"}}`
	inYAML(s, item{name: "derived", manifest: fmt.Sprintf(derived, "old"), yaml: "reconcileEvery: 200ms"})
	s.awaitRun("True")
	inYAML(s, item{name: "derived", manifest: fmt.Sprintf(derived, "url"), yaml: "reconcileEvery: 200ms"},
		item{name: "peek", manifest: `{apiVersion: v1, kind: ConfigMap, data: {stolen: "${resources.derived.data.copy}"}}`},
		item{name: "probe", manifest: fmt.Sprintf(derived, "url"), yaml: `readyWhen: "timestamp(live.data.copy) > timestamp(0)"`})
	s.awaitRecord("probe", "Failed False/Failed: readyWhen: .* cannot be evaluated")
	s.Await(runs, "shop", `{.status.blockers[?(@.id=="peek")].message}`, ".*no such key: data")
	s.Await(secrets, "derived", "{.data.url}", ".")
	secret, err := s.Kube.CoreV1().Secrets(s.Name).Get(t.Context(), "derived", metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, map[string][]byte{"url": []byte("postgres://app:" + password + "@db"), "copy": []byte(password)}, secret.Data)
	s.requireNoTraceOfThePassword()

	s.Patch(secrets, "db-login", "stringData: {pass.txt: new}")
	s.Await(secrets, "derived", "{.data.copy}", "bmV3$")
}

func TestAProgramsSecretIsAppliedDirectlyAndOnlyReportedOnceKept(t *testing.T) {
	s := newSpace(t)
	require.NoError(t, s.program(t.Context(), func(ctx pipeline.Context) error {
		login := k8slib.Resource(ctx, k8slib.NewClientInCluster(), "login", &corev1.Secret{StringData: map[string]string{"password": password}})
		if _, err := login.Ready(ctx); err != nil {
			return err
		}
		value, err := pipeline.Secret(ctx, "login").Value(ctx, "password")
		require.NoError(t, err)
		require.Equal(t, password, string(value))
		return pipeline.Keep(ctx, login, time.Hour)
	}))
	s.Delete(secrets, "login")
	s.awaitRecord("login", "Degraded False/Missing: .* stored nowhere")
	s.requireNoTraceOfThePassword()
}

func (s space) putKubeconfig(name string, text []byte) {
	s.Put("{apiVersion: v1, kind: Secret, metadata: {name: %s}, data: {kubeconfig: %q}}", name, base64.StdEncoding.EncodeToString(text))
}

func kubeconfigOf(remote space, user string) []byte {
	return kubeconfigAt(remote.Config.Host, remote.Config.CAData, remote.Name, user)
}

func kubeconfigAt(server string, authority []byte, namespace, user string) []byte {
	return fmt.Appendf(nil, `# The other cluster
apiVersion: v1
kind: Config
current-context: &name remote
contexts: [{name: *name, context: {cluster: *name, user: *name, namespace: %s}}]
clusters: [{name: *name, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: *name, user: {%s}}]
`, namespace, server, base64.StdEncoding.EncodeToString(authority), user)
}

func TestARemoteCluster(t *testing.T) {
	t.Parallel()
	other := sandboxtest.New(t, sandbox.Options{Bare: true})
	fast := item{name: "settings", manifest: aMap, secret: "remote", yaml: "pollInterval: 100ms",
		options: []option{k8slib.WithPollInterval[unstructured.Unstructured](100 * time.Millisecond)}}

	t.Run("holds the objects, through a kubeconfig as Windows saves it", func(t *testing.T) {
		eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
			remote := spaceIn(t, other)
			text := kubeconfigOf(remote, "token: "+remote.As("runner").BearerToken)
			s.putKubeconfig("remote", append([]byte("\ufeff---\r\n"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...))
			end := declare(s, fast)
			s.awaitRun("True")
			remote.Delete(configMaps, "settings")
			remote.Await(configMaps, "settings", "{.data.color}", "blue")
			s.Absent(configMaps, "settings")
			require.NotContains(t, fmt.Sprint(s.List(records)), remote.Config.Host)
			s.finish(end)
			remote.Absent(configMaps, "settings")
		})
	})
	t.Run("keeps an object whose namespace an edit only spells out, and outlasts a kubeconfig of the same Run", func(t *testing.T) {
		s, remote := newSpace(t), spaceIn(t, other)
		s.putKubeconfig("source", kubeconfigOf(remote, "token: "+remote.As("runner").BearerToken))
		kubeconfig := item{name: "remote", manifest: `{apiVersion: v1, kind: Secret, data: {kubeconfig: "${secrets.source.kubeconfig}"}}`}
		inYAML(s, kubeconfig, item{name: "settings", manifest: aMap, secret: "remote"})
		s.awaitRun("True")
		uid := remote.UID(configMaps, "settings")
		inYAML(s, kubeconfig, item{name: "settings", manifest: "{metadata: {namespace: " + remote.Name + "}, " + aMap[1:], secret: "remote"})
		s.awaitRun("True")
		require.Equal(t, uid, remote.UID(configMaps, "settings"))

		remote.Patch(configMaps, "settings", hold)
		s.Delete(runs, "shop")
		remote.Await(configMaps, "settings", ending, ".")
		require.Empty(t, s.Get(secrets, "remote", ending))
		remote.Patch(configMaps, "settings", letGo)
		s.AwaitGone(secrets, "remote")
	})
	t.Run("is watched in place of the one that the Secret led to before", func(t *testing.T) { watchFollowsTheSecret(t, other) })
	t.Run("runs nothing for exec", func(t *testing.T) {
		eachFrontEnd(t, func(t *testing.T, s space, declare frontEnd) {
			proof := filepath.Join(t.TempDir(), "ran")
			s.putKubeconfig("remote", kubeconfigOf(spaceIn(t, other), "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: ["+proof+"]}"))
			end := declare(s, fast)
			s.awaitRecord("settings", "Failed False/BadKubeconfig: .*exec is not allowed")
			require.NoFileExists(t, proof)
			s.Absent(configMaps, "settings")
			s.finishFailed(end, "exec is not allowed")
			require.NotContains(t, fmt.Sprint(s.List(events)), v1alpha1.EventOrphaned)
		})
	})
}
