package store

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/pki"
)

// ServerName is a name in the certificate of every store pod, for callers that reach one by its address.
func ServerName(namespace string) string { return "system-s3." + namespace + ".svc" }

// clientPool keeps a Garage client of each pod that could answer.
type clientPool struct {
	rt   *daemon.Runtime
	keys *pki.Keeper
	// accessMode is --store-access.
	accessMode string
	// byMember is keyed by the member's name.
	byMember map[string]*podClient
}

type podClient struct {
	// identity changes when the client no longer fits: with the pod, its address, the root secret or the CA.
	identity  string
	client    *garage.Client
	transport *http.Transport
}

// of returns nil if the member's pod was not running at the last sync. A member that was observed with a Node has a client.
func (p *clientPool) of(m v1alpha1.Member) *garage.Client {
	if known := p.byMember[m.Name]; known != nil {
		return known.client
	}
	return nil
}

// memberOf returns the name of the member that has this client, or nothing.
func (p *clientPool) memberOf(client *garage.Client) string {
	for name, known := range p.byMember {
		if known.client == client {
			return name
		}
	}
	return ""
}

// sync takes the pods by their members' names. It keeps the clients that still fit and closes the others.
func (p *clientPool) sync(pods map[string]*corev1.Pod) {
	root := p.keys.Root()
	ca := p.keys.CA()
	next := map[string]*podClient{}
	for name, pod := range pods {
		if !isReachable(pod) {
			continue
		}
		identity := fmt.Sprint(pod.UID, pod.Status.PodIP, root.Fingerprint(), string(ca.PEM()))
		if known := p.byMember[name]; known != nil && known.identity == identity {
			next[name] = known
			continue
		}
		transport := &http.Transport{
			DialContext:         p.dialer(pod),
			TLSClientConfig:     &tls.Config{RootCAs: ca.Pool(), ServerName: ServerName(p.rt.Namespace), MinVersion: tls.VersionTLS13},
			TLSHandshakeTimeout: nodeTimeout,
			DisableCompression:  true,
			MaxIdleConnsPerHost: 8,
			IdleConnTimeout:     time.Minute,
		}
		endpoint := "https://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(GatewayPort))
		next[name] = &podClient{identity: identity, client: garage.New(endpoint, root.AdminToken(), transport), transport: transport}
	}
	for name, old := range p.byMember {
		if next[name] != old {
			old.transport.CloseIdleConnections()
		}
	}
	p.byMember = next
}

func isReachable(pod *corev1.Pod) bool {
	return isLive(pod) && pod.Status.Phase == corev1.PodRunning && pod.Status.PodIP != ""
}

func (p *clientPool) dialer(pod *corev1.Pod) func(ctx context.Context, network, address string) (net.Conn, error) {
	if dialsDirectly(p.accessMode, p.rt.InCluster, pod.Status.PodIP) {
		return (&net.Dialer{Timeout: 3 * time.Second}).DialContext
	}
	name := pod.Name
	return func(ctx context.Context, _, _ string) (net.Conn, error) {
		return DialPod(ctx, p.rt.Config, p.rt.Namespace, name, GatewayPort)
	}
}

func dialsDirectly(accessMode string, inCluster bool, podIP string) bool {
	if accessMode != accessAuto {
		return accessMode == accessDirect
	}
	address, err := netip.ParseAddr(podIP)
	isLoopback := err == nil && address.IsLoopback()
	return inCluster || isLoopback
}
