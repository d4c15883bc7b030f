// Package agent is an S3 endpoint in a consumer's pod, for programs that take only a fixed key. It checks each request
// against that key, signs it again with a temporary one, and sends it to the store.
//
// A request starts in proxy.ServeHTTP. keyring keeps the temporary key. What may be sent twice is decided in replay.go,
// how long the store may be silent in silence.go, and where a broken download goes on in resume.go.
package agent

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// drainTimeout is how long requests may go on after the signal to stop. The kubelet stops a sidecar after the program,
// and the key must still be given back within the pod's grace period.
const drainTimeout = 5 * time.Second

// Run serves until ctx ends, and then gives its key back.
func Run(ctx context.Context, c Config, log *slog.Logger) error {
	if err := c.validate(); err != nil {
		return err
	}
	secret, err := c.secret()
	if err != nil {
		return err
	}
	listener, err := c.listen()
	if err != nil {
		return err
	}
	defer listener.Close()

	transport := newTransport(c.CAFile)
	defer transport.CloseIdleConnections()
	keys := newKeyring(newSTSClient(c), log)
	store := &storeClient{endpoint: c.storeURL(), transport: transport, keys: keys, retryFor: c.RetryFor}
	server := &http.Server{
		Handler:                      newProxy(c.Bucket, secret, store, log),
		ReadHeaderTimeout:            30 * time.Second,
		MaxHeaderBytes:               64 << 10,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     slog.NewLogLogger(log.Handler(), slog.LevelDebug), // Each probe of a TLS port is a failed handshake.
	}

	// The keys outlive ctx, to serve the requests that drain.
	running, stopKeys := context.WithCancel(context.WithoutCancel(ctx))
	var keeper sync.WaitGroup
	keeper.Go(func() { keys.run(running) })
	defer keeper.Wait()
	defer stopKeys()
	defer server.Close()

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	log.Info("Listening", "address", listener.Addr().String(), "tls", c.TLSDir != "", "bucket", c.Bucket)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(running, drainTimeout)
	defer cancel()
	_ = server.Shutdown(drain) // The deferred Close cuts off the requests that take longer.
	return nil
}

// listen opens the port last, so that the certificate is there once the probe passes.
func (c Config) listen() (net.Listener, error) {
	address, err := ParseListen(c.Listen)
	if err != nil {
		return nil, err
	}
	var settings *tls.Config
	if c.TLSDir != "" {
		if settings, err = servingTLS(c.TLSDir, c.Bucket, time.Now()); err != nil {
			return nil, fmt.Errorf("--tls-dir: %w", err)
		}
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("choose another address with --listen: %w", err)
	}
	if settings != nil {
		listener = tls.NewListener(listener, settings)
	}
	return listener, nil
}

// Probe returns nil if something listens on an agent's address. It does not wait for a key: an outage of STS must not
// keep a database from starting.
func Probe(ctx context.Context, listen string) error {
	address, err := ParseListen(listen)
	if err != nil {
		return err
	}
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return fmt.Errorf("the agent does not listen; see its log: %w", err)
	}
	return conn.Close()
}
