package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/shared/loop"
)

// A stray is a container whose pod was force-deleted while its machine was away. Its kubelet does not know yet.

// unaware reports whether the machine's kubelet has yet to learn of force-deleted pods.
func (n *Node) unaware(m *machine) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return m.away() || time.Now().Before(n.lingerUntil[m])
}

// abandon frees the pod's name, and ends the container once its machine is back.
func (n *Node) abandon(ctx context.Context, key loop.Key, c *container) {
	n.mu.Lock()
	delete(n.containers, key)
	n.strays = append(n.strays, c)
	n.mu.Unlock()
	n.tasks.Go(func() {
		for n.unaware(c.machine) && c.runs() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(probeUnready):
			}
		}
		n.discard(c, 0)
		n.mu.Lock()
		defer n.mu.Unlock()
		n.strays = slices.DeleteFunc(n.strays, func(stray *container) bool { return stray == c })
	})
}

// Strays returns the addresses of the pods that were force-deleted and still run.
func (n *Node) Strays() (addresses []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.strays {
		addresses = append(addresses, c.address.String())
	}
	return addresses
}

// attachable fails while a stray has one of the pod's volumes.
func (n *Node) attachable(pod *corev1.Pod) error {
	volumes := n.volumesOf(pod)
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, stray := range n.strays {
		for _, volume := range stray.volumes {
			if slices.Contains(volumes, volume) {
				return fmt.Errorf("the volume %s is still attached to the node %s", volume, stray.machine.name)
			}
		}
	}
	return nil
}

// volumesOf names the PersistentVolumes of the pod's claims.
func (n *Node) volumesOf(pod *corev1.Pod) (volumes []string) {
	for _, claim := range n.claimsOf(pod) {
		volumes = append(volumes, claim.Spec.VolumeName)
	}
	return volumes
}
