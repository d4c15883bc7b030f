package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/platformd/platformd/deploy/sandbox/process"
)

// probeClient ends its dial with ctx. The transport would let it go on for minutes if the pod's packets are dropped.
func probeClient(ctx context.Context) *http.Client {
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // A kubelet's probe does not verify either.
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
}

func (c *container) probeReadiness(ctx context.Context, spec corev1.Container) {
	if spec.ReadinessProbe == nil || passes(ctx, spec.ReadinessProbe, c.address, spec) {
		c.failures = 0
		c.setReady(true)
		return
	}
	c.failures++
	if c.failures >= spec.ReadinessProbe.FailureThreshold {
		c.setReady(false)
	}
}

// HoldRestarts keeps failed probes from restarting any container until release is called, as when a node is cut off.
func (n *Node) HoldRestarts() (release func()) {
	n.kills.Lock()
	return sync.OnceFunc(n.kills.Unlock)
}

// enforceLiveness ends the process if it fails its startup probe or, after that, its liveness probe. It returns when the
// process has ended, for whatever reason.
func (c *container) enforceLiveness(running *process.Process, pod *corev1.Pod) {
	spec := pod.Spec.Containers[0]
	failed := c.awaitFailure(running, spec)
	if failed == nil {
		return
	}
	// Process.Stop would also wake a frozen process, which a kubelet does not do.
	c.kills.Lock()
	if !running.Exited() {
		_ = syscall.Kill(running.PID(), syscall.SIGTERM)
	}
	c.kills.Unlock()
	grace := cmp.Or(failed.TerminationGracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds, new(int64(0)))
	select {
	case <-running.Done():
	case <-time.After(time.Duration(*grace) * time.Second):
		running.Kill()
	}
}

// awaitFailure returns the probe that reached its failure threshold, or nil if none will.
func (c *container) awaitFailure(running *process.Process, spec corev1.Container) *corev1.Probe {
	probe := cmp.Or(spec.StartupProbe, spec.LivenessProbe)
	var failures int32
	for probe != nil {
		period := time.After(time.Duration(probe.PeriodSeconds) * time.Second)
		failures++
		switch {
		case passes(context.Background(), probe, c.address, spec):
			failures = 0
			probe = spec.LivenessProbe
		case c.machine.away():
			failures = 0
		case failures >= probe.FailureThreshold && !running.Exited():
			return probe
		}
		select {
		case <-running.Done():
			return nil
		case <-period:
		}
	}
	return nil
}

func passes(ctx context.Context, probe *corev1.Probe, address netip.Addr, spec corev1.Container) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(probe.TimeoutSeconds)*time.Second)
	defer cancel()
	if socket := probe.TCPSocket; socket != nil {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort(address.String(), spec, socket.Port))
		return err == nil && conn.Close() == nil
	}
	get := probe.HTTPGet
	if get == nil {
		return false
	}
	url := strings.ToLower(string(get.Scheme)) + "://" + hostPort(address.String(), spec, get.Port) + get.Path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := probeClient(ctx).Do(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode < http.StatusBadRequest
}

// hostPort resolves a port that may be given by name.
func hostPort(host string, spec corev1.Container, port intstr.IntOrString) string {
	for _, named := range spec.Ports {
		if port.Type == intstr.String && named.Name == port.StrVal {
			port = intstr.FromInt32(named.ContainerPort)
		}
	}
	return net.JoinHostPort(host, port.String())
}
