package bucket

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
)

// The chart puts these on the CronJob of each backup.
const (
	backupLabel         = "platformd.dev/backup"
	backupOfAnnotation  = "platformd.dev/backup-of"
	lateAfterAnnotation = "platformd.dev/late-after"
)

var (
	backupLabels = []string{"namespace", "name", "cronjob"}

	backupSuccessMetric = prometheus.NewDesc("platformd_backup_last_success_timestamp_seconds",
		"When a bucket's scheduled backup last succeeded, or 0 if it never has.", backupLabels, nil)
	backupDueMetric = prometheus.NewDesc("platformd_backup_due_timestamp_seconds",
		"When a bucket's scheduled backup is late: lateAfter from its last success, or else from its creation.", backupLabels, nil)
)

// backupMetrics reads the CronJobs' statuses. So a backup needs no right to report, and one that never starts shows too.
type backupMetrics struct {
	cronJobs *kube.Cache[*batchv1.CronJob]
}

func exportBackupMetrics(ctx context.Context, rt *daemon.Runtime) error {
	cronJobs, err := daemon.Watch[*batchv1.CronJob](ctx, rt, batchv1.SchemeGroupVersion.WithResource("cronjobs"), kube.Scope{Namespace: rt.Namespace, Labels: backupLabel})
	if err != nil {
		return err
	}
	rt.OnLeader("backup-metrics", func(context.Context) error { return rt.Metrics.Register(backupMetrics{cronJobs}) })
	return nil
}

func (backupMetrics) Describe(out chan<- *prometheus.Desc) {
	out <- backupSuccessMetric
	out <- backupDueMetric
}

func (m backupMetrics) Collect(out chan<- prometheus.Metric) {
	for _, job := range m.cronJobs.List() {
		namespace, name, _ := strings.Cut(job.Annotations[backupOfAnnotation], "/")
		// A value that does not parse counts as 0, so the backup is late and gets looked at.
		lateAfter, _ := time.ParseDuration(job.Annotations[lateAfterAnnotation])
		since, succeeded := job.CreationTimestamp.Time, int64(0)
		if last := job.Status.LastSuccessfulTime; last != nil {
			since, succeeded = last.Time, last.Unix()
		}
		out <- prometheus.MustNewConstMetric(backupSuccessMetric, prometheus.GaugeValue, float64(succeeded), namespace, name, job.Name)
		out <- prometheus.MustNewConstMetric(backupDueMetric, prometheus.GaugeValue, float64(since.Add(lateAfter).Unix()), namespace, name, job.Name)
	}
}
