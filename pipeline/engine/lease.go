package engine

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// The Lease of a program's Run.
const (
	DefaultLeaseDuration = 15 * time.Second
	DefaultAbandonAfter  = 15 * time.Minute
	// DaemonHolder holds the Lease of a Run that the daemon has taken over. It is never given back.
	DaemonHolder = "platformd"
)

// Lease returns a Run's Lease, or nil if it has none.
func (h *Home) Lease(ctx context.Context, namespace, run string) (*coordinationv1.Lease, error) {
	lease, err := h.Leases.In(namespace).Get(ctx, v1alpha1.LeaseName(run), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return lease, err
}

// Holder names who has a Lease, which may be nil.
func Holder(lease *coordinationv1.Lease) string {
	if lease == nil {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// LeaseDuration is how long the holder of a Lease may write without renewing it.
func LeaseDuration(lease *coordinationv1.Lease) time.Duration {
	if lease == nil || lease.Spec.LeaseDurationSeconds == nil {
		return DefaultLeaseDuration
	}
	return time.Duration(*lease.Spec.LeaseDurationSeconds) * time.Second
}

// TakeLease takes or renews a Run's Lease. It fails if that is no longer as seen, which may be nil.
func (h *Home) TakeLease(ctx context.Context, namespace, run string, seen *coordinationv1.Lease, holder string, duration time.Duration) (*coordinationv1.Lease, error) {
	spec := coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(duration / time.Second)), RenewTime: new(metav1.NowMicro())}
	if seen == nil {
		name := metav1.ObjectMeta{Name: v1alpha1.LeaseName(run), Labels: map[string]string{v1alpha1.RunLabel: run}}
		return h.Leases.In(namespace).Create(ctx, &coordinationv1.Lease{ObjectMeta: name, Spec: spec}, metav1.CreateOptions{})
	}
	return h.Leases.In(namespace).Update(ctx, &coordinationv1.Lease{ObjectMeta: seen.ObjectMeta, Spec: spec}, metav1.UpdateOptions{})
}

// DropLease deletes a Run's Lease if holder has it.
func (h *Home) DropLease(ctx context.Context, namespace, run, holder string) error {
	lease, err := h.Lease(ctx, namespace, run)
	if err != nil || Holder(lease) != holder {
		return err
	}
	err = h.Leases.In(namespace).Delete(ctx, lease.Name, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
