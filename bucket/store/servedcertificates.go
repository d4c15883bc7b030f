package store

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/shared/pki"
)

// CheckServedBy returns nil if the store's certificate is signed by ca, in its Secret and at every pod that clients
// may reach. The kubelet takes a minute or two to bring a new one to a pod.
func (g *GatewayPods) CheckServedBy(ctx context.Context, ca *pki.Authority) error {
	if err := g.checkStoredCertificate(ctx, ca); err != nil {
		return err
	}
	for _, pod := range g.pods.List() {
		if pod.Status.Phase != corev1.PodRunning || pod.Status.PodIP == "" {
			continue
		}
		state, err := g.shakeHands(ctx, pod, ca)
		// A pod that is silent and not ready, as on a dead node, serves nobody.
		if err != nil && slices.ContainsFunc(pod.Status.Conditions, saysReady) {
			return fmt.Errorf("pod %s does not show its certificate: %w", pod.Name, err)
		}
		if err == nil && !ca.Signed(state.PeerCertificates[0]) {
			return fmt.Errorf("pod %s still has a certificate of the old CA", pod.Name)
		}
	}
	return nil
}

func saysReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

func (g *GatewayPods) checkStoredCertificate(ctx context.Context, ca *pki.Authority) error {
	rt := g.clients.rt
	secret, err := rt.Kube.CoreV1().Secrets(rt.Namespace).Get(ctx, tlsSecretName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil || !ca.Signed(pair.Leaf) {
		return fmt.Errorf("the Secret %s has no certificate of the new CA yet", tlsSecretName)
	}
	return nil
}

func (g *GatewayPods) shakeHands(ctx context.Context, pod *corev1.Pod, ca *pki.Authority) (tls.ConnectionState, error) {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	conn, err := g.clients.dialer(pod)(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(GatewayPort)))
	if err != nil {
		return tls.ConnectionState{}, err
	}
	client := tls.Client(conn, &tls.Config{RootCAs: ca.Pool(), ServerName: ServerName(pod.Namespace), MinVersion: tls.VersionTLS13})
	defer client.Close()
	err = client.HandshakeContext(ctx)
	return client.ConnectionState(), err
}
