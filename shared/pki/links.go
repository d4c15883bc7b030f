package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"
)

// maxLinks keeps a served chain within the ten certificates that Java accepts.
const maxLinks = 8

// canLink is false of a CA of the first release, which may sign no other CA.
func (a *Authority) canLink() bool { return !a.cert.MaxPathLenZero }

// linksFor returns the links of this CA's successor. With them a client that trusts only this CA, or one before it,
// accepts what the successor signs.
func (a *Authority) linksFor(next *Authority, now time.Time) ([]*x509.Certificate, error) {
	if !a.canLink() || !now.Before(a.cert.NotAfter) {
		return nil, nil
	}
	template := &x509.Certificate{
		RawSubject:            next.cert.RawSubject,
		SubjectKeyId:          next.cert.SubjectKeyId,
		NotBefore:             now.Add(-backdate),
		NotAfter:              a.cert.NotAfter,
		KeyUsage:              next.cert.KeyUsage,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, next.cert.PublicKey, a.key)
	if err != nil {
		return nil, fmt.Errorf("sign the next CA: %w", err)
	}
	link, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	links := append([]*x509.Certificate{link}, a.validLinks(now)...)
	return links[:min(len(links), maxLinks)], nil
}

// validLinks ends before the first link that has expired, over which some clients would refuse the whole chain.
func (a *Authority) validLinks(now time.Time) []*x509.Certificate {
	expired := slices.IndexFunc(a.links, func(link *x509.Certificate) bool { return !now.Before(link.NotAfter) })
	if expired < 0 {
		return a.links
	}
	return a.links[:expired]
}

// linksFrom drops stored links that are of another CA, as after an operator has replaced only the key pair.
func linksFrom(ca *x509.Certificate, stored []*x509.Certificate) []*x509.Certificate {
	if len(stored) == 0 || !bytes.Equal(stored[0].RawSubjectPublicKeyInfo, ca.RawSubjectPublicKeyInfo) {
		return nil
	}
	return stored
}

// parseCertificates returns none if any is damaged.
func parseCertificates(text []byte) []*x509.Certificate {
	certs, err := cert.ParseCertsPEM(text)
	if err != nil {
		return nil
	}
	return certs
}

func encodeCertificates(certs ...*x509.Certificate) (text []byte) {
	for _, c := range certs {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	return text
}
