package store

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/pki"
)

// directAccess lets a command reach the members as the daemon does. Its user must be allowed to read the store's Secrets.
type directAccess struct {
	config    *rest.Config
	kube      kubernetes.Interface
	namespace string
	root      accesskey.Root
	trusted   *x509.CertPool
}

func openDirectAccess(ctx context.Context, config *rest.Config, namespace string) (*directAccess, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	secrets := client.CoreV1().Secrets(namespace)
	root, err := secrets.Get(ctx, pki.RootSecretName, metav1.GetOptions{})
	if err != nil {
		return nil, kube.Explain(err, corev1.Resource("secrets"))
	}
	ca, err := secrets.Get(ctx, pki.CASecretName, metav1.GetOptions{})
	if err != nil {
		return nil, kube.Explain(err, corev1.Resource("secrets"))
	}
	a := &directAccess{config: config, kube: client, namespace: namespace, trusted: x509.NewCertPool()}
	if a.root, err = accesskey.ParseRoot(root.Data[pki.RootSecretKey]); err != nil {
		return nil, fmt.Errorf("the Secret %s/%s: %w", namespace, root.Name, err)
	}
	if !a.trusted.AppendCertsFromPEM(ca.Data[corev1.TLSCertKey]) {
		return nil, fmt.Errorf("the Secret %s/%s has no certificate", namespace, ca.Name)
	}
	return a, nil
}

// clientOf looks the member's pod up for each connection, so it outlasts a restart.
func (a *directAccess) clientOf(m v1alpha1.Member) *garage.Client {
	return garage.New("https://"+m.Name, a.root.AdminToken(), &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return a.dial(ctx, m.Name+"-0") },
		TLSClientConfig:     &tls.Config{RootCAs: a.trusted, ServerName: ServerName(a.namespace), MinVersion: tls.VersionTLS13},
		TLSHandshakeTimeout: nodeTimeout,
		DisableCompression:  true,
		MaxIdleConnsPerHost: smallObjectReaders + 1,
	})
}

func (a *directAccess) dial(ctx context.Context, name string) (net.Conn, error) {
	pod, err := a.kube.CoreV1().Pods(a.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, kube.Explain(err, corev1.Resource("pods"))
	}
	if !isReachable(pod) {
		return nil, fmt.Errorf("the pod %s does not run", name)
	}
	inCluster := os.Getenv("KUBERNETES_SERVICE_HOST") != "" && a.config.BearerTokenFile != ""
	if dialsDirectly(accessAuto, inCluster, pod.Status.PodIP) {
		return (&net.Dialer{Timeout: nodeTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(GatewayPort)))
	}
	return DialPod(ctx, a.config, a.namespace, name, GatewayPort)
}
