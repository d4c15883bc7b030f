package sts

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/ledger"
)

// cause is why STS revoked a key.
type cause string

const (
	givenBack      cause = "GivenBack"
	podEnded       cause = "PodEnded"
	takenOver      cause = "TakenOver"
	grantRemoved   cause = "GrantRemoved"
	accountDeleted cause = "AccountDeleted"
)

// warnings has the causes that may break a running program, each with its explanation.
var warnings = map[cause]string{
	takenOver:      "the bucket is at its limit of live keys, and a holder with fewer asked for one",
	grantRemoved:   "it no longer has every grant that the key had",
	accountDeleted: "the ServiceAccount was deleted",
}

// revocationLog reports the keys that this replica has revoked.
type revocationLog struct {
	log     *slog.Logger
	events  record.EventRecorder
	buckets *kube.Cache[*v1alpha1.SystemBucket]
	count   *prometheus.CounterVec
}

func (r *revocationLog) record(key ledger.Entry, why cause) {
	r.count.WithLabelValues(string(why)).Inc()
	r.log.Info("Revoked a key", "keyID", key.KeyID, "subject", key.Subject, "cause", why)
}

// announce is record, with an event on the bucket where the holder may be surprised.
func (r *revocationLog) announce(name cache.ObjectName, key ledger.Entry, why cause) {
	r.record(key, why)
	bucket, exists := r.buckets.Get(name.Namespace, name.Name)
	if explanation, warn := warnings[why]; warn && exists {
		r.events.Eventf(bucket, corev1.EventTypeWarning, "KeyRevoked", "Revoked a key of %s: %s.", key.Subject, explanation)
	}
}
