package storestatus

import (
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/platformd/platformd/bucket/internal/capacity"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
)

// SetFigures updates the counts of replicas and bytes. It reads the record and AskedBytes from the status.
func SetFigures(status *v1alpha1.ModuleStatus, observed *topology.ObservedState) {
	record := status.Cluster
	isReadyReplica := func(m v1alpha1.Member) bool { return topology.IsSource(m) && observed.IsServing(m) }
	status.Replicas = record.ReplicationFactor
	status.ReadyReplicas = int32(topology.Count(record.Members, isReadyReplica))
	status.ProvisionedBytes = smallestVolume(record, observed)
	if used := fullestVolume(record, observed); isWorthWriting(status.UsedBytes, used, status.ProvisionedBytes) {
		status.UsedBytes = used
	}
	status.Display = v1alpha1.Display{Asked: rounded(status.AskedBytes), Provisioned: rounded(status.ProvisionedBytes)}
	if status.UsedBytes != nil {
		status.Display.Used = rounded(*status.UsedBytes)
	}
}

// smallestVolume leaves out members that are joining or being replaced.
func smallestVolume(record v1alpha1.Cluster, observed *topology.ObservedState) (bytes int64) {
	for _, m := range topology.Filter(record.Members, topology.HasRole) {
		claim := observed.Of(m).Claim
		if !topology.KeepsSlot(m) || claim == nil {
			continue
		}
		if size := growth.Capacity(claim); bytes == 0 || size < bytes {
			bytes = size
		}
	}
	return bytes
}

// fullestVolume returns nil if the use of no volume is known.
func fullestVolume(record v1alpha1.Cluster, observed *topology.ObservedState) (bytes *int64) {
	for _, m := range topology.Filter(record.Members, topology.HasRole) {
		used, known := capacity.UsedBytes(observed.Of(m))
		if known && (bytes == nil || used > *bytes) {
			bytes = &used
		}
	}
	return bytes
}

// isWorthWriting ignores a change of under a thousandth of the volume. The size of Garage's database varies a little even
// when it is idle, which must not cause a write of the status on every reconcile.
func isWorthWriting(reported, used *int64, provisioned int64) bool {
	if reported == nil || used == nil {
		return true
	}
	change := max(*used-*reported, *reported-*used)
	return change > provisioned/1000
}

// rounded has at most four digits before its unit.
func rounded(bytes int64) *resource.Quantity {
	unit := int64(1)
	for bytes/unit >= 10_000 {
		unit *= 1024
	}
	return growth.Quantity((bytes + unit/2) / unit * unit)
}
