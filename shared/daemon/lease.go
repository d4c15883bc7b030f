package daemon

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// observedLeases passes on each Lease that client-go's elector reads or writes. The elector itself reports only the
// holder, and a handover needs the annotations.
type observedLeases struct {
	coordination.LeaseInterface
	latest chan *coordinationv1.Lease
}

func observeLeases(leases coordination.LeaseInterface) observedLeases {
	return observedLeases{leases, make(chan *coordinationv1.Lease, 1)}
}

// Leases implements coordination.LeasesGetter, for the one namespace.
func (o observedLeases) Leases(string) coordination.LeaseInterface { return o }

func (o observedLeases) Get(ctx context.Context, name string, options metav1.GetOptions) (*coordinationv1.Lease, error) {
	return o.publish(o.LeaseInterface.Get(ctx, name, options))
}

func (o observedLeases) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return o.publish(o.LeaseInterface.Update(ctx, lease, options))
}

// publish replaces a Lease that nobody has taken yet. It never blocks, because the elector is the only sender.
func (o observedLeases) publish(lease *coordinationv1.Lease, err error) (*coordinationv1.Lease, error) {
	if err != nil {
		return lease, err
	}
	select {
	case <-o.latest:
	default:
	}
	o.latest <- lease.DeepCopy()
	return lease, nil
}
