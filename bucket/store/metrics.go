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

func (m *metrics) set(s v1alpha1.ModuleStatus, observed *topology.ObservedState) {
	var samples []prometheus.Metric
	add := func(desc *prometheus.Desc, value int64, labels ...string) {
		samples = append(samples, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...))
	}
	for _, condition := range s.Conditions {
		var isTrue int64
		if condition.Status == metav1.ConditionTrue {
			isTrue = 1
		}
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
	m.mu.Lock()
	defer m.mu.Unlock()
	m.samples = samples
}
