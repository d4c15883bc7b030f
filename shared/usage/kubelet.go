package usage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

const defaultKubeletPort = 10250

// Kubelets reads the stats summaries of nodes, directly or through the API server.
type Kubelets struct {
	endpoint endpoint
	// apiServer is nil when kubelets are read directly.
	apiServer *url.URL
}

// NewKubelets returns a reader that presents config's credentials. It goes through the API
// server if options.Source is SourceProxy. Otherwise kubelets see the credentials, so give it those of [AsStatsAccount].
func NewKubelets(config *rest.Config, options Options) (*Kubelets, error) {
	kubelets := &Kubelets{}
	if options.Source == SourceProxy {
		server, _, err := rest.DefaultServerUrlFor(config)
		if err != nil {
			return nil, fmt.Errorf("finding the API server's address: %w", err)
		}
		kubelets.apiServer = server
		kubelets.endpoint.fixes = map[Fault]string{
			Untrusted:   "check the certificate authority in the kubeconfig",
			Forbidden:   "grant get on nodes/proxy, or use --usage-source=kubelet, which needs only nodes/stats",
			Unreachable: "check that the node is up and that the API server can reach it",
			BadAnswer:   "try kubectl get --raw /api/v1/nodes/NODE/proxy/stats/summary",
		}
	} else {
		// What the kubeconfig says about trusting the API server does not extend to kubelets.
		config = rest.CopyConfig(config)
		config.ServerName, config.Insecure = "", options.KubeletInsecureTLS
		if options.KubeletInsecureTLS || options.KubeletCAFile != "" {
			config.CAData, config.CAFile = nil, options.KubeletCAFile
		}
		config.DisableCompression = true
		kubelets.endpoint.fixes = map[Fault]string{
			Untrusted:   "have the cluster sign it (serverTLSBootstrap: true in the kubelet's configuration), name its CA with --kubelet-ca-file, or skip the check with --kubelet-insecure-tls",
			Forbidden:   "grant the ServiceAccount " + StatsAccount + " get on nodes/stats, and check that the kubelet has webhook authentication on",
			Unreachable: "check that the node is up and that platformd can reach the kubelet's port, or choose another --usage-source",
			BadAnswer:   "see the kubelet's log",
		}
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("setting up TLS for kubelets; check --kubelet-ca-file: %w", err)
	}
	kubelets.endpoint.client = newClient(transport, options.Timeout)
	return kubelets, nil
}

// Read reads one node once. Its errors are of type *[Error].
func (k *Kubelets) Read(ctx context.Context, node *corev1.Node) (Report, error) {
	kubelet := k.endpoint
	kubelet.name = "the kubelet of node " + node.Name
	address, ok := k.summaryURL(node)
	if !ok {
		return Report{}, kubelet.fail(Unreachable, errors.New("the node has no address"))
	}
	report := Report{Samples: map[Key]Sample{}}
	skew, err := kubelet.get(ctx, address, report.decodeSummary)
	if err != nil {
		return Report{}, err
	}
	report.setSkew(skew)
	return report, nil
}

func (k *Kubelets) summaryURL(node *corev1.Node) (string, bool) {
	if k.apiServer != nil {
		return k.apiServer.JoinPath("api/v1/nodes", node.Name, "proxy/stats/summary").String(), true
	}
	port := strconv.Itoa(int(cmp.Or(node.Status.DaemonEndpoints.KubeletEndpoint.Port, defaultKubeletPort)))
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeInternalDNS, corev1.NodeHostName, corev1.NodeExternalIP, corev1.NodeExternalDNS} {
		for _, address := range node.Status.Addresses {
			if address.Type == kind && address.Address != "" {
				summary := url.URL{Scheme: "https", Host: net.JoinHostPort(address.Address, port), Path: "/stats/summary"}
				return summary.String(), true
			}
		}
	}
	return "", false
}
