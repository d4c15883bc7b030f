package sts

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/platformd/platformd/shared/pki"
)

const (
	readTimeout = 10 * time.Second
	idleTimeout = time.Minute
	// drainTime lets requests in flight finish, so that a rollout wastes no slot on a key that nobody received.
	drainTime = time.Second
	// renewalCheck is how stale the knowledge that the certificate is not yet due may get.
	renewalCheck = time.Hour
)

func serve(ctx context.Context, listener net.Listener, handler http.Handler, cert *certificate, log *slog.Logger) error {
	// Over HTTP/2 one connection could open hundreds of requests, and an exchange gains nothing from it.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	server := &http.Server{
		Handler:        handler,
		Protocols:      &protocols,
		TLSConfig:      &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return cert.current() }},
		ReadTimeout:    readTimeout,
		WriteTimeout:   readTimeout + exchangeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxRequestBytes,
		// Failed handshakes are the caller's to notice, and anyone can cause them.
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(listener, "", "") }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	_ = server.Shutdown(drain) // Close ends whatever outlasted it.
	return server.Close()
}

// certificate is this replica's serving certificate. It is never stored: every replica issues its own from the CA.
type certificate struct {
	keys  *pki.Keeper
	hosts []string
	clock clock.PassiveClock

	mu      sync.Mutex
	issuer  *pki.Authority
	pair    pki.KeyPair
	parsed  *tls.Certificate
	checked time.Time
}

func (c *certificate) current() (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ca, now := c.keys.CA(), c.clock.Now()
	if ca == c.issuer && now.Sub(c.checked) < renewalCheck {
		return c.parsed, nil
	}
	pair, err := ca.Renew(c.pair, c.hosts, now)
	if err != nil {
		return nil, err
	}
	parsed, err := pair.TLS()
	if err != nil {
		return nil, err
	}
	c.issuer = ca
	c.pair = pair
	c.parsed = &parsed
	c.checked = now
	c.keys.ReportExpiry(serviceName, parsed.Leaf.NotAfter)
	return c.parsed, nil
}

// keepFresh renews on a replica that nobody calls, whose expiry metric would otherwise raise a false alarm.
func (c *certificate) keepFresh(ctx context.Context) error {
	for {
		if _, err := c.current(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(renewalCheck):
		}
	}
}
