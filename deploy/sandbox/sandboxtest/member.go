package sandboxtest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/gateway"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
)

// StorePod returns the name of a member's pod.
func StorePod(member int) string { return fmt.Sprintf("%s-%d-0", storev1.StoreName, member) }

// Through returns a client of one member's gateway, past the Service and at whatever address its pod has. It makes
// each request once.
func (c *Cluster) Through(b *Bucket, member int) *Bucket {
	pods := corev1.SchemeGroupVersion.WithResource("pods")
	transport := b.HTTP().Transport.(*http.Transport)
	transport.TLSClientConfig.ServerName = storev1.StoreName
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		address, err := c.Fields(ctx, pods, daemon.DefaultNamespace, StorePod(member), "{.status.podIP}")
		if err != nil || address == "" {
			return nil, &net.OpError{Op: "dial", Err: fmt.Errorf("%s has no address", StorePod(member))}
		}
		return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(address, strconv.Itoa(gateway.Port)))
	}
	b.t.Cleanup(transport.CloseIdleConnections)
	return b.With(func(o *s3.Options) {
		o.HTTPClient = &http.Client{Transport: transport}
		o.RetryMaxAttempts = 1
	})
}
