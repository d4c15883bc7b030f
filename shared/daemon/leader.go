package daemon

import (
	"context"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/shared/kube"
)

// Leader is the replica that holds the Lease.
type Leader struct {
	Identity string   `json:"identity"`
	Parts    []string `json:"parts"`
}

func (l Leader) String() string { return l.Identity + " (" + strings.Join(l.Parts, ",") + ")" }

// holderOf parses what Leader.String wrote.
func holderOf(lease *coordinationv1.Lease) (leader Leader, held bool) {
	identity, parts, held := strings.Cut(strings.TrimSuffix(ptr.Deref(lease.Spec.HolderIdentity, ""), ")"), " (")
	return Leader{identity, strings.Split(parts, ",")}, held
}

// Leadership is what the Lease says about the replicas.
type Leadership struct {
	// Leader is nil if the Lease is free, or has run out by this machine's clock.
	Leader *Leader
	// PartsWithoutLeader do no work, because only followers run them.
	PartsWithoutLeader []string
}

// ReadLeadership reads the Lease.
func ReadLeadership(ctx context.Context, client kubernetes.Interface, namespace string) (Leadership, error) {
	const clockSlack = 5 * time.Second
	lease, err := client.CoordinationV1().Leases(namespace).Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Leadership{}, nil
	} else if err != nil {
		return Leadership{}, kube.Explain(err, coordinationv1.Resource("leases"))
	}
	leader, held := holderOf(lease)
	if !held || time.Since(renewTime(lease)) > leaseDuration(lease)+clockSlack {
		return Leadership{}, nil
	}
	return Leadership{Leader: &leader, PartsWithoutLeader: partsWithoutLeader(leader, candidatesOf(lease))}, nil
}

// FindLeader returns nil if the Lease is free, or has run out by this machine's clock.
func FindLeader(ctx context.Context, client kubernetes.Interface, namespace string) (*Leader, error) {
	leadership, err := ReadLeadership(ctx, client, namespace)
	return leadership.Leader, err
}
