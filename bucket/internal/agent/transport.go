package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"
)

// dialTimeout bounds connecting and the handshake together. A Service may drop packets while its pod restarts.
const dialTimeout = 5 * time.Second

// newTransport speaks HTTP/1.1, and goes through no proxy. It reads the CA for each new connection, so a new CA takes
// effect as soon as the kubelet has written it.
func newTransport(caFile string) *http.Transport {
	return &http.Transport{
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			roots, err := readRoots(caFile)
			if err != nil {
				return nil, err
			}
			dialer := tls.Dialer{
				NetDialer: &net.Dialer{Timeout: dialTimeout},
				Config:    &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, DynamicRecordSizingDisabled: true},
			}
			return dialer.DialContext(ctx, network, address)
		},
		DisableCompression:  true,
		MaxIdleConnsPerHost: 32,
		// This is under the gateway's own limit, so that it never closes a connection that is about to be used.
		IdleConnTimeout: 90 * time.Second,
		// The gateway always answers Expect. A body that is sent unasked could not be sent again, so writeSilence ends the wait first.
		ExpectContinueTimeout: 10 * time.Minute,
	}
}

func readRoots(caFile string) (*x509.CertPool, error) {
	bundle, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", CAVariable, err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("%s: there is no certificate in %s", CAVariable, caFile)
	}
	return roots, nil
}
