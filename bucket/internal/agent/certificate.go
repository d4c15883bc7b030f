package agent

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// CAFileName is the file in --tls-dir that programs must trust.
const CAFileName = "ca.crt"

// servingTLS serves with tls.crt and tls.key of dir, and makes them if there is no certificate. They stay there, since
// a program that has loaded the CA must go on trusting an agent that was restarted.
func servingTLS(dir, bucket string, now time.Time) (*tls.Config, error) {
	certFile := filepath.Join(dir, "tls.crt")
	keyFile := filepath.Join(dir, "tls.key")
	if _, err := os.Stat(certFile); errors.Is(err, fs.ErrNotExist) {
		if err := writeCertificate(dir, bucket, now); err != nil {
			return nil, fmt.Errorf("give a folder that is writable, or that holds tls.crt and tls.key: %w", err)
		}
	}
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("correct tls.crt and tls.key in %s, or delete them to have new ones made: %w", dir, err)
	}
	var lastGood atomic.Pointer[tls.Certificate]
	lastGood.Store(&first)
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		// A mounted Secret may be renewed, and its two files may be read while they change.
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if pair, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
				lastGood.Store(&pair)
			}
			return lastGood.Load(), nil
		},
	}, nil
}

// writeCertificate makes a certificate for loopback that outlasts any pod. It has a CA, since some clients refuse one
// that signs itself. The CA's key is not kept, so trusting it means trusting this one certificate.
func writeCertificate(dir, bucket string, now time.Time) error {
	notBefore := now.Add(-time.Hour)
	notAfter := now.AddDate(10, 0, 0)
	ca := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "platformd agent CA"},
		NotBefore:             notBefore,
		NotAfter:              notAfter,
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		NotBefore:   notBefore,
		NotAfter:    notAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		// Some clients, such as pgBackRest, look for an address only among the names.
		DNSNames:    []string{"localhost", "127.0.0.1"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	if bucket != "" {
		leaf.DNSNames = append(leaf.DNSNames, bucket+".localhost")
	}
	caKey, caErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	leafKey, leafErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(caErr, leafErr); err != nil {
		return err
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	if err != nil {
		return err
	}
	// Only the parsed CA has the key identifier that strict clients, such as Python, want to find in the leaf.
	if ca, err = x509.ParseCertificate(caDER); err != nil {
		return err
	}
	leafDER, leafErr := x509.CreateCertificate(rand.Reader, leaf, ca, leafKey.Public(), caKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(leafKey)
	if err := errors.Join(leafErr, keyErr, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}

	// tls.crt appears last and at once, so that a run which was killed half-way leaves none.
	unfinished := filepath.Join(dir, "tls.crt.new")
	err = errors.Join(
		writePEM(filepath.Join(dir, CAFileName), "CERTIFICATE", caDER, 0o644),
		writePEM(filepath.Join(dir, "tls.key"), "PRIVATE KEY", keyDER, 0o600),
		writePEM(unfinished, "CERTIFICATE", leafDER, 0o644),
	)
	if err != nil {
		return err
	}
	return os.Rename(unfinished, filepath.Join(dir, "tls.crt"))
}

func writePEM(path, kind string, der []byte, mode fs.FileMode) error {
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), mode)
}
