package store

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

var (
	conditionMetric   = describeMetric("platformd_store_condition", "1 while a condition of the Module is True, else 0.", "condition", "reason")
	quorumMetric      = describeMetric("platformd_store_quorum", "1 while the store can read and write, else 0.")
	replicasMetric    = describeMetric("platformd_store_replicas", "Copies of each object that the store keeps.")
	readyMetric       = describeMetric("platformd_store_ready_replicas", "Copies that are whole and reachable.")
	askedMetric       = describeMetric("platformd_store_asked_bytes", "Sum of the sizes of all buckets.")
	provisionedMetric = describeMetric("platformd_store_provisioned_bytes", "Capacity of the smallest replica volume.")
	diskSizeMetric    = describeMetric("platformd_store_disk_size_bytes", "Size of the filesystem under a replica.", "member")
	diskFreeMetric    = describeMetric("platformd_store_disk_available_bytes", "Free space of the filesystem under a replica.", "member")

	corruptMetric         = describeMetric("platformd_store_corrupt_blocks", "Blocks of a replica that had wrong content and are not repaired yet.", "member")
	missingMetric         = describeMetric("platformd_store_missing_blocks", "Blocks that are gone from a replica and are not repaired yet.", "member")
	waitingMetric         = describeMetric("platformd_store_waiting_blocks", "Blocks that a replica has queued to fetch, check or free.", "member")
	failingMetric         = describeMetric("platformd_store_failing_blocks", "Blocks whose last resync failed, without those of unfinished uploads.", "member")
	corruptionsMetric     = describeMetric("platformd_store_corruptions_found", "Corrupt blocks that were ever found on a replica's volume.", "member")
	lastScrubMetric       = describeMetric("platformd_store_last_scrub_timestamp_seconds", "When a replica last finished a scrub, or 0.", "member")
	scrubDeadlineMetric   = describeMetric("platformd_store_scrub_deadline_timestamp_seconds", "When a replica's next scrub counts as late.", "member")
	lastSnapshotMetric    = describeMetric("platformd_store_last_snapshot_timestamp_seconds", "When a replica last took a snapshot of its metadata, or 0.", "member")
	snapshotFailingMetric = describeMetric("platformd_store_snapshot_failing", "1 if a replica's last snapshot failed, else 0.", "member")
	metadataDamagedMetric = describeMetric("platformd_store_metadata_damaged", "1 while a replica's metadata is damaged, else 0.", "member")
)

func describeMetric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// metrics reports the last reconcile as a whole, so a follower has no series and a member that has left leaves none.
type metrics struct {
	mu      sync.Mutex
	samples []prometheus.Metric
}

func newMetrics(registry prometheus.Registerer) (*metrics, error) {
	m := &metrics{}
	return m, registry.Register(m)
}

func (*metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		conditionMetric, quorumMetric, replicasMetric, readyMetric, askedMetric, provisionedMetric, diskSizeMetric, diskFreeMetric,
		corruptMetric, missingMetric, waitingMetric, failingMetric, corruptionsMetric,
		lastScrubMetric, scrubDeadlineMetric, lastSnapshotMetric, snapshotFailingMetric, metadataDamagedMetric,
	} {
		out <- desc
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	samples := m.samples
	m.mu.Unlock()
	for _, sample := range samples {
		out <- sample
	}
}

func (m *metrics) set(s v1alpha1.ModuleStatus, observed *topology.ObservedState, integrity integrityReport) {
	var samples []prometheus.Metric
	add := func(desc *prometheus.Desc, value int64, labels ...string) {
		samples = append(samples, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...))
	}
	for _, condition := range s.Conditions {
		isTrue := oneIf(condition.Status == metav1.ConditionTrue)
		add(conditionMetric, isTrue, condition.Type, condition.Reason)
		if condition.Type == v1alpha1.ConditionStorageReady {
			add(quorumMetric, isTrue)
		}
	}
	add(replicasMetric, int64(s.Replicas))
	add(readyMetric, int64(s.ReadyReplicas))
	add(askedMetric, s.AskedBytes)
	add(provisionedMetric, s.ProvisionedBytes)
	for _, member := range s.Cluster.Members {
		if node := observed.Of(member).Node; node != nil {
			add(diskSizeMetric, node.Disk.Total, member.Name)
			add(diskFreeMetric, node.Disk.Available, member.Name)
		}
	}
	for _, member := range s.Integrity {
		if member.Unchecked {
			continue
		}
		add(corruptMetric, member.CorruptBlocks, member.Name)
		add(missingMetric, member.MissingBlocks, member.Name)
		add(corruptionsMetric, member.CorruptionsFound, member.Name)
		add(lastScrubMetric, unixOrZero(member.LastScrubTime), member.Name)
		add(scrubDeadlineMetric, unixOrZero(member.ScrubDeadline), member.Name)
		add(lastSnapshotMetric, unixOrZero(member.LastSnapshotTime), member.Name)
		add(snapshotFailingMetric, oneIf(member.SnapshotProblem != ""), member.Name)
		add(metadataDamagedMetric, oneIf(member.MetadataDamage != ""), member.Name)
		if report := integrity.members[member.Name]; report != nil && report.Blocks != nil {
			add(waitingMetric, report.Blocks.Queued, member.Name)
			add(failingMetric, report.Blocks.Failing, member.Name)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.samples = samples
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func unixOrZero(t *metav1.Time) int64 {
	if t == nil {
		return 0
	}
	return t.Unix()
}
