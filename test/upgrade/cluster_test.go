package upgrade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/process"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	pipelinev1 "github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/pki"
	"github.com/platformd/platformd/shared/status"
)

// newHelperImage differs from the release's, as after any upgrade, so the daemon restarts the store's pods.
const newHelperImage = "platformd:upgraded"

var (
	secrets      = corev1.SchemeGroupVersion.WithResource("secrets")
	statefulSets = appsv1.SchemeGroupVersion.WithResource("statefulsets")
)

func start(t testing.TB, path string, env []string, args ...string) *process.Process {
	t.Helper()
	started, err := process.Start(process.Spec{Path: path, Args: args, Env: env, Log: filepath.Join(t.TempDir(), "log")})
	require.NoError(t, err)
	t.Cleanup(started.Kill)
	return started
}

// awaitLine returns the first whole line of a program's output that starts with a word.
func awaitLine(t testing.TB, p *process.Process, word string) (found string) {
	t.Helper()
	sandboxtest.Eventually(t, func() error {
		exited := p.Exited()
		for line := range strings.Lines(p.Log()) {
			if strings.HasPrefix(line, word+" ") && strings.HasSuffix(line, "\n") {
				found = line
				return nil
			}
		}
		require.False(t, exited, "it ended without printing %q:\n%s", word, p.Log())
		return fmt.Errorf("it has not printed %q:\n%s", word, p.Log())
	})
	return found
}

