package sts

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/platformd/platformd/shared/ledger"
)

const resultIssued = "Issued"

type requestMetrics struct {
	requests *prometheus.CounterVec
	duration prometheus.Histogram
}

func newRequestMetrics(registry prometheus.Registerer) *requestMetrics {
	m := &requestMetrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "platformd_sts_requests_total",
			Help: "Requests for a key, by result: Issued, or the error code of the refusal.",
		}, []string{"result"}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "platformd_sts_request_duration_seconds",
			Help:    "Time from the arrival of a request to its reply.",
			Buckets: prometheus.ExponentialBuckets(0.002, 2, 14),
		}),
	}
	// An alert on a rate needs the zero before the first event.
	for _, result := range []string{resultIssued, "LimitExceeded", "ServiceUnavailable"} {
		m.requests.WithLabelValues(result)
	}
	registry.MustRegister(m.requests, m.duration)
	return m
}

func (m *requestMetrics) observe(result string, took time.Duration) {
	m.requests.WithLabelValues(result).Inc()
	m.duration.Observe(took.Seconds())
}

func newRevokedKeysCounter(registry prometheus.Registerer) *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "platformd_sts_revoked_keys_total",
		Help: "Keys that STS revoked, by cause: GivenBack, PodEnded, TakenOver, GrantRemoved or AccountDeleted.",
	}, []string{"cause"})
	for _, why := range []cause{givenBack, podEnded, takenOver, grantRemoved, accountDeleted} {
		counter.WithLabelValues(string(why))
	}
	registry.MustRegister(counter)
	return counter
}

var (
	liveKeysDesc = prometheus.NewDesc("platformd_sts_live_keys",
		"Keys of a bucket that have neither expired nor been revoked. Every replica reports the same figure.", []string{"namespace", "name"}, nil)
	maxLiveKeysDesc = prometheus.NewDesc("platformd_sts_max_live_keys",
		"The most live keys that a bucket may have, unless its annotation says otherwise.", nil, nil)
	liveKeysLimitDesc = prometheus.NewDesc("platformd_sts_live_keys_limit",
		"The most live keys that this bucket may have.", []string{"namespace", "name"}, nil)
	lastKeyExpiryDesc = prometheus.NewDesc("platformd_sts_last_key_expiry_timestamp_seconds",
		"When the last of a bucket's live keys expires, or 0 if it has none.", []string{"namespace", "name"}, nil)
)

// Describe implements prometheus.Collector.
func (*ledgers) Describe(descs chan<- *prometheus.Desc) {
	descs <- liveKeysDesc
	descs <- maxLiveKeysDesc
	descs <- liveKeysLimitDesc
	descs <- lastKeyExpiryDesc
}

// Collect counts at the time of the scrape, since a key expires without any event.
func (l *ledgers) Collect(metrics chan<- prometheus.Metric) {
	metrics <- prometheus.MustNewConstMetric(maxLiveKeysDesc, prometheus.GaugeValue, float64(l.limits.standard))
	live := l.liveByBucketID()
	for _, bucket := range l.buckets.List() {
		if id := bucket.Status.BucketID; id != "" {
			metrics <- prometheus.MustNewConstMetric(liveKeysDesc, prometheus.GaugeValue, float64(len(live[id])), bucket.Namespace, bucket.Name)
			metrics <- prometheus.MustNewConstMetric(lastKeyExpiryDesc, prometheus.GaugeValue, lastExpirySeconds(live[id]), bucket.Namespace, bucket.Name)
			limit, _ := l.limits.of(bucket.Annotations) // An event has reported a bad annotation.
			metrics <- prometheus.MustNewConstMetric(liveKeysLimitDesc, prometheus.GaugeValue, float64(limit), bucket.Namespace, bucket.Name)
		}
	}
}

func lastExpirySeconds(keys []ledger.Entry) float64 {
	var last int64
	for _, key := range keys {
		last = max(last, key.Expires.Unix())
	}
	return float64(last)
}
