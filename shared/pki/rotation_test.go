package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var everywhere = Spread{Published: true, Served: true}

func newSecret(t testing.TB, now time.Time) *corev1.Secret {
	ca, err := NewAuthority(now)
	require.NoError(t, err)
	return &corev1.Secret{Data: ca.pair.data()}
}

// limitedSecret has a CA that may sign no other, as the first release made it.
func limitedSecret(t *testing.T, name string, now time.Time) *corev1.Secret {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-backdate), NotAfter: now.Add(authorityLife),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
	}
	pair, err := sign(template, key, template, key)
	require.NoError(t, err)
	return &corev1.Secret{Data: pair.data()}
}

func open(t *testing.T, secret *corev1.Secret) *Rotation {
	rotation, err := OpenRotation(secret)
	require.NoError(t, err)
	return rotation
}

// rotate returns the Secret after each step of one rotation, and the time of the last. It skips the waits.
func rotate(t *testing.T, secret *corev1.Secret, now time.Time) (steps []*corev1.Secret, end time.Time) {
	for len(steps) == 0 || open(t, secret).Phase != PhaseNone {
		advanced, wait, err := open(t, secret).Advance(everywhere, now)
		require.NoError(t, err)
		if now = now.Add(wait); advanced != nil {
			secret, steps = advanced, append(steps, advanced)
		}
	}
	return steps, now
}

func asking(secret *corev1.Secret, overlap string) *corev1.Secret {
	secret = secret.DeepCopy()
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, RotateAnnotation, overlap)
	return secret
}

// connect checks what a server issues from one Secret, as a client that has the bundle of another.
func connect(t *testing.T, client, server *corev1.Secret, now time.Time) error {
	pair, err := open(t, server).CA().Renew(KeyPair{}, []string{"s3"}, now)
	require.NoError(t, err)
	served := parseCertificates(pair.Cert)
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), DNSName: "s3", CurrentTime: now}
	options.Roots.AppendCertsFromPEM(client.Data[corev1.TLSCertKey])
	options.Intermediates.AppendCertsFromPEM(encodeCertificates(served[1:]...))
	_, err = served[0].Verify(options)
	return err
}

func TestACAIsReplacedUnaskedAYearBeforeItsEnd(t *testing.T) {
	start := time.Now()
	first := newSecret(t, start)
	steps, end := rotate(t, first, start)
	require.WithinDuration(t, start.Add(9*year), end, 2*time.Hour)
	last := steps[len(steps)-1]
	require.ElementsMatch(t, []string{"tls.crt", "tls.key", linksKey}, slices.Collect(maps.Keys(last.Data)))
	require.Len(t, parseCertificates(last.Data[corev1.TLSCertKey]), 1)
	require.Error(t, connect(t, last, first, end), "the old CA is no longer trusted")

	require.NoError(t, connect(t, first, last, end), "a client that has run since the start")
	require.Error(t, connect(t, first, last, start.Add(11*year)))
	require.NoError(t, connect(t, steps[0], last, start.Add(11*year)), "a client that started in the overlap")

	ca := open(t, last).CA()
	linked, err := ca.Renew(KeyPair{}, []string{"s3"}, start.Add(authorityLife-time.Hour))
	require.NoError(t, err)
	require.Len(t, parseCertificates(linked.Cert), 2)
	renewed, err := ca.Renew(linked, []string{"s3"}, start.Add(authorityLife+time.Hour))
	require.NoError(t, err)
	require.Len(t, parseCertificates(renewed.Cert), 1, "a link that has expired is not served")
}

func TestAClientOfTheFirstCAOutlastsEightRotations(t *testing.T) {
	now := time.Now()
	first := newSecret(t, now)
	secret := first
	for rotations := 1; rotations <= maxLinks+1; rotations++ {
		steps, _ := rotate(t, asking(secret, "0s"), now)
		secret = steps[len(steps)-1]
		require.Equal(t, rotations <= maxLinks, connect(t, first, secret, now) == nil, "after %d rotations", rotations)
		require.NoError(t, connect(t, secret, secret, now))
	}
}

func TestTheCAOfTheFirstReleaseIsRotatedByTheOverlapAlone(t *testing.T) {
	now := time.Now()
	first := limitedSecret(t, "platformd system-s3 CA", now)
	require.False(t, open(t, first).KeepsOldClients())
	steps, end := rotate(t, asking(first, "720h"), now)
	require.WithinDuration(t, now.Add(721*time.Hour), end, time.Second)
	for _, server := range steps {
		require.NoError(t, connect(t, steps[0], server, end))
		require.NotContains(t, server.Data, linksKey)
		require.NotContains(t, server.Annotations, RotateAnnotation)
	}
}

func TestARotationMeetsEditsByHand(t *testing.T) {
	now := time.Now()
	steps, _ := rotate(t, asking(newSecret(t, now), "1h"), now)
	edited := func(secret *corev1.Secret, data map[string][]byte) *corev1.Secret {
		secret = secret.DeepCopy()
		maps.Copy(secret.Data, data)
		return secret
	}

	for _, step := range steps {
		replaced := open(t, edited(step, newSecret(t, now).Data))
		require.Equal(t, PhaseNone, replaced.Phase, "the record is of another key pair")
		require.Empty(t, replaced.CA().links)
	}
	_, err := OpenRotation(edited(steps[1], limitedSecret(t, "Example Corp", now).Data))
	require.ErrorIs(t, err, ErrSuppliedCA)

	later := edited(steps[1], map[string][]byte{rotationKey: []byte(`{"version": 2}`)})
	_, err = OpenRotation(later)
	require.ErrorContains(t, err, "upgrade platformd")
	_, err = authorityOf(later)
	require.NoError(t, err, "the CA signs on")

	_, _, err = open(t, edited(steps[1], map[string][]byte{nextKeyKey: nil})).Advance(everywhere, now.Add(year))
	require.ErrorContains(t, err, `key "next.key"`)

	for _, overlap := range []string{"soon", "-1h", ""} {
		rotation := open(t, asking(newSecret(t, now), overlap))
		require.ErrorContains(t, rotation.BadRequest, "give an overlap")
		require.Nil(t, rotation.Request)
	}
}

func FuzzRotationRecord(f *testing.F) {
	now := time.Now()
	secret := newSecret(f, now)
	f.Add(`{"version":1,"phase":"Overlapping","since":"2030-05-01T00:00:00Z","overlap":"1h","bundle":"` + digest(secret.Data[corev1.TLSCertKey]) + `"}`)
	f.Fuzz(func(t *testing.T, record string) {
		secret := secret.DeepCopy()
		secret.Data[rotationKey] = []byte(record)
		rotation, err := OpenRotation(secret)
		if err != nil {
			return
		}
		if advanced, _, _ := rotation.Advance(everywhere, now); advanced != nil {
			require.Equal(t, rotation.CA().cert, open(t, advanced).CA().cert, "with no next key the CA must stay")
		}
	})
}
