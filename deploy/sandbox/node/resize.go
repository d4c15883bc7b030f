package node

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/shared/loop"
)

// detachTime is how long a volume must be unused before it grows offline. A pod that its StatefulSet makes again at once
// leaves no such gap, and on a real cluster none to rely on.
const detachTime = 2 * time.Second

// resize plays external-resizer, and for most classes the kubelet too.
func (n *Node) resize(ctx context.Context, claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) error {
	class, size := volume.Spec.StorageClassName, *claim.Spec.Resources.Requests.Storage()
	if n.behavesLike(class, WholeGiBClass) {
		size = *resource.NewQuantity(size.Value()>>30<<30, resource.BinarySI)
	}
	if _, held := claim.Annotations[HoldResize]; held || size.Cmp(*claim.Status.Capacity.Storage()) <= 0 {
		return nil
	}
	offline := n.behavesLike(class, OfflineClass)
	if size.Cmp(*volume.Spec.Capacity.Storage()) > 0 {
		if offline && !n.detached(claim) {
			if err := n.markResize(ctx, claim, corev1.PersistentVolumeClaimResizing, corev1.PersistentVolumeClaimControllerResizeInProgress); err != nil {
				return err
			}
			return loop.Wait(detachTime / 4)
		}
		volume = volume.DeepCopy()
		volume.Spec.Capacity = corev1.ResourceList{corev1.ResourceStorage: size}
		if _, err := n.kube.CoreV1().PersistentVolumes().Update(ctx, volume, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	if offline || n.behavesLike(class, RestartClass) {
		return n.markResize(ctx, claim, corev1.PersistentVolumeClaimFileSystemResizePending, corev1.PersistentVolumeClaimNodeResizePending)
	}
	return n.finishResize(ctx, claim, size)
}

// detached reports whether no pod has used the claim for detachTime. Only that claim's reconcile calls it.
func (n *Node) detached(claim *corev1.PersistentVolumeClaim) bool {
	used := len(n.usersOf(claim)) > 0
	n.mu.Lock()
	defer n.mu.Unlock()
	since, noted := n.unusedSince[claim.UID]
	switch {
	case !used && !noted:
		n.unusedSince[claim.UID] = time.Now()
	case used || time.Since(since) >= detachTime:
		delete(n.unusedSince, claim.UID)
		return !used
	}
	return false
}

func (n *Node) markResize(ctx context.Context, claim *corev1.PersistentVolumeClaim, step corev1.PersistentVolumeClaimConditionType, status corev1.ClaimResourceStatus) error {
	request := *claim.Spec.Resources.Requests.Storage()
	if hasCondition(claim, step) && request.Equal(*claim.Status.AllocatedResources.Storage()) {
		return nil
	}
	claim = claim.DeepCopy()
	if !hasCondition(claim, step) {
		claim.Status.Conditions = []corev1.PersistentVolumeClaimCondition{{Type: step, Status: corev1.ConditionTrue, LastTransitionTime: now()}}
	}
	claim.Status.AllocatedResources = corev1.ResourceList{corev1.ResourceStorage: request}
	claim.Status.AllocatedResourceStatuses = map[corev1.ResourceName]corev1.ClaimResourceStatus{corev1.ResourceStorage: status}
	_, err := n.kube.CoreV1().PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

func (n *Node) finishResize(ctx context.Context, claim *corev1.PersistentVolumeClaim, size resource.Quantity) error {
	claim = claim.DeepCopy()
	claim.Status.Capacity = corev1.ResourceList{corev1.ResourceStorage: size}
	claim.Status.Conditions, claim.Status.AllocatedResourceStatuses = nil, nil
	_, err := n.kube.CoreV1().PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

// growFileSystems ends the resizes that wait for the volumes of a new pod to be mounted.
func (n *Node) growFileSystems(ctx context.Context, pod *corev1.Pod) error {
	for _, claim := range n.claimsOf(pod) {
		volume, ours := n.volumeOf(claim)
		if !ours || !hasCondition(claim, corev1.PersistentVolumeClaimFileSystemResizePending) {
			continue
		}
		if err := n.finishResize(ctx, claim, *volume.Spec.Capacity.Storage()); err != nil {
			return err
		}
	}
	return nil
}

func hasCondition(claim *corev1.PersistentVolumeClaim, kind corev1.PersistentVolumeClaimConditionType) bool {
	return slices.ContainsFunc(claim.Status.Conditions, func(c corev1.PersistentVolumeClaimCondition) bool { return c.Type == kind })
}
