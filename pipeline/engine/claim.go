package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
)

// A claim whose class binds only for a consumer stays Pending until a pod uses it, and that pod may be waiting for the
// claim. So it counts as ready, but only on evidence: a claim of a misspelt class looks just the same.

// pendingClaim is what could be found out about a Pending claim that names a class.
type pendingClaim struct {
	class string
	// mode is the class's binding mode, unless classErr says why that is not known.
	mode     storagev1.VolumeBindingMode
	classErr error
	// hasNode says that the scheduler has placed a consumer.
	hasNode bool
	// events are the claim's. They are read only if the class may not be.
	events []corev1.Event
}

func isPendingClaimOfAClass(live *Object) bool {
	return isClaim(live) && text(live.Object, "spec", "storageClassName") != "" && text(live.Object, "status", "phase") == string(corev1.ClaimPending)
}

// unready says what is missing, or "" if the claim only waits for its consumer.
func (c pendingClaim) unready() string {
	switch {
	case c.classErr == nil && c.mode == storagev1.VolumeBindingWaitForFirstConsumer:
		return ""
	case c.classErr == nil:
		return "it is not bound yet"
	case apierrors.IsNotFound(c.classErr):
		return fmt.Sprintf("its StorageClass %s does not exist; check the spelling, or create it", c.class)
	case !apierrors.IsForbidden(c.classErr):
		return fmt.Sprintf("its StorageClass %s cannot be read: %v", c.class, c.classErr)
	case c.hasNode:
		return ""
	}
	switch event := lastBindingEvent(c.events); event.Reason {
	case "":
		return fmt.Sprintf("it is not bound, and nothing shows yet that its StorageClass %s waits for a consumer; "+
			"if it does, let the account get storageclasses or list events", c.class)
	case provisioningFailed:
		return "it is not bound: " + event.Message
	}
	return ""
}

// The reasons of the events by which Kubernetes's volume binder says why a claim is Pending.
const (
	waitForFirstConsumer = "WaitForFirstConsumer"
	waitForPodScheduled  = "WaitForPodScheduled"
	provisioningFailed   = "ProvisioningFailed"
)

func lastBindingEvent(events []corev1.Event) (last corev1.Event) {
	var lastSeen time.Time
	for _, event := range events {
		isAboutBinding := slices.Contains([]string{waitForFirstConsumer, waitForPodScheduled, provisioningFailed}, event.Reason)
		if isAboutBinding && !event.LastTimestamp.Time.Before(lastSeen) {
			last, lastSeen = event, event.LastTimestamp.Time
		}
	}
	return last
}

func (l *life) observePendingClaim(ctx context.Context) pendingClaim {
	claim := pendingClaim{
		class:   text(l.live.Object, "spec", "storageClassName"),
		hasNode: l.live.GetAnnotations()["volume.kubernetes.io/selected-node"] != "",
	}
	claim.mode, claim.classErr = l.place.cluster.bindingMode(ctx, claim.class)
	if apierrors.IsForbidden(claim.classErr) && l.record.Spec.KubeconfigSecret == "" && l.driver.BindingMode != nil {
		claim.mode, claim.classErr = l.driver.BindingMode(ctx, claim.class)
	}
	if apierrors.IsForbidden(claim.classErr) {
		claim.events = l.place.cluster.eventsAbout(ctx, l.live)
	}
	return claim
}

func (c *Cluster) bindingMode(ctx context.Context, class string) (storagev1.VolumeBindingMode, error) {
	found, err := c.dynamic.Resource(storagev1.SchemeGroupVersion.WithResource("storageclasses")).Get(ctx, class, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return storagev1.VolumeBindingMode(text(found.Object, "volumeBindingMode")), nil
}

// eventsAbout returns none if they cannot be read, which leaves the object not ready.
func (c *Cluster) eventsAbout(ctx context.Context, live *Object) []corev1.Event {
	selector := fields.OneTermEqualSelector("involvedObject.uid", string(live.GetUID())).String()
	list, err := c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("events")).Namespace(live.GetNamespace()).List(ctx, metav1.ListOptions{FieldSelector: selector})
	var events corev1.EventList
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &events) != nil {
		return nil
	}
	return events.Items
}
