package cluster

import (
	"bytes"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/util/connrotation"
)

// remote is the client that was built from one version of a kubeconfig.
type remote struct {
	kubeconfig  []byte
	cluster     *Cluster
	connections *connrotation.Dialer
}

func newRemote(kubeconfig []byte) (*remote, error) {
	config, namespace, err := parseKubeconfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	connections := connrotation.NewDialer((&net.Dialer{Timeout: CallTimeout, KeepAlive: 30 * time.Second}).DialContext)
	config.Dial = connections.DialContext
	// This is the default. Setting it keeps the transport out of client-go's global cache, where it would outlive the client.
	config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	cluster, err := newCluster(config, namespace, nil)
	if err != nil {
		return nil, err
	}
	return &remote{kubeconfig: kubeconfig, cluster: cluster, connections: connections}, nil
}

// clusterIn returns the cluster that a Secret leads to. It builds a new client only if the kubeconfig has changed.
func (a *Access) clusterIn(secret *corev1.Secret) (*Cluster, error) {
	kubeconfig, err := kubeconfigIn(secret)
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.remotes[secret.Name]; known != nil && err == nil && bytes.Equal(known.kubeconfig, kubeconfig) {
		return known.cluster, nil
	}
	// Requests may be on their way, so the old connections are left to their idle timeout.
	a.evict(secret.Name)
	if err != nil {
		return nil, err
	}
	fresh, err := newRemote(kubeconfig)
	if err != nil {
		return nil, err
	}
	a.remotes[secret.Name] = fresh
	return fresh.cluster, nil
}

// evict forgets the client of a Secret and ends its watches, whose resources then connect again. The caller holds the lock.
func (a *Access) evict(secretName string) {
	delete(a.remotes, secretName)
	for key, w := range a.watchers {
		if key.secret == secretName {
			w.stop()
		}
	}
}

// Retain notes that a resource uses a Secret's client. That is closed when the last such resource has called release.
func (a *Access) Retain(secretName string) (release func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.users[secretName]++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.users[secretName]--
		if a.users[secretName] == 0 {
			delete(a.users, secretName)
			a.closeRemote(secretName)
		}
	}
}

// Close closes the clients of other clusters that no resource has used. Call it once the Drivers have stopped.
func (a *Access) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for secretName := range a.remotes {
		a.closeRemote(secretName)
	}
}

func (a *Access) closeRemote(secretName string) {
	if known := a.remotes[secretName]; known != nil {
		a.evict(secretName)
		known.connections.CloseAll()
	}
}
