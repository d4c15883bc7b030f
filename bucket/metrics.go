package bucket

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
)

var (
	bucketLabels = []string{"namespace", "name"}

	readyMetric        = prometheus.NewDesc("platformd_bucket_ready", "1 while a SystemBucket is Ready, else 0.", bucketLabels, nil)
	usedBytesMetric    = prometheus.NewDesc("platformd_bucket_used_bytes", "Total size of a bucket's objects.", bucketLabels, nil)
	quotaBytesMetric   = prometheus.NewDesc("platformd_bucket_quota_bytes", "A bucket's byte quota.", bucketLabels, nil)
	objectsMetric      = prometheus.NewDesc("platformd_bucket_objects", "Number of a bucket's objects.", bucketLabels, nil)
	quotaObjectsMetric = prometheus.NewDesc("platformd_bucket_quota_objects", "A bucket's object quota.", bucketLabels, nil)
)

// metrics reads the cache at each scrape, so a series goes when its bucket does.
type metrics struct {
	buckets *kube.Cache[*v1alpha1.SystemBucket]
}

// export is a leader's task, so that each series has one source.
func (m metrics) export(registry prometheus.Registerer) daemon.Task {
	return func(context.Context) error { return registry.Register(m) }
}

func (metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{readyMetric, usedBytesMetric, quotaBytesMetric, objectsMetric, quotaObjectsMetric} {
		out <- desc
	}
}

func (m metrics) Collect(out chan<- prometheus.Metric) {
	for _, b := range m.buckets.List() {
		send := func(desc *prometheus.Desc, value int64) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), b.Namespace, b.Name)
		}
		var ready int64
		if b.Usable() {
			ready = 1
		}
		send(readyMetric, ready)
		if b.Status.BucketID != "" {
			send(usedBytesMetric, b.Status.UsedBytes)
			send(quotaBytesMetric, b.Status.QuotaBytes)
			send(objectsMetric, b.Status.Objects)
			send(quotaObjectsMetric, b.Status.QuotaObjects)
		}
	}
}
