package topology

import "github.com/platformd/platformd/bucket/store/v1alpha1"

// Connection has one node dial the peers that it does not see. Each direction is a connection of its own.
type Connection struct {
	From v1alpha1.Member
	To   []v1alpha1.Member
}

func missingConnections(record v1alpha1.Cluster, observed *ObservedState) []Connection {
	// Garage exits when a node with another replication factor connects, which isInCluster rules out.
	members := Filter(record.Members, observed.isInCluster(record))
	// A connected node reports itself healthy, so one that lacks metadata must be out of the Service before it connects.
	members = Filter(members, func(m v1alpha1.Member) bool { return MayServe(m) || !observed.Of(m).isInService() })

	var connections []Connection
	for _, m := range members {
		unseen := Filter(members, func(other v1alpha1.Member) bool { return !observed.sees(m, other) })
		if len(unseen) > 0 {
			connections = append(connections, Connection{From: m, To: unseen})
		}
	}
	return connections
}
