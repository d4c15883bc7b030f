//go:build long && linux

package programs

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/pki"
)

// The client makes each request once, so every failure that the agent lets through fails the test.
func TestAProgramNoticesNeitherANewRootSecretNorANewCA(t *testing.T) {
	secrets := corev1.SchemeGroupVersion.WithResource("secrets")
	configMaps := corev1.SchemeGroupVersion.WithResource("configmaps")
	cluster := sandboxtest.New(t, sandbox.Options{})
	cluster.Daemon(t, daemonArgs...)
	s := cluster.Space(t)
	system := cluster.In(t, daemon.DefaultNamespace)
	direct := s.Bucket("data", "64Mi")
	agent := direct.Agent("--retry-for=2m")
	content := sandboxtest.Noise("content", 20_000)
	roundTrip := func() {
		agent.Bucket.MustWrite("object", content)
		agent.Bucket.Requires("object", content)
	}
	roundTrip()

	web := cluster.In(t, cluster.Namespace(t, nil))
	s.Put("%s", s.Run("bucket", "grant", "data", "--service-account="+web.Name+"/default"))
	copied := s.Name + ".data-s3-copy"
	web.Await(configMaps, copied, "{.data.S3_CA_CERT}", "-----BEGIN")

	t.Log("The CA is replaced, and reaches the agent as the kubelet would bring it from a copy of the ConfigMap")
	system.Delete(secrets, pki.CASecretName)
	var ca string
	sandboxtest.Eventually(t, func() error {
		roundTrip()
		if ca = web.Get(configMaps, copied, "{.data.S3_CA_CERT}"); ca == direct.Env[bucketv1.KeyCACert] {
			return errors.New("the copy has the old CA")
		}
		return nil
	})
	require.NoError(t, os.WriteFile(direct.Env["AWS_CA_BUNDLE"], []byte(ca), 0o600))

	t.Log("The root secret is replaced. The store restarts, so the agent needs a new key and new connections")
	system.Delete(secrets, pki.RootSecretName)
	sandboxtest.Eventually(t, func() error {
		roundTrip()
		if len(agent.Keys()) == 1 {
			return errors.New("the first key still works")
		}
		return nil
	})
	roundTrip()
}
