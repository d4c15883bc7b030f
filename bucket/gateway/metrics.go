package gateway

import (
	"math"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	requests *prometheus.CounterVec
	duration *prometheus.HistogramVec
	refusals *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer, disk *diskGuard) metrics {
	f := promauto.With(registry)
	f.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "platformd_gateway_volume_headroom_bytes",
		Help: "Free space of this replica's volume above the floor. Writes are refused at zero.",
	}, func() float64 {
		volume, err := disk.measure()
		if err != nil {
			return math.NaN()
		}
		return float64(volume.Available - disk.floor())
	})
	return metrics{
		requests: f.NewCounterVec(prometheus.CounterOpts{
			Name: "platformd_gateway_requests_total",
			Help: "S3 requests by operation and HTTP status.",
		}, []string{"operation", "status"}),
		duration: f.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "platformd_gateway_request_duration_seconds",
			Help:    "Time from an S3 request's headers to the end of its reply.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"operation"}),
		refusals: f.NewCounterVec(prometheus.CounterOpts{
			Name: "platformd_gateway_refusals_total",
			Help: "S3 requests that the gateway itself refused, by S3 error code.",
		}, []string{"code"}),
	}
}
