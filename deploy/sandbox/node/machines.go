package node

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxNodes is the most nodes that a sandbox has.
const MaxNodes = 50

const kubeletVersion = "stand-in"

// machine is what stands behind one Node object.
type machine struct {
	name    string
	kubelet netip.AddrPort
	// outage is nil while the machine is in touch with the API server.
	outage atomic.Pointer[outage]
}

func (m *machine) away() bool { return m.outage.Load() != nil }

// newMachines gives the first one the same name at any count, so that a folder can be opened with another count.
func newMachines(count int, kubelet netip.AddrPort) []*machine {
	machines := []*machine{{name: Name, kubelet: kubelet}}
	for i := 1; i < count; i++ {
		machines = append(machines, &machine{
			name:    fmt.Sprintf("%s-%d", Name, i+1),
			kubelet: netip.AddrPortFrom(kubelet.Addr(), kubelet.Port()+uint16(i)),
		})
	}
	return machines
}

// Names lists the nodes: sandbox, sandbox-2, sandbox-3 and so on.
func (n *Node) Names() (names []string) {
	for _, m := range n.machines {
		names = append(names, m.name)
	}
	return names
}

// several reports whether kube-scheduler places the pods.
func (n *Node) several() bool { return len(n.machines) > 1 }

func (n *Node) machine(name string) (*machine, error) {
	at := slices.Index(n.Names(), name)
	if at < 0 {
		return nil, fmt.Errorf("the sandbox has no node %q; its nodes are %v", name, n.Names())
	}
	return n.machines[at], nil
}

// registerMachines replaces the Node objects of an earlier run, whose number and address may have been others.
func (n *Node) registerMachines(ctx context.Context) error {
	nodes := n.kube.CoreV1().Nodes()
	earlier, err := nodes.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, node := range earlier.Items {
		if node.Status.NodeInfo.KubeletVersion != kubeletVersion {
			continue
		}
		if err := ignoreNotFound(nodes.Delete(ctx, node.Name, metav1.DeleteOptions{})); err != nil {
			return err
		}
	}
	for _, m := range n.machines {
		if err := n.registerMachine(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// registerMachine makes the Node object, unless it exists.
func (n *Node) registerMachine(ctx context.Context, m *machine) error {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.name, Labels: map[string]string{corev1.LabelHostname: m.name}},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.kubelet.Addr().String()}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(m.kubelet.Port())}},
			Conditions:      []corev1.NodeCondition{readyCondition()},
			NodeInfo:        corev1.NodeSystemInfo{KubeletVersion: kubeletVersion},
		},
	}
	if n.several() {
		node.Status.Capacity = corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("8"),
			corev1.ResourceMemory: resource.MustParse("32Gi"),
			corev1.ResourcePods:   resource.MustParse("110"),
		}
	}
	_, err := n.kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func readyCondition() corev1.NodeCondition {
	return corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "StandIn", LastHeartbeatTime: now(), LastTransitionTime: now(),
	}
}
