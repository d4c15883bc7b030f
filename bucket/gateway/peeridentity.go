package gateway

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"time"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
)

// peerName is the server name by which a gateway asks another for the certificate of peerIdentity.
const peerName = "peer.system-s3.invalid"

// peerIdentity is how gateways know each other. It derives from the root secret, as does the secret between their
// Garages, so they stay in touch while a new CA reaches their pods one by one.
type peerIdentity struct {
	certificate *tls.Certificate
	roots       *x509.CertPool
}

// newPeerIdentity gives every gateway of a store the same certificate. Its inputs are fixed, so it cannot fail.
func newPeerIdentity(root accesskey.Root) peerIdentity {
	seed := must(hkdf.Key(sha256.New, []byte(root.RPCSecret()), nil, "platformd v1 gateway identity", ed25519.SeedSize))
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{peerName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	leaf := must(x509.ParseCertificate(der))
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	return peerIdentity{certificate: &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, roots: roots}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (p peerIdentity) clientConfig() *tls.Config {
	return &tls.Config{RootCAs: p.roots, ServerName: peerName, MinVersion: tls.VersionTLS13}
}

// PeerCertificate returns the certificate to show to another gateway of the store, and nil for any other client.
// A server with more than one replica behind it must ask this first.
func (g *Gateway) PeerCertificate(hello *tls.ClientHelloInfo) *tls.Certificate {
	if hello.ServerName != peerName {
		return nil
	}
	return g.members.identity.certificate
}

// isOutdatedGateway reports whether a call failed because the peer has only the certificate for S3 clients.
func isOutdatedGateway(err error) bool {
	failure, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok && len(failure.UnverifiedCertificates) > 0 && failure.UnverifiedCertificates[0].VerifyHostname(storev1.StoreName) == nil
}
