package capacity

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/shared/growth"
)

// CureFor says what a resize of the member's claim needs, once it has stood still for the given time. Nothing tells a driver
// that grows only unmounted volumes from a slow one, so it is found by waiting.
func CureFor(state *topology.MemberState, now time.Time, wait time.Duration) topology.ResizeCure {
	claim, pod := state.Claim, state.Pod
	if claim == nil || pod == nil || !growth.InFlight(claim) {
		return topology.NoCure
	}
	last, _ := growth.LastGrowth(claim) // growth.Decide reports an annotation that it cannot read.
	since := last.Time
	if pending := awaitsMountSince(claim); !pending.IsZero() {
		if now.Sub(pending) < wait {
			return topology.NoCure
		}
		if !pod.Created.After(pending) {
			return topology.CureByRestart
		}
		since = pod.Created
	}
	// A size that a person typed is not worth a new volume, which could never shrink.
	isOurs := last.To == growth.Request(claim)
	if isOurs && now.Sub(since) >= wait {
		return topology.CureByMoving
	}
	return topology.NoCure
}

// awaitsMountSince returns when the volume had grown and only its filesystem had not, or zero.
func awaitsMountSince(claim *corev1.PersistentVolumeClaim) time.Time {
	for _, condition := range claim.Status.Conditions {
		if condition.Type == corev1.PersistentVolumeClaimFileSystemResizePending && condition.Status == corev1.ConditionTrue {
			return condition.LastTransitionTime.Time
		}
	}
	return time.Time{}
}
