package store

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// DialPod connects to a pod's port through the API server, as kubectl port-forward does.
func DialPod(ctx context.Context, config *rest.Config, namespace, pod string, port int) (net.Conn, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	target := core.RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), nil)
	if err != nil {
		return nil, err
	}
	tunnel, _, err := spdy.NegotiateStreaming(upgrader, &http.Client{Transport: transport}, request, portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, fmt.Errorf("port-forward to pod %s/%s: %w", namespace, pod, err)
	}
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	// The kubelet connects only once both streams are there.
	var data httpstream.Stream
	_, err = open(corev1.StreamTypeError)
	if err == nil {
		data, err = open(corev1.StreamTypeData)
	}
	if err != nil {
		_ = tunnel.Close()
		return nil, fmt.Errorf("port-forward to pod %s/%s: %w", namespace, pod, err)
	}
	// A net.Conn needs deadlines, which a stream lacks, so the caller gets one end of a pipe.
	callerEnd, tunnelEnd := net.Pipe()
	go func() {
		_, _ = io.Copy(tunnelEnd, data)
		_ = tunnelEnd.Close()
	}()
	go func() {
		_, _ = io.Copy(data, tunnelEnd)
		_ = tunnel.Close()
	}()
	return callerEnd, nil
}
