package node

import (
	"context"
	"maps"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// outage is why the API server does not hear from a machine.
type outage struct {
	// signal is what the machine's processes get, or zero if they run on.
	signal syscall.Signal
}

// Kill is a node that loses its power. Its processes end, and it is marked as by CutOff. Its volumes keep their data.
func (n *Node) Kill(ctx context.Context, name string) error {
	return n.beginOutage(ctx, name, outage{syscall.SIGKILL})
}

// CutOff is a node whose kubelet has lost the API server. Its processes run on, and can be reached. The Node is NotReady
// and has the unreachable taints, its pods are not Ready, a deleted pod stays Terminating, and nothing starts there.
//
// A real cluster takes 50 s to notice. Here the Node is marked when the call returns, and its pods a moment later.
func (n *Node) CutOff(ctx context.Context, name string) error {
	return n.beginOutage(ctx, name, outage{})
}

// Freeze is CutOff for a node that nobody can reach: its processes keep their connections and answer nothing until Restore.
func (n *Node) Freeze(ctx context.Context, name string) error {
	return n.beginOutage(ctx, name, outage{syscall.SIGSTOP})
}

func (n *Node) beginOutage(ctx context.Context, name string, o outage) error {
	m, err := n.machine(name)
	if err != nil {
		return err
	}
	m.outage.Store(&o)
	for _, c := range n.containersOn(m) {
		c.suffer(o)
	}
	return ignoreNotFound(n.markNode(ctx, name, corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Reason: "NodeStatusUnknown",
		Message: "Kubelet stopped posting node status.", LastHeartbeatTime: now(), LastTransitionTime: now(),
	}, []corev1.Taint{
		{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule},
		{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute, TimeAdded: new(now())},
	}))
}

// Evict deletes a node's pods now, as Kubernetes does by itself once the node has been unreachable for five minutes.
func (n *Node) Evict(ctx context.Context, name string) error {
	if _, err := n.machine(name); err != nil {
		return err
	}
	pods, err := n.kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := ignoreNotFound(n.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})); err != nil {
			return err
		}
	}
	return nil
}

// Delete deletes a Node object, whose pods are then collected. Call Kill first for a machine that is gone.
func (n *Node) Delete(ctx context.Context, name string) error {
	if _, err := n.machine(name); err != nil {
		return err
	}
	return n.kube.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
}

// Restore brings a node back, and registers it again if it was deleted. A pod that was force-deleted while its
// processes lived runs on for linger, which stands for the time that a kubelet takes to notice and stop it.
func (n *Node) Restore(ctx context.Context, name string, linger time.Duration) error {
	m, err := n.machine(name)
	if err != nil {
		return err
	}
	if err := n.registerMachine(ctx, m); err != nil {
		return err
	}
	n.mu.Lock()
	n.lingerUntil[m] = time.Now().Add(linger)
	n.mu.Unlock()
	m.outage.Store(nil)
	for _, c := range n.containersOn(m) {
		c.signal(syscall.SIGCONT)
	}
	return n.markNode(ctx, name, readyCondition(), nil)
}

// markNode does what the node lifecycle controller would. That one is left out, since a busy machine misses heartbeats.
func (n *Node) markNode(ctx context.Context, name string, ready corev1.NodeCondition, taints []corev1.Taint) error {
	nodes := n.kube.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == ready.Type && c.Status == ready.Status }) {
			node.Status.Conditions = []corev1.NodeCondition{ready}
			if node, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnreachable })
		node.Spec.Taints = append(node.Spec.Taints, taints...)
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

func (n *Node) containersOn(m *machine) []*container {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(n.allContainers(), func(c *container) bool { return c.machine != m })
}

// allContainers needs n.mu.
func (n *Node) allContainers() []*container {
	return slices.AppendSeq(slices.Clone(n.strays), maps.Values(n.containers))
}

func (c *container) suffer(o outage) {
	if o.signal == syscall.SIGKILL {
		c.lostPower.Store(true)
	}
	if o.signal != 0 {
		c.signal(o.signal)
	}
}

func (c *container) signal(signal syscall.Signal) {
	if running := c.process.Load(); running != nil {
		running.Signal(signal)
	}
}

// markUnready changes only the condition Ready, as the node lifecycle controller does. The containers still look ready.
func (n *Node) markUnready(ctx context.Context, pod *corev1.Pod) error {
	status := *pod.Status.DeepCopy()
	for i, condition := range status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status != corev1.ConditionFalse {
			status.Conditions[i].Status, status.Conditions[i].LastTransitionTime = corev1.ConditionFalse, now()
		}
	}
	return n.report(ctx, pod, status)
}
