package node

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/deploy/sandbox/process"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

const (
	shutdownGrace = 5 * time.Second
	probeUnready  = 200 * time.Millisecond
	probeReady    = time.Second

	firstPodAddress, lastPodAddress = 10, 250
)

// Process returns the main process of a store pod, if it runs. Killing it is a
// container crash: the node starts it again at the same address.
func (n *Node) Process(namespace, pod string) (*process.Process, bool) {
	c := n.container(loop.Key{Namespace: namespace, Name: pod})
	if c == nil {
		return nil, false
	}
	running := c.process.Load()
	return running, running != nil && !running.Exited()
}

// GaragePID returns the id of the Garage process in a store pod, if one runs.
func (n *Node) GaragePID(namespace, pod string) (int, bool) {
	replica, runs := n.Process(namespace, pod)
	if !runs {
		return 0, false
	}
	all, err := procfs.AllProcs()
	if err != nil {
		return 0, false
	}
	for _, candidate := range all {
		const zombie = "Z"
		if stat, err := candidate.Stat(); err == nil && stat.PPID == replica.PID() && stat.State != zombie {
			return stat.PID, true
		}
	}
	return 0, false
}

func (n *Node) container(key loop.Key) *container {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.containers[key]
}

func (n *Node) podLoop(metrics *loop.Metrics) *loop.Loop {
	l := loop.New("pods", 8, n.syncPod, n.config.Log, metrics)
	loop.On(l, n.pods, loop.Self)
	loop.On(l, n.nodes, func(*corev1.Node) (keys []loop.Key) {
		for _, pod := range n.pods.List() {
			keys = append(keys, loop.Self(pod)...)
		}
		return keys
	})
	loop.On(l, n.claims, podsBeside[*corev1.PersistentVolumeClaim](n))
	loop.On(l, n.secrets, podsBeside[*corev1.Secret](n))
	loop.On(l, n.configMaps, podsBeside[*corev1.ConfigMap](n))
	return l
}

func podsBeside[T kube.Object](n *Node) func(T) []loop.Key {
	return func(object T) (keys []loop.Key) {
		for _, pod := range n.pods.InNamespace(object.GetNamespace()) {
			keys = append(keys, loop.Self(pod)...)
		}
		return keys
	}
}

func (n *Node) syncPod(ctx context.Context, key loop.Key) error {
	pod, found := n.pods.Get(key.Namespace, key.Name)
	c := n.container(key)
	if c != nil && (!found || pod.UID != c.pod) {
		if n.unaware(c.machine) {
			n.abandon(ctx, key, c)
		} else {
			n.remove(key, c, 0)
		}
		c = nil
	}
	if !found {
		return nil
	}
	if pod.Spec.NodeName == "" {
		if n.several() || pod.DeletionTimestamp != nil {
			return nil
		}
		return n.schedule(ctx, pod)
	}
	if _, registered := n.nodes.Get("", pod.Spec.NodeName); !registered {
		return n.collect(ctx, pod)
	}
	if at := slices.Index(n.Names(), pod.Spec.NodeName); at >= 0 {
		return n.syncOn(ctx, n.machines[at], pod, c)
	}
	return nil
}

// collect deletes a pod whose Node is gone, as Kubernetes's pod garbage collector does after about a minute.
func (n *Node) collect(ctx context.Context, pod *corev1.Pod) error {
	if _, err := n.kube.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return n.finishDeletion(ctx, pod)
}

func (n *Node) finishDeletion(ctx context.Context, pod *corev1.Pod) error {
	return ignoreNotFound(n.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID},
	}))
}

// syncOn plays the kubelet of one machine. c is nil if the pod has no container yet.
func (n *Node) syncOn(ctx context.Context, m *machine, pod *corev1.Pod, c *container) error {
	key := loop.Key{Namespace: pod.Namespace, Name: pod.Name}
	if outage := m.outage.Load(); outage != nil {
		if c != nil {
			c.suffer(*outage) // It may have started just as the outage began.
			c.setReady(false)
		}
		return n.markUnready(ctx, pod)
	}
	switch {
	case pod.DeletionTimestamp != nil:
		if c != nil {
			n.remove(key, c, time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))*time.Second)
		}
		if m.away() {
			return nil
		}
		return n.finishDeletion(ctx, pod)
	case pod.Labels[nameLabel] != storeName:
		return nil
	case c == nil:
		if err := n.growFileSystems(ctx, pod); err != nil {
			return err
		}
		c = n.admit(key, pod, m)
	case c.lostPower.Load():
		// After a reboot the pod has another address, and its emptyDirs are new.
		restarts := c.restarts + 1
		n.remove(key, c, 0)
		c = n.admit(key, pod, m)
		c.restarts = restarts
	}

	began := time.Now()
	c.sync(ctx, pod, func() (process.Spec, error) { return n.prepare(pod, c) })
	if err := n.report(ctx, pod, c.status(pod, n.config.Kubelet.Addr())); err != nil {
		return err
	}
	if c.ready {
		// As on a kubelet, the time that a probe takes is part of its period.
		return loop.Wait(max(probeReady-time.Since(began), 0))
	}
	return loop.Wait(probeUnready)
}

