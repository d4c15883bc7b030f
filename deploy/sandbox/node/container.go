package node

import (
	"context"
	"errors"
	"net/netip"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platformd/platformd/deploy/sandbox/process"
)

const restartDelay = 500 * time.Millisecond

// container is the main process of one pod. Only that pod's reconcile changes it.
type container struct {
	pod     types.UID
	address netip.Addr
	dir     string
	process atomic.Pointer[process.Process]
	kills   sync.Locker
	machine *machine
	volumes []string
	// lostPower is set when the machine dies, from outside the reconcile.
	lostPower atomic.Bool

	state     corev1.ContainerState
	lastState corev1.ContainerState
	restarts  int32
	notBefore time.Time
	ready     bool
	failures  int32
	admitted  metav1.Time
	since     metav1.Time // when ready last changed
}

func newContainer(pod types.UID, address netip.Addr, dir string, kills sync.Locker) *container {
	return &container{pod: pod, address: address, dir: dir, kills: kills, admitted: now(), since: now()}
}

// now is as precise as the API server stores it, so that statuses compare equal.
func now() metav1.Time { return metav1.Now().Rfc3339Copy() }

func (c *container) runs() bool {
	running := c.process.Load()
	return running != nil && !running.Exited()
}

func (c *container) stop(grace time.Duration) {
	if running := c.process.Load(); running != nil {
		running.Stop(grace)
	}
}

// sync starts the process if it does not run, and probes it if it does.
func (c *container) sync(ctx context.Context, pod *corev1.Pod, prepare func() (process.Spec, error)) {
	spec, err := prepare()
	switch running := c.process.Load(); {
	case running != nil && running.Exited():
		c.noteExit(running)
	case running != nil:
		c.probeReadiness(ctx, pod.Spec.Containers[0]) // A volume that went does not stop a running pod.
	case time.Now().After(c.notBefore):
		if err == nil {
			running, err = process.Start(spec)
		}
		if err != nil {
			c.state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating", Message: err.Error()}}
			return
		}
		c.process.Store(running)
		go c.enforceLiveness(running, pod)
		c.state = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now()}}
	}
}

func (c *container) noteExit(ended *process.Process) {
	terminated := &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: now()}
	if exit, failed := errors.AsType[*exec.ExitError](ended.Wait()); failed {
		terminated.Reason, terminated.ExitCode = "Error", exitCode(exit)
		terminated.Message = strings.ToValidUTF8(process.LastLine([]byte(ended.Log())), "")
	}
	c.process.Store(nil)
	c.lastState = corev1.ContainerState{Terminated: terminated}
	c.state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	c.restarts++
	c.notBefore = time.Now().Add(restartDelay)
	c.setReady(false)
}

// exitCode follows container runtimes, which report a fatal signal as 128 plus its number.
func exitCode(exit *exec.ExitError) int32 {
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int32(status.Signal())
	}
	return int32(exit.ExitCode())
}

func (c *container) setReady(ready bool) {
	if c.ready != ready {
		c.ready, c.since = ready, now()
	}
}

func (c *container) status(pod *corev1.Pod, host netip.Addr) corev1.PodStatus {
	ready := corev1.ConditionFalse
	if c.ready {
		ready = corev1.ConditionTrue
	}
	phase := corev1.PodRunning
	if c.state.Running == nil && c.restarts == 0 {
		phase = corev1.PodPending
	}
	main := pod.Spec.Containers[0]
	return corev1.PodStatus{
		Phase:     phase,
		QOSClass:  pod.Status.QOSClass,
		StartTime: &c.admitted,
		HostIP:    host.String(), HostIPs: []corev1.HostIP{{IP: host.String()}},
		PodIP: c.address.String(), PodIPs: []corev1.PodIP{{IP: c.address.String()}},
		Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: c.admitted},
			{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: c.admitted},
			{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: c.since},
			{Type: corev1.PodReady, Status: ready, LastTransitionTime: c.since},
		},
		ContainerStatuses: []corev1.ContainerStatus{{
			Name: main.Name, Image: main.Image, Ready: c.ready, Started: new(c.state.Running != nil),
			RestartCount: c.restarts, State: c.state, LastTerminationState: c.lastState,
		}},
	}
}
