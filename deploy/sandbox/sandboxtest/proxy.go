package sandboxtest

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/shared/daemon"
)

// Proxy stands between a process and the real API server, to put faults in.
type Proxy struct {
	url     string
	cluster *Cluster
	fault   atomic.Pointer[Fault]
}

// Fault sees each request. forward sends it on; an error from the Fault breaks the connection with no reply.
type Fault func(request *http.Request, forward func() (*http.Response, error)) (*http.Response, error)

// ErrDropped is for a Fault that loses a request or its reply.
var ErrDropped = errors.New("dropped")

// Proxy starts one that passes everything. It ends with the test.
func (c *Cluster) Proxy(t testing.TB) *Proxy {
	t.Helper()
	target, err := url.Parse(c.Config.Host)
	require.NoError(t, err)
	upstream, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	require.NoError(t, err)
	p := &Proxy{cluster: c}
	p.url = "https://" + c.serve(t, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, FlushInterval: -1, ErrorLog: quiet,
		Transport:    faulty{p, upstream},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}).String()
	return p
}

var quiet = log.New(io.Discard, "", 0)

// serve has the sandbox's address and certificate, so whoever trusts its API server trusts handler too.
func (c *Cluster) serve(t testing.TB, handler http.Handler) netip.AddrPort {
	t.Helper()
	certificate, err := tls.LoadX509KeyPair(filepath.Join(c.Dir, "pki", "serving.crt"), filepath.Join(c.Dir, "pki", "serving.key"))
	require.NoError(t, err)
	listener, err := net.Listen("tcp", net.JoinHostPort(certificate.Leaf.IPAddresses[0].String(), "0"))
	require.NoError(t, err)
	server := &http.Server{TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}, ErrorLog: quiet, Handler: handler}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	t.Cleanup(func() { _ = server.Close() })
	return netip.MustParseAddrPort(listener.Addr().String())
}

// Inject replaces the fault. nil passes everything.
func (p *Proxy) Inject(fault Fault) { p.fault.Store(&fault) }

// Config is config, but through the proxy.
func (p *Proxy) Config(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Host = p.url
	return config
}

// Kubeconfig writes a kubeconfig that acts with token through the proxy.
func (p *Proxy) Kubeconfig(t testing.TB, token string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, p.cluster.WriteKubeconfig(path, token))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(text, []byte(p.cluster.Config.Host), []byte(p.url)), 0o600))
	return path
}

// DaemonFlag sends a daemon through the proxy.
func (p *Proxy) DaemonFlag(t testing.TB) string {
	t.Helper()
	token, err := p.cluster.Token(t.Context(), daemon.DefaultNamespace, daemon.Name)
	require.NoError(t, err)
	return "--kubeconfig=" + p.Kubeconfig(t, token)
}

type faulty struct {
	proxy    *Proxy
	upstream http.RoundTripper
}

func (f faulty) RoundTrip(request *http.Request) (*http.Response, error) {
	forward := func() (*http.Response, error) { return f.upstream.RoundTrip(request) }
	if fault := f.proxy.fault.Load(); fault != nil && *fault != nil {
		return (*fault)(request, forward)
	}
	return forward()
}

// KillAfter lets count of the writes that matter through, and has kill called before the reply to the last is seen.
// No later write passes. The channel is closed once that has happened.
func (p *Proxy) KillAfter(count int, matters func(*http.Request) bool, kill func()) <-chan struct{} {
	killed := make(chan struct{})
	var mu sync.Mutex
	p.Inject(func(request *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
		if request.Method == http.MethodGet || !matters(request) {
			return forward()
		}
		mu.Lock()
		defer mu.Unlock()
		count--
		if count < 0 {
			return nil, ErrDropped
		}
		response, err := forward()
		if count > 0 {
			return response, err
		}
		if kill(); err == nil {
			_ = response.Body.Close()
		}
		close(killed)
		return nil, ErrDropped
	})
	return killed
}
