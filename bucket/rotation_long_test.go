//go:build long

package bucket_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/keyutil"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/pki"
)

// putCA stores a CA as the first release made them.
func putCA(t *testing.T, system *sandboxtest.Space, name string, end time.Time) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: end.AddDate(-10, 0, 0), NotAfter: end,
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := keyutil.MarshalPrivateKeyToPEM(key)
	require.NoError(t, err)
	public := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	system.Put("{apiVersion: v1, kind: Secret, type: kubernetes.io/tls, metadata: {name: %s}, stringData: {tls.crt: %q, tls.key: %q}}", pki.CASecretName, public, private)
	return public
}

func TestTheDaemonRotatesItsOwnCAUnaskedAndNeverAnOperators(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.New(t, sandbox.Options{})
	s, system := cluster.Space(t), cluster.In(t, daemon.DefaultNamespace)
	supplied := putCA(t, system, "Example Corp", time.Now().Add(time.Hour))
	cluster.Daemon(t, daemonArgs...)
	require.Equal(t, supplied, s.Bucket("data", "64Mi").Env[v1alpha1.KeyCACert])
	require.Contains(t, s.Refused("bucket", "rotate-ca"), "yours to renew")

	end := time.Now().Add(time.Minute)
	putCA(t, system, "platformd system-s3 CA", end)
	system.AwaitEvent("CARotation: the connection ConfigMaps have the next CA")
	client := s.Open("data", "data")
	system.AwaitEvent("CARotation: the new CA signs")
	require.True(t, time.Now().Before(end))
	require.Contains(t, s.Run("bucket", "rotate-ca", "--status", "--wait"), "there is one CA")
	<-time.After(time.Until(end))
	client.MustWrite("object", hello)
}