// startRelease runs the release's own `platformd dev`, so the CRDs, rights and policies are the release's too.
func startRelease(t *testing.T, released builds, dir string, flags []string) (_ *sandboxtest.Space, stop func()) {
	dev := start(t, released.platformd, os.Environ(), append([]string{"dev", "--dir=" + dir}, flags...)...)
	t.Cleanup(func() { dev.Stop(sandboxtest.Patience) })
	awaitLine(t, dev, "ready")

	attached := &sandbox.Sandbox{Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	var err error
	attached.Config, err = clientcmd.BuildConfigFromFlags("", attached.Kubeconfig)
	require.NoError(t, err)
	attached.Config.QPS = -1
	attached.Kube = kubernetes.NewForConfigOrDie(attached.Config)
	attached.Dynamic = dynamic.NewForConfigOrDie(attached.Config)
	return (&sandboxtest.Cluster{Sandbox: attached}).Space(t), func() {
		dev.Stop(sandboxtest.Patience)
		require.NoError(t, dev.Wait(), dev.Log())
	}
}

// upgrade opens the folder with today's sandbox, which applies today's manifests. As in a cluster, today's daemon first
// meets store pods that run the release, and each pod that it restarts runs today's binary.
func upgrade(t *testing.T, released, today builds, dir, namespace string, flags []string, objects *storedObjects) *sandboxtest.Space {
	podBinary := filepath.Join(t.TempDir(), "platformd")
	require.NoError(t, process.Symlink(released.platformd, podBinary))
	started, err := sandbox.Start(context.Background(), sandbox.Options{Dir: dir, Platformd: podBinary, Progress: os.Stderr})
	require.NoError(t, err)
	t.Cleanup(started.Stop)
	s := (&sandboxtest.Cluster{Sandbox: started}).In(t, namespace)

	// The pods' statuses are from before the stop, so only their processes show that they run.
	sandboxtest.Eventually(t, func() error {
		for _, pod := range storePods(s) {
			if _, runs := s.Node.Process(pod.Namespace, pod.Name); !runs {
				return fmt.Errorf("pod %s does not run", pod.Name)
			}
		}
		return nil
	})
	writeThroughPinnedGateways(s, today, flags)
	require.NoError(t, process.Symlink(today.platformd, podBinary))
	if len(storePods(s)) > 1 {
		objects.writeBesideOlderGateways(s)
	}
	s.Daemon(t, append(slices.Clone(flags), "--store-helper-image="+newHelperImage)...)
	return s
}

// writeThroughPinnedGateways has today's daemon make a bucket while the store's pods keep the release's gateway, as they do
// when the helper image is pinned.
func writeThroughPinnedGateways(s *sandboxtest.Space, today builds, flags []string) {
	d, err := s.StartDaemonFrom(today.platformd, append([]string{"bucket", "sts"}, flags...)...)
	require.NoError(s.T, err)
	defer d.Stop()
	s.Put("{apiVersion: v1, kind: Namespace, metadata: {name: pinned, labels: {heritage: deckhouse}}}")
	b := s.In(s.T, "pinned").Bucket("pinned", "64Mi")
	sandboxtest.Eventually(s.T, func() error { return b.Write(s.T.Context(), "/x", []byte("pinned")) })
}

func storePods(s *sandboxtest.Space) []corev1.Pod {
	pods, err := s.Kube.CoreV1().Pods(daemon.DefaultNamespace).List(s.T.Context(), metav1.ListOptions{})
	require.NoError(s.T, err)
	return pods.Items
}

func storeIsSettled(s *sandboxtest.Space, replicas int) error {
	return s.Shows(s.T.Context(), storev1.Modules, "", storev1.StoreName,
		"{.status.readyReplicas} "+sandbox.Condition(status.Ready), fmt.Sprintf("%d True", replicas))
}

// awaitNewStorePods gives each pod its own wait, since they are replaced one at a time.
func awaitNewStorePods(s *sandboxtest.Space, replicas int) {
	s.T.Helper()
	for want := 1; want <= replicas; want++ {
		sandboxtest.Eventually(s.T, func() error {
			if upgraded := countNewStorePods(s); upgraded < want {
				return errors.Join(fmt.Errorf("%d of %d store pods are new and ready", upgraded, replicas), storeIsSettled(s, replicas))
			}
			return nil
		})
	}
	sandboxtest.Eventually(s.T, func() error { return storeIsSettled(s, replicas) })
}

func countNewStorePods(s *sandboxtest.Space) (count int) {
	for _, pod := range storePods(s) {
		ready := len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready
		if ready && pod.Spec.InitContainers[0].Image == newHelperImage {
			count++
		}
	}
	return count
}

// identitiesIn gives, for each object that an upgrade must leave alone, what would show that it had not.
func identitiesIn(s *sandboxtest.Space) map[string]string {
	const uid, request = "{.metadata.uid}", "{.spec.resources.requests.storage}"
	system := s.In(s.T, daemon.DefaultNamespace)
	identities := map[string]string{}
	add := func(in *sandboxtest.Space, resource schema.GroupVersionResource, path string, names ...string) {
		if names == nil {
			for _, object := range in.List(resource) {
				names = append(names, object.GetName())
			}
		}
		require.NotEmpty(s.T, names, resource.Resource)
		for _, name := range names {
			identities[in.Name+"/"+resource.Resource+"/"+name] = in.Get(resource, name, path)
		}
	}
	add(s.In(s.T, ""), storev1.Modules, uid+"{.status.cluster.members[*]['name','nodeID','volume']}")
	add(system, sandbox.Claims, uid+request)
	add(system, statefulSets, uid)
	add(system, secrets, uid+"{.data}", pki.RootSecretName, pki.CASecretName)
	add(s, bucketv1.SystemBuckets, uid+"{.status.bucketID} {.status.bucketName} {.status.quotaBytes}")
	add(s, sandbox.Claims, uid+request+`{.metadata.annotations.platformd\.dev/growth}`)
	add(s, sandbox.ConfigMaps, uid+"{.data}", "database", "settings", "kept")
	add(s, pipelinev1.Runs, uid, "shop", "keeper")
	add(s, pipelinev1.Records, uid, recordsOf(s, "shop", "keeper")...)
	return identities
}

func requireSameIdentities(s *sandboxtest.Space, before map[string]string) {
	s.T.Helper()
	require.Equal(s.T, before, identitiesIn(s))
}
