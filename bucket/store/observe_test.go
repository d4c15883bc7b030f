package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/topology"
)

func TestHowAPodIsSummarized(t *testing.T) {
	since := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "p", UID: "uid", Labels: servingLabels(), Annotations: map[string]string{annotationFactor: "3"}},
		Status: corev1.PodStatus{
			Phase:             corev1.PodRunning,
			PodIP:             "127.0.0.2",
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(since)}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: garageContainer}},
		},
	}
	running := summarizePod(pod)
	require.Equal(t, &topology.Pod{Name: "p", IP: "127.0.0.2", RunID: running.RunID, Factor: 3, InService: true, Ready: true, ReadySince: since}, running)

	pod.Status.ContainerStatuses[0].RestartCount++
	require.NotEqual(t, running.RunID, summarizePod(pod).RunID, "a restart must void the proof that a member is filled")

	pod.DeletionTimestamp = new(metav1.NewTime(since))
	require.False(t, summarizePod(pod).Ready, "a pod that is stopping still has its Ready condition")

	pod.Status.Phase = corev1.PodPending
	require.True(t, summarizePod(pod).Pending)
}

func TestWhenAStatusShowsWhichNodeItIsFrom(t *testing.T) {
	self := garage.Node{ID: "self", Address: "[fd00::1]:3901", Up: true}
	for name, test := range map[string]struct {
		peer  garage.Node
		found bool
	}{
		"beside a peer":                     {garage.Node{ID: "peer", Address: "[fd00::2]:3901", Up: true}, true},
		"and a dead one at its own address": {garage.Node{ID: "peer", Address: self.Address}, true},
		"but not a live one":                {garage.Node{ID: "peer", Address: self.Address, Up: true}, false},
	} {
		id, found := nodeAt(garage.Status{Nodes: []garage.Node{test.peer, self}}, "fd00::1")
		require.Equal(t, test.found, found && id == "self", name)
	}
}
