package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

func backupValues(name, bucket string) string {
	at := "backups." + name + "."
	return "--set=" + at + "bucket=" + bucket + "," + at + "to=s3://backups/" + name + "," + at + "secretName=offsite"
}

func TestEveryValueOfABackupReachesItsCronJob(t *testing.T) {
	t.Parallel()
	objects := render(t, "--values=testdata/everything.yaml")
	job := ofKind[batchv1.CronJob](t, objects, "CronJob")[0]
	require.Equal(t, "@hourly Europe/Berlin 3h", job.Spec.Schedule+" "+*job.Spec.TimeZone+" "+job.Annotations["platformd.dev/late-after"])
	require.True(t, *job.Spec.Suspend)
	pod := job.Spec.JobTemplate.Spec.Template.Spec
	container := pod.Containers[0]
	require.Equal(t, []string{
		"bucket", "backup", "media", "--namespace=default", "--to=s3://backups/media",
		"--endpoint=https://s3.offsite.example.com", "--region=eu-1", "--max-delete=80",
	}, container.Args)
	require.Contains(t, container.Env, corev1.EnvVar{Name: "NO_PROXY", Value: ".svc"})
	require.Equal(t, "1Gi", container.Resources.Limits.Memory().String())
	require.Equal(t, "pull", pod.ImagePullSecrets[0].Name)

	var admitting []string
	for _, policy := range ofKind[networkingv1.NetworkPolicy](t, objects, "NetworkPolicy") {
		if peer := policy.Spec.Ingress[0].From[0].PodSelector; peer != nil && peer.MatchLabels["app.kubernetes.io/name"] == job.Spec.JobTemplate.Spec.Template.Labels["app.kubernetes.io/name"] {
			admitting = append(admitting, policy.Spec.PodSelector.MatchLabels["app.kubernetes.io/name"])
		}
	}
	require.ElementsMatch(t, []string{"platformd", "system-s3"}, admitting)
}

func TestBackupsOfOneBucketShareItsConnection(t *testing.T) {
	t.Parallel()
	objects := render(t, backupValues("daily", "shop/media"), backupValues("local", "ops/logs"), backupValues("weekly", "shop/media"),
		"--set=backups.daily.region=a,backups.local.region=a,backups.weekly.region=a")
	var connections []string
	for _, job := range ofKind[batchv1.CronJob](t, objects, "CronJob") {
		connections = append(connections, job.Spec.JobTemplate.Spec.Template.Spec.Containers[0].EnvFrom[0].ConfigMapRef.Name)
	}
	require.Equal(t, []string{"shop.media-s3-copy", "logs-s3-connection", "shop.media-s3-copy"}, connections)
	copies := ofKind[corev1.ConfigMap](t, objects, "ConfigMap")
	require.Len(t, copies, 1)
	require.Equal(t, "platformd-backup-daily,platformd-backup-weekly", copies[0].Annotations["platformd.dev/service-accounts"])
}

func TestABackupThatCouldNotRunIsRefused(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"backups.a.suspend=false":              "set backups.a.endpoint, or for AWS backups.a.region",
		"backups.a.bucket=media":               "/backups/a/bucket",
		"backups.a.lateAfter=2d":               "/backups/a/lateAfter",
		"backups.a.region=a,sts.enabled=false": "need bucket.enabled and sts.enabled",
	} {
		out, err := helmTemplate(t, backupValues("a", "shop/media"), "--set="+setting)
		require.Error(t, err, setting)
		require.Contains(t, string(out), want)
	}
}
