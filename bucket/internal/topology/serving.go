package topology

import (
	"cmp"
	"slices"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// IsServing reports whether the Service sends clients to the member and it can answer them.
func (o *ObservedState) IsServing(m v1alpha1.Member) bool {
	state := o.Of(m)
	return MayServe(m) && o.Responds(m) && state.Node.HasQuorum && state.isReady() && state.isInService()
}

// Serving says through which members the store is used.
type Serving struct {
	// Gateways are all that serve. If there is none, the other fields are empty too.
	Gateways []v1alpha1.Member
	// Admin is the one through which buckets and keys are changed.
	Admin v1alpha1.Member
	// CaughtUp is set when Admin knows every bucket.
	CaughtUp bool
}

// WhoServes keeps the present admin, given by name, for as long as it serves: the same change made through two nodes
// can take effect twice. Otherwise it picks the member that has been ready longest.
func WhoServes(record v1alpha1.Cluster, observed *ObservedState, presentAdmin string) Serving {
	gateways := Filter(record.Members, observed.IsServing)
	if len(gateways) == 0 {
		return Serving{}
	}
	admin := slices.MaxFunc(gateways, func(a, b v1alpha1.Member) int { return cmp.Compare(observed.ReadyFor(a), observed.ReadyFor(b)) })
	for _, m := range gateways {
		if m.Name == presentAdmin {
			admin = m
		}
	}
	hasNoPeers := len(record.Members) == 1
	return Serving{Gateways: gateways, Admin: admin, CaughtUp: hasNoPeers || observed.Of(admin).CaughtUp}
}

// MinAvailable is the PodDisruptionBudget that lets a drain take one of three replicas. A lone replica needs none: it
// would block every drain.
func MinAvailable(record v1alpha1.Cluster) (pods int, needed bool) {
	// While a replacement serves beside the member that it replaces, three pods may be only two slots.
	pods = max(HighlyAvailable, Count(record.Members, MayServe)) - 1
	return pods, record.ReplicationFactor == HighlyAvailable
}
