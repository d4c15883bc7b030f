// Package pki keeps the two secrets that all trust in the store rests on, the root secret and the CA, issues serving
// certificates from that CA, and rotates it.
package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	year           = 365 * 24 * time.Hour
	authorityLife  = 10 * year
	servingLife    = year
	servingRenewal = servingLife / 3
	// backdate lets a client whose clock is behind accept a new certificate.
	backdate = time.Hour
)

const authorityName = "platformd system-s3 CA"

// KeyPair is a certificate and its private key, both in PEM.
type KeyPair struct {
	Cert, Key []byte
}

// TLS parses the pair.
func (p KeyPair) TLS() (tls.Certificate, error) { return tls.X509KeyPair(p.Cert, p.Key) }

// NotAfter returns when the certificate expires, or the zero time if the pair does not parse.
func (p KeyPair) NotAfter() time.Time {
	parsed, err := p.TLS()
	if err != nil {
		return time.Time{}
	}
	return parsed.Leaf.NotAfter
}

// Authority is a CA. It is immutable.
type Authority struct {
	// pair.Cert is the bundle that clients get. It starts with cert, and during a rotation also has the next or the last CA.
	pair KeyPair
	cert *x509.Certificate
	key  crypto.Signer
	// links lead from this CA back to earlier ones: each is a CA's name and key, signed by the CA before it.
	links []*x509.Certificate
}

// NewAuthority makes a CA that lasts ten years.
func NewAuthority(now time.Time) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// Each CA has a name of its own, since clients look for an issuer by name. It has no limit on the length of a path,
	// which would keep it from signing its successor.
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: authorityName + " " + rand.Text()[:8]},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(authorityLife),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	pair, err := sign(template, key, template, key)
	if err != nil {
		return nil, err
	}
	return parseAuthority(pair)
}

func parseAuthority(pair KeyPair) (*Authority, error) {
	parsed, err := pair.TLS()
	if err != nil {
		return nil, err
	}
	key, ok := parsed.PrivateKey.(crypto.Signer)
	if !ok || !parsed.Leaf.IsCA {
		return nil, errors.New("the certificate is not a CA")
	}
	return &Authority{pair: pair, cert: parsed.Leaf, key: key}, nil
}

// PEM returns the certificate that clients must trust.
func (a *Authority) PEM() []byte { return a.pair.Cert }

// Pool returns a pool that trusts this CA, and during a rotation the next or the last one.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.cert)
	// What follows a CA that an operator supplied is its issuers, which sign for others too.
	if a.isOwn() {
		pool.AppendCertsFromPEM(a.pair.Cert)
	}
	return pool
}

// NotAfter returns when the CA expires.
func (a *Authority) NotAfter() time.Time { return a.cert.NotAfter }

// Signed reports whether this CA itself has signed a certificate.
func (a *Authority) Signed(cert *x509.Certificate) bool {
	return cert.CheckSignatureFrom(a.cert) == nil
}

// isOwn is false of a CA that an operator supplied.
func (a *Authority) isOwn() bool { return strings.HasPrefix(a.cert.Subject.CommonName, authorityName) }

// Renew returns a serving certificate for exactly these DNS names and IP addresses. That is old, unchanged, if this CA
// issued it for them and over a third of its life is left. Pass the zero KeyPair to get a first one.
// The links to earlier CAs follow the certificate, for clients that know only one of those.
func (a *Authority) Renew(old KeyPair, hosts []string, now time.Time) (KeyPair, error) {
	if len(hosts) == 0 {
		return KeyPair{}, errors.New("a serving certificate needs at least one host")
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "platformd system-s3"},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(servingLife),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	if a.stillServes(old, template, now) {
		return old, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	pair, err := sign(template, key, a.cert, a.key)
	if err != nil {
		return KeyPair{}, err
	}
	pair.Cert = append(pair.Cert, encodeCertificates(a.validLinks(now)...)...)
	return pair, nil
}

func (a *Authority) stillServes(pair KeyPair, want *x509.Certificate, now time.Time) bool {
	parsed, err := pair.TLS()
	if err != nil {
		return false
	}
	leaf := parsed.Leaf
	isLink := func(served []byte, link *x509.Certificate) bool { return bytes.Equal(served, link.Raw) }
	return a.Signed(leaf) && slices.EqualFunc(parsed.Certificate[1:], a.validLinks(now), isLink) &&
		!now.Before(leaf.NotBefore) && now.Add(servingRenewal).Before(leaf.NotAfter) &&
		slices.Equal(hostsOf(leaf), hostsOf(want))
}

func hostsOf(cert *x509.Certificate) []string {
	hosts := slices.Clone(cert.DNSNames)
	for _, ip := range cert.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func sign(template *x509.Certificate, key crypto.Signer, issuer *x509.Certificate, issuerKey crypto.Signer) (KeyPair, error) {
	cert, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	if err != nil {
		return KeyPair{}, fmt.Errorf("sign a certificate: %w", err)
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return KeyPair{}, fmt.Errorf("encode a private key: %w", err)
	}
	return KeyPair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}, nil
}
