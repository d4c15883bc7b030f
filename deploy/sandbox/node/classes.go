package node

import (
	"context"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The classes that a sandbox of several nodes has besides DefaultClass. Each has one parameter, which is its name with
// the value "true". A class of your own may combine them, on one node too.
const (
	// LocalClass ties each volume to the node of its first pod.
	LocalClass = "local"
	// OfflineClass grows a volume only while no pod uses it. Until then its claim is Resizing.
	OfflineClass = "offline"
	// RestartClass leaves a claim at FileSystemResizePending until its pod is made again.
	RestartClass = "restart"
	// WholeGiBClass rounds the size of a resize down to whole GiB.
	WholeGiBClass = "whole-gib"
)

func (n *Node) registerClasses(ctx context.Context) error {
	classes := []storagev1.StorageClass{{ObjectMeta: metav1.ObjectMeta{
		Name:        DefaultClass,
		Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"},
	}}}
	if n.several() {
		for _, name := range []string{LocalClass, OfflineClass, RestartClass, WholeGiBClass} {
			class := storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Parameters: map[string]string{name: "true"}}
			if name == LocalClass {
				class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
			}
			classes = append(classes, class)
		}
	}
	for _, class := range classes {
		class.Provisioner, class.AllowVolumeExpansion = Provisioner, new(true)
		_, err := n.kube.StorageV1().StorageClasses().Create(ctx, &class, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

// behavesLike reports whether a class has the parameter of one of the classes above.
func (n *Node) behavesLike(class, model string) bool {
	found, exists := n.classes.Get("", class)
	return exists && found.Parameters[model] == "true"
}
