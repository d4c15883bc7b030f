package store

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// describeRestarts says when and why each member's container last ended. A restart can be over before the next pass,
// and would otherwise leave no trace on the Module.
func describeRestarts(c v1alpha1.Cluster, w *world) string {
	var text strings.Builder
	for _, m := range filter(c.Members, runs) {
		if ended := lastTermination(w.of(m).pod); ended != nil {
			fmt.Fprintf(&text, " %s was last restarted at %s: %s.", m.Name, ended.FinishedAt.UTC().Format(time.RFC3339), restartCause(ended))
		}
	}
	return text.String()
}

func lastTermination(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	if pod == nil {
		return nil
	}
	for _, container := range pod.Status.ContainerStatuses {
		if container.Name == garageContainer {
			return container.LastTerminationState.Terminated
		}
	}
	return nil
}

func restartCause(ended *corev1.ContainerStateTerminated) string {
	const killed = 128 + 9
	// The message is the end of the container's log. A replica that gives up prints its reason last.
	log := strings.TrimSpace(ended.Message)
	reason, gaveUp := strings.CutPrefix(log[strings.LastIndexByte(log, '\n')+1:], "error: ")
	switch {
	case ended.Reason == "OOMKilled":
		return "it ran out of memory; raise store.pod.resources"
	case gaveUp:
		return reason
	case ended.ExitCode == killed:
		return "it was killed, as after a failed liveness probe"
	}
	return fmt.Sprintf("it exited with code %d", ended.ExitCode)
}
