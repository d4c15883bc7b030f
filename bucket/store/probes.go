package store

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/platformd/platformd/bucket/internal/topology"
)

// One of three replicas is probed strictly, because the others can take its clients. A lone one is given more time:
// taking it away helps nobody.

// startupProbe holds the liveness probe back for up to five minutes, while a slow volume is prepared.
func startupProbe() *corev1.Probe {
	return &corev1.Probe{ProbeHandler: httpGet("/healthz"), PeriodSeconds: 1, TimeoutSeconds: 3, FailureThreshold: 300}
}

// readinessProbe takes one of three out of the Service after 6 s of silence from its gateway or its Garage.
func readinessProbe(factor int32) *corev1.Probe {
	probe := &corev1.Probe{ProbeHandler: httpGet("/readyz"), PeriodSeconds: 1, TimeoutSeconds: 3, FailureThreshold: 3}
	if factor == topology.HighlyAvailable {
		probe.TimeoutSeconds = 2
	}
	return probe
}

// livenessProbe restarts a silent gateway: one of three after 15 s, and a lone one after a minute. Only that frees the
// clients that are connected to it.
func livenessProbe(factor int32) *corev1.Probe {
	probe := &corev1.Probe{
		ProbeHandler: httpGet("/healthz"), PeriodSeconds: 10, TimeoutSeconds: 3, FailureThreshold: 6,
		// A frozen process does not act on SIGTERM, so the pod's time to drain would be spent in vain.
		TerminationGracePeriodSeconds: new(int64(2)),
	}
	if factor == topology.HighlyAvailable {
		probe.PeriodSeconds = 2
		probe.FailureThreshold = 5
	}
	return probe
}

func httpGet(path string) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("http")}}
}
