package bucket_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

var configMapResource = corev1.SchemeGroupVersion.WithResource("configmaps")

// restrictedPod passes the restricted Pod Security profile.
const restrictedPod = `
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  serviceAccountName: app
  containers:
    - name: app
      image: app
      securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
`

func manifestFile(t *testing.T, manifest string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "app.yaml")
	require.NoError(t, os.WriteFile(path, []byte(manifest), 0o600))
	return "--filename=" + path
}

func TestAnInjectedPodPassesTheRestrictedProfile(t *testing.T) {
	cluster := newSpace(t).Cluster
	s := cluster.In(t, cluster.Namespace(t, map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}))
	s.Account("app", "")
	file := manifestFile(t, restrictedPod)
	require.Regexp(t, `--image.*"platformd" not found`, s.Refused("bucket", "inject", "logs", file), "the sandbox's daemon has no Deployment")

	one := s.Run("bucket", "inject", "logs", file, "--image=platformd:1", "--tls", "--key-secret=own")
	injected := manifestFile(t, one)
	require.Equal(t, one, s.Run("bucket", "inject", "logs", injected))
	require.NotRegexp(t, "--tls-dir|--key-file", s.Run("bucket", "inject", "logs", injected, "--tls=false", "--key-secret="))
	long := "other/" + strings.Repeat("long.", 15) + "name"
	s.Put("%s", s.Run("bucket", "inject", long, manifestFile(t, one), "--image=platformd:1"))
	require.Equal(t, "Always Always", s.Get(corev1.SchemeGroupVersion.WithResource("pods"), "app", "{.spec.initContainers[*].restartPolicy}"))
}

func TestAConsumerInAnotherNamespaceGetsACopyOfTheConnection(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("logs", "64Mi")
	web := s.In(t, s.Namespace(t, nil))
	web.Account("app", "")
	name := s.Name + ".logs-s3-copy"
	original := s.Get(configMapResource, "logs-s3-connection", "{.data}")
	awaitFilled := func() {
		t.Helper()
		sandboxtest.Eventually(t, func() error {
			if got := web.Get(configMapResource, name, "{.data}"); got != original {
				return fmt.Errorf("the copy holds %q", got)
			}
			return nil
		})
	}

	t.Log("Without a grant it stays empty, and a label on another ConfigMap does nothing")
	injected := web.Run("bucket", "inject", s.Name+"/logs", manifestFile(t, restrictedPod), "--image=platformd:1")
	web.Put("%s", injected)
	web.Put("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {platformd.dev/connection-copy: v1}}, data: {a: b}}")
	web.AwaitEvent("Warning ConnectionNotCopied: It stays empty until .*/logs is ready and is granted to app")
	web.AwaitEvent("Warning ConnectionNotCopied: It is left alone")
	require.Empty(t, web.Get(configMapResource, name, "{.data}"))
	require.Equal(t, `{"a":"b"}`, web.Get(configMapResource, "settings", "{.data}"))

	t.Log("With one it is filled, and has no owner to be collected with")
	grant := s.Run("bucket", "grant", "logs", "--service-account="+web.Name+"/app")
	require.Contains(t, grant, "configMapRef: {name: "+name+"}")
	s.Put("%s", grant)
	awaitFilled()
	require.Empty(t, web.Get(configMapResource, name, "{.metadata.ownerReferences}"))

	t.Log("Applying it again changes nothing")
	version := web.Get(configMapResource, name, "{.metadata.resourceVersion}")
	s.Put("%s", grant)
	require.Equal(t, version, web.Get(configMapResource, name, "{.metadata.resourceVersion}"))

	t.Log("Stale content is replaced")
	web.Patch(configMapResource, name, "data: {S3_CA_CERT: stale, S3_BUCKET: other}")
	awaitFilled()
	require.Equal(t, *b.Bucket, web.Get(configMapResource, name, "{.data.S3_BUCKET}"))
}
