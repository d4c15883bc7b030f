//go:build long

package node_test

import (
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/replica"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

var (
	pods  = corev1.SchemeGroupVersion.WithResource("pods")
	nodes = corev1.SchemeGroupVersion.WithResource("nodes")
)

func TestSeveralNodesBehaveAsThoseOfARealCluster(t *testing.T) {
	cluster := sandboxtest.New(t, sandbox.Options{Nodes: 4})
	ctx, system, global := t.Context(), cluster.In(t, daemon.DefaultNamespace), cluster.In(t, "")
	global.Patch(nodes, node.Name, "spec: {unschedulable: true}")
	cluster.Daemon(t, append([]string{"bucket", "--store-replicas=3", "--store-class=" + node.LocalClass}, sandboxtest.StoreFlags...)...)
	global.Await(storev1.Modules, storev1.StoreName, sandbox.Condition(storev1.ConditionReady), "True")
	var hosts []string
	for member := range 3 {
		hosts = append(hosts, system.Get(pods, sandboxtest.StorePod(member), "{.spec.nodeName}"))
	}
	require.ElementsMatch(t, cluster.Node.Names()[1:], hosts)
	global.Patch(nodes, node.Name, "spec: {unschedulable: false}")
	pod, host := sandboxtest.StorePod(0), hosts[0]
	awaitReady := func(status string) { system.Await(pods, pod, sandbox.Condition("Ready"), status) }
	awaitStranded := func() { system.Await(pods, pod, sandbox.Condition("PodScheduled"), "False/Unschedulable") }

	t.Log("A node dies, and its evicted pod stays Terminating until it is back.")
	running, _ := cluster.Node.Process(system.Name, pod)
	require.NoError(t, cluster.Node.Kill(ctx, host))
	require.Error(t, running.Wait())
	global.Await(nodes, host, "{.spec.taints[*].effect} "+sandbox.Condition("Ready"), "NoSchedule NoExecute Unknown")
	awaitReady("False")
	require.NoError(t, cluster.Node.Evict(ctx, host))
	require.NotEmpty(t, system.Get(pods, pod, "{.metadata.deletionTimestamp}"))
	require.NoError(t, cluster.Node.Restore(ctx, host, 0))
	awaitReady("True")

	t.Log("A pod that was force-deleted on a silent node runs on when that is back.")
	address := net.JoinHostPort(system.Get(pods, pod, "{.status.podIP}"), strconv.Itoa(replica.GatewayPort))
	require.NoError(t, cluster.Node.Freeze(ctx, host))
	require.NoError(t, system.Client(pods).Delete(ctx, pod, *metav1.NewDeleteOptions(0)))
	awaitStranded()
	require.NoError(t, cluster.Node.Restore(ctx, host, 3*time.Second))
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	awaitReady("True")
	require.Empty(t, cluster.Node.Strays())

	t.Log("The pods of a deleted Node are collected, and a local volume keeps the next one from the free node.")
	require.NoError(t, cluster.Node.Kill(ctx, host))
	require.NoError(t, cluster.Node.Delete(ctx, host))
	awaitStranded()
	require.NoError(t, cluster.Node.Restore(ctx, host, 0))
	awaitReady("True")
	require.Equal(t, host, system.Get(pods, pod, "{.spec.nodeName}"))

	t.Log("Each class grows in its own way.")
	space := cluster.Space(t)
	const state = "{.status.capacity.storage} {.status.conditions[*].type}"
	use := func(class string) {
		space.Put(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app.kubernetes.io/name: system-s3}}, spec: {
automountServiceAccountToken: false, containers: [{name: c, image: none}], volumes: [{name: v, persistentVolumeClaim: {claimName: %[1]s}}]}}`, class)
		space.Await(pods, class, "{.status.podIP}", ".")
	}
	stopUsing := func(class string) { space.Delete(pods, class); space.AwaitGone(pods, class) }
	space.Await(corev1.SchemeGroupVersion.WithResource("serviceaccounts"), "default", "{.metadata.name}", ".")
	for class, want := range map[string]string{
		node.WholeGiBClass: "22Gi $", node.RestartClass: "15Gi FileSystemResizePending", node.OfflineClass: "15Gi Resizing",
	} {
		space.Put(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s},
spec: {storageClassName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 15Gi}}}}`, class)
		use(class)
		space.Patch(sandbox.Claims, class, "spec: {resources: {requests: {storage: 23040Mi}}}")
		space.Await(sandbox.Claims, class, state, want)
	}
	for _, class := range []string{node.RestartClass, node.OfflineClass} {
		stopUsing(class)
		space.Await(sandbox.Claims, class, state, "15Gi FileSystemResizePending")
		use(class)
		space.Await(sandbox.Claims, class, state, "23040Mi $")
	}
}
