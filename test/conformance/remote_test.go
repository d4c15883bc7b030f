package conformance

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// putKubeconfigFor stores a kubeconfig that leads through a server of the test, and returns the count of its connections.
func (s space) putKubeconfigFor(name string, handler http.Handler) *atomic.Int32 {
	connections := &atomic.Int32{}
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			connections.Add(1)
		case http.StateClosed:
			connections.Add(-1)
		}
	}
	server.EnableHTTP2 = true
	server.StartTLS()
	s.t.Cleanup(func() {
		server.CloseClientConnections()
		_ = server.Config.Close()
		server.Close()
	})
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	s.putKubeconfig(name, kubeconfigAt(server.URL, authority, s.Name, "token: "+s.As("runner").BearerToken))
	return connections
}

func TestTheClientOfARemoteClusterGoesWithItsLastResource(t *testing.T) {
	s := newSpace(t)
	target, err := url.Parse(s.Config.Host)
	require.NoError(t, err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(s.Config))
	require.NoError(t, err)
	connections := s.putKubeconfigFor("remote", &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	})
	local := item{name: "local", manifest: aMap}
	inYAML(s, local, item{name: "far", manifest: aMap, secret: "remote"})
	s.awaitRun("True")
	require.Positive(t, connections.Load())

	inYAML(s, local)
	s.AwaitGone(configMaps, "far")
	sandboxtest.Eventually(t, func() error {
		if open := connections.Load(); open > 0 {
			return fmt.Errorf("%d connections are open", open)
		}
		return nil
	})
}

// watchFollowsTheSecret needs two clusters with a namespace of the same name.
func watchFollowsTheSecret(t *testing.T, other *sandboxtest.Cluster) {
	s := newSpace(t)
	other.In(t, "").Put("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", s.Name)
	moved := space{Space: other.In(t, s.Name), t: t}
	moved.Account("runner", everything)
	declared := func(name string) item {
		return item{name: name, manifest: aMap, secret: "remote", yaml: "reconcileEvery: 1h"}
	}

	s.putKubeconfig("remote", kubeconfigOf(s, "token: "+s.As("runner").BearerToken))
	inYAML(s, declared("first"))
	s.awaitRun("True")

	s.putKubeconfig("remote", kubeconfigOf(moved, "token: "+moved.As("runner").BearerToken))
	inYAML(s, declared("first"), declared("second"))
	s.awaitRun("True")
	moved.Delete(configMaps, "second")
	moved.Await(configMaps, "second", "{.data.color}", "blue")
}
