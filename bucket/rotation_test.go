package bucket_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

// The clients have read the CA once, make each request once, and shake hands for each.
func TestNoClientNoticesARotationOfTheCA(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.New(t, sandbox.Options{})
	leader := cluster.Daemon(t, daemonArgs...)
	s, system := cluster.Space(t), cluster.In(t, daemon.DefaultNamespace)
	b := s.Bucket("data", "64Mi")
	cluster.Daemon(t, daemonArgs...)
	web := cluster.In(t, cluster.Namespace(t, nil))
	s.Put("%s", s.Run("bucket", "grant", "data", "--service-account="+web.Name+"/default"))
	copied := func() string { return web.Get(sandbox.ConfigMaps, s.Name+".data-s3-copy", "{.data.S3_CA_CERT}") }
	web.Await(sandbox.ConfigMaps, s.Name+".data-s3-copy", "{.data.S3_CA_CERT}", "-----BEGIN")
	storePod := func() string {
		return system.Get(corev1.SchemeGroupVersion.WithResource("pods"), "system-s3-0-0", "{.metadata.uid} {.status.containerStatuses[*].restartCount}")
	}
	podBefore, firstCA := storePod(), b.Env[v1alpha1.KeyCACert]
	b.Key()
	writer := b.With(func(o *s3.Options) { o.HTTPClient.(*http.Client).Transport.(*http.Transport).DisableKeepAlives = true }).StartWriter()

	require.Contains(t, s.Refused("bucket", "rotate-ca", "--overlap=-1h"), "give 0s or more")
	require.Contains(t, s.Refused("bucket", "rotate-ca", "--overlap=80000h"), "give at most")
	require.Contains(t, s.Run("bucket", "rotate-ca", "--status"), "there is one CA")

	t.Log("The next CA is published, and a second call changes nothing")
	require.Contains(t, s.Run("bucket", "rotate-ca"), "which signs from")
	both := copied()
	require.Equal(t, 2, strings.Count(both, "BEGIN CERTIFICATE"))
	require.Contains(t, both, firstCA)
	require.Contains(t, s.Run("bucket", "rotate-ca"), "which signs from")
	require.Equal(t, both, copied())

	t.Log("The leader is killed. Of two replicas, one takes the rotation to its end and makes another")
	leader.Kill()
	cluster.DropLease(t)
	replica := cluster.Daemon(t, daemonArgs...)
	secrets := corev1.SchemeGroupVersion.WithResource("secrets")
	system.Patch(secrets, "system-s3-tls", "immutable: true")
	s.Run("bucket", "rotate-ca", "--overlap=0s")
	system.AwaitEvent("CARotation: the new CA signs")
	writer.AwaitProgress()
	require.Contains(t, copied(), firstCA, "the store cannot get a new certificate, so the old CA must stay")
	system.Delete(secrets, "system-s3-tls")
	require.Contains(t, s.Run("bucket", "rotate-ca", "--status", "--wait"), "there is one CA")
	require.Contains(t, s.Run("bucket", "rotate-ca", "--overlap=0s", "--wait"), "there is one CA")
	sandboxtest.Eventually(t, func() error {
		if count := strings.Count(copied(), "BEGIN CERTIFICATE"); count != 1 {
			return fmt.Errorf("the copy has %d certificates", count)
		}
		return nil
	})
	require.NotContains(t, both, copied())
	certs, err := cert.ParseCertsPEM([]byte(copied()))
	require.NoError(t, err)
	end, _ := sandboxtest.Metric(t.Context(), replica, `platformd_certificate_expiry_timestamp_seconds{certificate="system-s3-ca"}`)
	require.EqualValues(t, certs[0].NotAfter.Unix(), end)

	t.Log("Go and OpenSSL reach STS and S3 with the first CA alone, and with the last alone")
	writer.Verify()
	require.Empty(t, writer.Failures())
	for _, ca := range []string{firstCA, copied()} {
		b.Env[v1alpha1.KeyCACert] = ca
		require.NoError(t, os.WriteFile(b.Env["AWS_CA_BUNDLE"], []byte(ca), 0o600))
		require.NoError(t, second(b.S3().HeadBucket(t.Context(), &s3.HeadBucketInput{Bucket: b.Bucket})))
		tool(t, b, "aws", nil)("s3api", "head-bucket", "--bucket", *b.Bucket)
	}
	require.Equal(t, podBefore, storePod())
}
