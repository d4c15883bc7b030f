package commands

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/shared/kube"
)

type dialer func(context.Context) (net.Conn, error)

// dialerFor reaches a published endpoint from wherever the command runs: a Service by a port-forward to one of its
// pods, and any other address directly.
func (c cluster) dialerFor(endpoint string) (dialer, error) {
	address, err := url.Parse(endpoint)
	if err != nil || address.Host == "" {
		return nil, fmt.Errorf("the bucket's ConfigMap has the endpoint %q; delete the ConfigMap to have it made again", endpoint)
	}
	name, isService := strings.CutSuffix(address.Hostname(), ".svc")
	inCluster := os.Getenv("KUBERNETES_SERVICE_HOST") != "" && c.config.BearerTokenFile != ""
	if !isService || inCluster {
		return func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "443")))
		}, nil
	}
	service, namespace, _ := strings.Cut(name, ".")
	return func(ctx context.Context) (net.Conn, error) {
		pod, port, err := c.backend(ctx, namespace, service)
		if err != nil {
			return nil, err
		}
		return store.DialPod(ctx, c.config, namespace, pod, port)
	}, nil
}

// backend picks a ready pod of a Service.
func (c cluster) backend(ctx context.Context, namespace, service string) (pod string, port int, _ error) {
	list, err := c.kube.DiscoveryV1().EndpointSlices(namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service})
	if err != nil {
		return "", 0, kube.Explain(err, discoveryv1.Resource("endpointslices"))
	}
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) && endpoint.TargetRef != nil && len(slice.Ports) > 0 {
				return endpoint.TargetRef.Name, int(ptr.Deref(slice.Ports[0].Port, 0)), nil
			}
		}
	}
	return "", 0, fmt.Errorf("no pod of the Service %s/%s is ready; see `platformd status`", namespace, service)
}
