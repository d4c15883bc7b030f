package engine

import (
	"cmp"
	"context"
	"log/slog"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/pipeline/internal/records"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

// Home has the clients of the cluster that holds Runs, with their Records, Leases and Events. A Run's objects may be in
// other clusters: see Access.
type Home struct {
	Runs    *kube.Client[*v1alpha1.Run]
	Records *kube.Client[*v1alpha1.Record]
	Leases  *kube.Client[*coordinationv1.Lease]
	Events  *kube.Client[*corev1.Event]
}

// NewHome makes no request.
func NewHome(config *rest.Config) (*Home, error) {
	var h Home
	var errs [4]error
	h.Runs, errs[0] = kube.NewClient[*v1alpha1.Run](config, v1alpha1.Runs)
	h.Records, errs[1] = kube.NewClient[*v1alpha1.Record](config, v1alpha1.Records)
	h.Leases, errs[2] = kube.NewClient[*coordinationv1.Lease](config, coordinationv1.SchemeGroupVersion.WithResource("leases"))
	h.Events, errs[3] = kube.NewClient[*corev1.Event](config, corev1.SchemeGroupVersion.WithResource("events"))
	return &h, cmp.Or(errs[:]...)
}

// RecordsOf lists a Run's Records.
func (h *Home) RecordsOf(ctx context.Context, namespace, run string) ([]*v1alpha1.Record, error) {
	return records.NewStore(h.Records, namespace).List(ctx, run)
}

// WriteStatus stores a Run's status unless it is there already.
func (h *Home) WriteStatus(ctx context.Context, run *v1alpha1.Run, status v1alpha1.RunStatus) (*v1alpha1.Run, error) {
	if equality.Semantic.DeepEqual(run.Status, status) {
		return run, nil
	}
	return records.Patch(ctx, h.Runs, run, []records.Operation{records.Set("/status", status)}, "status")
}

// MarkEnded says for good that a program's Run is being torn down.
func (h *Home) MarkEnded(ctx context.Context, run *v1alpha1.Run) (*v1alpha1.Run, error) {
	if run.Spec.Program.Ended {
		return run, nil
	}
	return records.Patch(ctx, h.Runs, run, []records.Operation{records.Set("/spec/program/ended", true)})
}

// Announce logs an event about a Run or Record, and stores it as a Kubernetes Event. One that cannot be stored holds
// nothing up.
func (h *Home) Announce(ctx context.Context, log *slog.Logger, about kube.Object, run string, warning bool, reason, message string) {
	records.WriteEvent(ctx, h.Events, log, records.Event{About: about, Run: run, Warning: warning, Reason: reason, Message: message})
}

// EventsOf lists the events of a Run and its Records, oldest first.
func (h *Home) EventsOf(ctx context.Context, namespace, run string) ([]*corev1.Event, error) {
	return records.ListEvents(ctx, h.Events, namespace, run)
}

// Discard deletes a Run or Record whose work is done, and then releases its finalizer.
func Discard[T kube.Object](ctx context.Context, client *kube.Client[T], object T) error {
	return records.Discard(ctx, client, object)
}
