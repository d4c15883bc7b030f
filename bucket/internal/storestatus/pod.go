package storestatus

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// PodProblem says why a pod cannot run, or nothing if it runs or may yet by itself.
func PodProblem(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		unschedulable := condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable
		// Every pod is unschedulable until its claim is bound.
		waitsForClaim := strings.Contains(condition.Message, "unbound immediate")
		if unschedulable && !waitsForClaim {
			return strings.TrimSuffix(condition.Message, ".")
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := container.State.Waiting
		if waiting == nil {
			continue
		}
		switch waiting.Reason {
		case "", "ContainerCreating", "PodInitializing":
			continue
		case "CrashLoopBackOff":
			return fmt.Sprintf("container %s keeps exiting; see `kubectl logs %s -c %[1]s`", container.Name, pod.Name)
		default:
			return fmt.Sprintf("container %s: %s: %s", container.Name, waiting.Reason, waiting.Message)
		}
	}
	return ""
}

// describeRestarts says when and why each member's container last ended. A restart can be over before the next
// reconcile, and would otherwise leave no trace on the Module.
func describeRestarts(record v1alpha1.Cluster, observed *topology.ObservedState) string {
	var text strings.Builder
	for _, m := range topology.Filter(record.Members, topology.ShouldRun) {
		pod := observed.Of(m).Pod
		if pod == nil || pod.LastTermination == nil {
			continue
		}
		ended := pod.LastTermination
		fmt.Fprintf(&text, " %s was last restarted at %s: %s.", m.Name, ended.FinishedAt.UTC().Format(time.RFC3339), restartCause(ended))
	}
	return text.String()
}

func restartCause(ended *corev1.ContainerStateTerminated) string {
	const exitCodeOfSIGKILL = 128 + 9
	// The message is the end of the container's log. A replica that gives up prints its reason last.
	log := strings.TrimSpace(ended.Message)
	lastLine := log[strings.LastIndexByte(log, '\n')+1:]
	reason, gaveUp := strings.CutPrefix(lastLine, "error: ")
	switch {
	case ended.Reason == "OOMKilled":
		return "it ran out of memory; raise store.pod.resources"
	case gaveUp:
		return reason
	case ended.ExitCode == exitCodeOfSIGKILL:
		return "it was killed, as after a failed liveness probe"
	}
	return fmt.Sprintf("it exited with code %d", ended.ExitCode)
}
