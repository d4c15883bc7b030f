package records

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

// Events are created one by one, and not through client-go's EventRecorder. That sends them in the background, so a
// program that exits loses its last ones, which name its orphans. It drops an object's events after a burst of 25 and merges
// similar ones, while each change of conditions is promised. And it sets no label, by which ListEvents finds a Run's.

// Event is something that has happened to a Run or to one of its Records.
type Event struct {
	About           kube.Object
	Run             string
	Warning         bool
	Reason, Message string
}

// eventCount tells apart the names of events that have the same time.
var eventCount atomic.Uint32

// WriteEvent logs an event and stores it. One that cannot be stored holds nothing up.
func WriteEvent(ctx context.Context, client *kube.Client[*corev1.Event], log *slog.Logger, event Event) {
	level, eventType := slog.LevelInfo, corev1.EventTypeNormal
	if event.Warning {
		level, eventType = slog.LevelWarn, corev1.EventTypeWarning
	}
	log.Log(ctx, level, event.Message, "event", event.Reason)

	now := time.Now()
	about := event.About
	_, err := client.In(about.GetNamespace()).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			// An Event's timestamps have whole seconds, so the end of its name is what orders it.
			Name:   fmt.Sprintf("%s.%016x%04x", about.GetName(), now.UnixNano(), uint16(eventCount.Add(1))),
			Labels: map[string]string{v1alpha1.RunLabel: event.Run},
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(),
			Kind:       reflect.TypeOf(about).Elem().Name(),
			Namespace:  about.GetNamespace(),
			Name:       about.GetName(),
			UID:        about.GetUID(),
		},
		Type:           eventType,
		Reason:         event.Reason,
		Message:        event.Message,
		Source:         corev1.EventSource{Component: "platformd"},
		FirstTimestamp: metav1.NewTime(now),
		LastTimestamp:  metav1.NewTime(now),
		Count:          1,
	}, metav1.CreateOptions{})
	if err != nil {
		log.Debug("Could not store an event", "error", err)
	}
}

// ListEvents returns the events of a Run and its Records, oldest first.
func ListEvents(ctx context.Context, client *kube.Client[*corev1.Event], namespace, run string) ([]*corev1.Event, error) {
	events, err := client.List(ctx, namespace, metav1.ListOptions{LabelSelector: v1alpha1.RunLabel + "=" + run})
	slices.SortFunc(events, func(a, b *corev1.Event) int { return cmp.Compare(path.Ext(a.Name), path.Ext(b.Name)) })
	return events, kube.Explain(err, corev1.Resource("events"))
}
