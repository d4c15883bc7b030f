package node

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/deploy/sandbox/process"
	"github.com/platformd/platformd/shared/loop"
)

const (
	provisionedBy = "pv.kubernetes.io/provisioned-by"
	selectedNode  = "volume.kubernetes.io/selected-node"
)

// ClaimDir returns the folder of a bound claim. It is a link to the folder of
// the claim's volume, since data belongs to the volume and may outlive the claim.
func (n *Node) ClaimDir(namespace, claim string) string {
	return filepath.Join(n.config.Dir, "volumes", namespace, claim)
}

// VolumeDir returns the folder that holds a PersistentVolume's data.
func (n *Node) VolumeDir(volume string) string { return filepath.Join(n.config.Dir, "disks", volume) }

func (n *Node) claimLoop(metrics *loop.Metrics) *loop.Loop {
	l := loop.New("claims", 4, n.syncClaim, n.config.Log, metrics)
	loop.On(l, n.claims, loop.Self)
	loop.On(l, n.volumes, func(volume *corev1.PersistentVolume) []loop.Key {
		if claim := volume.Spec.ClaimRef; claim != nil {
			return []loop.Key{{Namespace: claim.Namespace, Name: claim.Name}}
		}
		return nil
	})
	loop.On(l, n.classes, func(*storagev1.StorageClass) (keys []loop.Key) {
		for _, claim := range n.claims.List() {
			keys = append(keys, loop.Self(claim)...)
		}
		return keys
	})
	return l
}

func (n *Node) syncClaim(ctx context.Context, key loop.Key) error {
	claim, found := n.claims.Get(key.Namespace, key.Name)
	if !found {
		return os.RemoveAll(n.ClaimDir(key.Namespace, key.Name))
	}
	if claim.Spec.VolumeName == "" {
		return n.provision(ctx, claim)
	}
	volume, ours := n.volumeOf(claim)
	if !ours {
		return nil
	}
	if err := n.link(claim, volume.Name); err != nil {
		return err
	}
	return n.resize(ctx, claim, volume)
}

// volumeOf returns the volume of a bound claim, if this node made it.
func (n *Node) volumeOf(claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, bool) {
	volume, found := n.volumes.Get("", claim.Spec.VolumeName)
	return volume, found && claim.Status.Phase == corev1.ClaimBound && volume.Annotations[provisionedBy] == Provisioner
}

// provision makes a volume for the claim. kube-controller-manager binds the two.
func (n *Node) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	class, found := n.classes.Get("", ptr.Deref(claim.Spec.StorageClassName, ""))
	if !found || class.Provisioner != Provisioner || claim.DeletionTimestamp != nil {
		return nil
	}
	if *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer && claim.Annotations[selectedNode] == "" {
		return nil
	}
	var affinity *corev1.VolumeNodeAffinity
	if n.behavesLike(class.Name, LocalClass) {
		m, err := n.machine(cmp.Or(claim.Annotations[selectedNode], Name))
		if err != nil {
			return err
		}
		if m.away() {
			return loop.Wait(probeReady) // A local volume is made by its own node.
		}
		affinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{m.name}}},
		}}}}
	}
	name := "pvc-" + string(claim.UID)
	if err := os.MkdirAll(n.VolumeDir(name), 0o700); err != nil {
		return err
	}
	if err := n.link(claim, name); err != nil {
		return err
	}
	_, err := n.kube.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedBy: Provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			NodeAffinity:                  affinity,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: *class.ReclaimPolicy,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "sandbox.platformd.dev", VolumeHandle: name}},
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (n *Node) link(claim *corev1.PersistentVolumeClaim, volume string) error {
	link := n.ClaimDir(claim.Namespace, claim.Name)
	if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
		return err
	}
	target, err := filepath.Rel(filepath.Dir(link), n.VolumeDir(volume))
	if err != nil {
		return err
	}
	return process.Symlink(target, link)
}

// claimsOf returns those of the pod's claims that exist.
func (n *Node) claimsOf(pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		if claim, found := n.claims.Get(pod.Namespace, volume.PersistentVolumeClaim.ClaimName); found {
			claims = append(claims, claim)
		}
	}
	return claims
}

// usersOf returns the pods that name the claim.
func (n *Node) usersOf(claim *corev1.PersistentVolumeClaim) (users []*corev1.Pod) {
	for _, pod := range n.pods.InNamespace(claim.Namespace) {
		if slices.ContainsFunc(n.claimsOf(pod), func(c *corev1.PersistentVolumeClaim) bool { return c.UID == claim.UID }) {
			users = append(users, pod)
		}
	}
	return users
}

func (n *Node) volumeLoop(metrics *loop.Metrics) *loop.Loop {
	l := loop.New("volumes", 2, n.reclaim, n.config.Log, metrics)
	loop.On(l, n.volumes, loop.Self)
	return l
}

// reclaim deletes a released volume and its data, if its policy says so.
func (n *Node) reclaim(ctx context.Context, key loop.Key) error {
	volume, found := n.volumes.Get("", key.Name)
	if !found || volume.Annotations[provisionedBy] != Provisioner || volume.Status.Phase != corev1.VolumeReleased ||
		volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return nil
	}
	err := n.kube.CoreV1().PersistentVolumes().Delete(ctx, volume.Name, *metav1.NewRVDeletionPrecondition(volume.ResourceVersion))
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return os.RemoveAll(n.VolumeDir(volume.Name))
}
