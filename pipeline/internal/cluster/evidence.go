package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/platformd/platformd/pipeline/internal/manifest"
)

// These reads find out what the object itself cannot say.

// FinalState returns an object that has gone as it last was, from the changes that the server remembers. It returns nil if
// those do not reach back to version, or may not be watched.
//
// It opens one watch and not a RetryWatcher, which would hide its errors: the reconcile has to count and report them.
func (c *ObjectClient) FinalState(ctx context.Context, uid types.UID, version string) (*Object, error) {
	stream, err := c.place.Client.Watch(ctx, metav1.ListOptions{
		FieldSelector:   fields.OneTermEqualSelector("metadata.name", c.place.Target.Name).String(),
		ResourceVersion: version,
	})
	if err != nil {
		return nil, ignoreUnavailableHistory(err)
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(*Object)
		if !ok || event.Type == watch.Error {
			return nil, ignoreUnavailableHistory(apierrors.FromObject(event.Object))
		}
		if event.Type == watch.Deleted && object.GetUID() == uid {
			return object, nil
		}
	}
	return nil, fmt.Errorf("%s has gone, and the server has not said how it ended", c.place.Target)
}

// ignoreUnavailableHistory drops an error that says that the changes cannot be had. Any other is worth another try.
func ignoreUnavailableHistory(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return nil
	}
	return err
}

// BindingMode reads a StorageClass of the object's cluster.
func (c *ObjectClient) BindingMode(ctx context.Context, class string) (storagev1.VolumeBindingMode, error) {
	classes := c.place.cluster.dynamic.Resource(storagev1.SchemeGroupVersion.WithResource("storageclasses"))
	found, err := classes.Get(ctx, class, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return storagev1.VolumeBindingMode(manifest.StringAt(found.Object, "volumeBindingMode")), nil
}

// EventsAbout returns the Kubernetes Events of an object, or none if they cannot be read.
func (c *ObjectClient) EventsAbout(ctx context.Context, live *Object) []corev1.Event {
	client := c.place.cluster.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("events")).Namespace(live.GetNamespace())
	selector := fields.OneTermEqualSelector("involvedObject.uid", string(live.GetUID())).String()
	list, err := client.List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return nil
	}
	var events corev1.EventList
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &events); err != nil {
		return nil
	}
	return events.Items
}
