package storestatus

import (
	"errors"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

func TestTheFirstObstacleOfAMemberIsNamed(t *testing.T) {
	type state = topology.MemberState
	reset := &net.OpError{Op: "read", Net: "tcp", Source: &net.TCPAddr{Port: 50123}, Addr: &net.TCPAddr{Port: 3900}, Err: errors.New("reset")}
	for want, store := range map[string]*tt.Store{
		"is being released":                      tt.New("0:Leaving"),
		"has lost its claim":                     tt.New("0:Active", tt.Gone(0)),
		"has no claim yet":                       tt.New("0:Joining", tt.Gone(0)),
		"has a claim that is being deleted":      tt.New("0:Active", tt.ClaimTerminating(0)),
		"has no pod":                             tt.New("0:Active", tt.With(0, func(s *state) { s.Pod = nil })),
		"cannot run: no such image":              tt.New("0:Active", cannotPull),
		"waits for a volume":                     tt.New("0:Joining", tt.With(0, func(s *state) { s.Claim.Status.Phase = corev1.ClaimPending })),
		"is stopping":                            tt.New("0:Active", tt.With(0, func(s *state) { s.Pod.Terminating = true })),
		"does not answer: read tcp :3900: reset": tt.New("0:Active", tt.With(0, func(s *state) { s.NodeError = reset })),
		"is starting":                            tt.New("0:Active", tt.Down(0)),
		"is ready to join":                       tt.New("0:Joining"),
		"waits for its role":                     tt.New("0:CopyingMetadata"),
		"is copying":                             tt.New("0:CopyingBlocks", tt.With(0, func(s *state) { s.Resync.Detail = "is copying" })),
		"has no quorum":                          tt.New("0:Active", noQuorum(0)),
		"is handing over its data":               tt.New("0:Draining"),
		"is not in the Service yet":              tt.New("0:Active"),
	} {
		require.Regexp(t, "^"+want, describeMember(store.Record.Members[0], store.State(0)))
	}
}

func TestWhyAPodCannotRun(t *testing.T) {
	unschedulable := func(message string) corev1.PodStatus {
		return corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: message}}}
	}
	waiting := func(reason string) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{Name: "c", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "why"}}}}
	}
	for name, test := range map[string]struct {
		status corev1.PodStatus
		want   string
	}{
		"a running pod has no problem":      {corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{}}}, ""},
		"nor has one that is being created": {corev1.PodStatus{ContainerStatuses: waiting("ContainerCreating")}, ""},
		"nor one that waits for its claim":  {unschedulable("pod has unbound immediate PersistentVolumeClaims."), ""},
		"no node fits":                      {unschedulable("0/1 nodes are available."), "0/1 nodes are available"},
		"the helper image cannot be pulled": {corev1.PodStatus{InitContainerStatuses: waiting("ErrImagePull")}, "container c: ErrImagePull: why"},
		"a crash loop points to the log":    {corev1.PodStatus{ContainerStatuses: waiting("CrashLoopBackOff")}, "container c keeps exiting; see `kubectl logs p -c c`"},
	} {
		require.Equal(t, test.want, PodProblem(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Status: test.status}), name)
	}
}

func TestTheCauseOfARestart(t *testing.T) {
	for name, test := range map[string]struct {
		ended corev1.ContainerStateTerminated
		want  string
	}{
		"a replica that gave up is quoted":        {corev1.ContainerStateTerminated{ExitCode: 1, Message: "a log line\nerror: it is frozen\n"}, "it is frozen"},
		"the log of a killed one says nothing":    {corev1.ContainerStateTerminated{ExitCode: 137, Message: "a log line"}, "it was killed, as after a failed liveness probe"},
		"a lack of memory is not a failed probe":  {corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}, "it ran out of memory; raise store.pod.resources"},
		"any other end is named by its exit code": {corev1.ContainerStateTerminated{ExitCode: 2}, "it exited with code 2"},
	} {
		require.Equal(t, test.want, restartCause(&test.ended), name)
	}
}