// schedule binds the pod once its claims are bound. It knows no other rule.
func (n *Node) schedule(ctx context.Context, pod *corev1.Pod) error {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		name := volume.PersistentVolumeClaim.ClaimName
		claim, found := n.claims.Get(pod.Namespace, name)
		if found && claim.DeletionTimestamp == nil && claim.Status.Phase == corev1.ClaimBound {
			continue
		}
		if found && claim.Spec.VolumeName == "" && claim.Annotations[selectedNode] == "" {
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, selectedNode, Name)
			if _, err := n.kube.CoreV1().PersistentVolumeClaims(pod.Namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return err
			}
		}
		status := *pod.Status.DeepCopy()
		status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			Message: fmt.Sprintf("persistentvolumeclaim %q is missing, unbound or being deleted", name),
		}}
		return n.report(ctx, pod, status)
	}
	return ignoreNotFound(n.kube.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: Name},
	}, metav1.CreateOptions{}))
}

// admit gives the pod an address that no recent pod had, as a real network does.
func (n *Node) admit(key loop.Key, pod *corev1.Pod, m *machine) *container {
	volumes := n.volumesOf(pod)
	n.mu.Lock()
	defer n.mu.Unlock()
	octets := n.config.Kubelet.Addr().As4()
	others := n.allContainers()
	for {
		n.lastAddress++
		if n.lastAddress < firstPodAddress || n.lastAddress > lastPodAddress {
			n.lastAddress = firstPodAddress
		}
		octets[3] = n.lastAddress
		address := netip.AddrFrom4(octets)
		if !slices.ContainsFunc(others, func(c *container) bool { return c.address == address }) {
			c := newContainer(pod.UID, address, filepath.Join(n.scratch, fmt.Sprint(n.lastAddress)), &n.kills)
			c.machine, c.volumes = m, volumes
			n.containers[key] = c
			return c
		}
	}
}

func (n *Node) remove(key loop.Key, c *container, grace time.Duration) {
	n.discard(c, grace)
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.containers, key)
}

func (n *Node) discard(c *container, grace time.Duration) {
	c.stop(grace)
	if err := os.RemoveAll(c.dir); err != nil {
		n.config.Log.Warn("Could not remove a pod's folder", "error", err)
	}
}

func (n *Node) report(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(pod.Status, status) {
		return nil
	}
	pod = pod.DeepCopy()
	pod.Status = status
	_, err := n.kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return ignoreNotFound(err)
}

// prepare brings the pod's volumes up to date and says how to run it.
func (n *Node) prepare(pod *corev1.Pod, c *container) (process.Spec, error) {
	if err := n.attachable(pod); err != nil {
		return process.Spec{}, err
	}
	mounts, err := n.mount(pod, c.dir)
	if err != nil {
		return process.Spec{}, err
	}
	mounts["/garage"] = n.config.Garage
	main := pod.Spec.Containers[0]
	if len(main.Command) == 0 {
		return process.Spec{}, errors.New("the stand-in node needs a container with a command")
	}
	env, err := n.environment(pod, c.address)
	if err != nil {
		return process.Spec{}, err
	}
	spec := process.Spec{Path: n.config.Platformd, Log: filepath.Join(n.config.Dir, "logs", pod.Name+".log")}
	if n.config.PodGroups {
		spec.Group = PodGroup(c.address)
	}
	for _, arg := range slices.Concat(main.Command[1:], main.Args) {
		spec.Args = append(spec.Args, mounts.rewrite(expand(arg, env)))
	}
	for name, value := range env {
		spec.Env = append(spec.Env, mounts.rewrite(name+"="+value))
	}
	return spec, nil
}

// PodGroup is the group id of the pod with this address, if the sandbox has the option PodGroups.
func PodGroup(address netip.Addr) uint32 { return 60000 + uint32(address.As4()[3]) }

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
