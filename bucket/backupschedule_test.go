package bucket_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

// The values are those of docs/backup.md. The sandbox runs no Job, so the test starts the CronJob's command itself.
func TestTheChartsScheduledBackup(t *testing.T) {
	r := newBackupRig(t, "64Mi")
	r.b.MustWrite("object", hello)
	system, cronJobs := r.In(t, daemon.DefaultNamespace), batchv1.SchemeGroupVersion.WithResource("cronjobs")
	const name = "platformd-backup-media"
	page, err := os.ReadFile("../docs/backup.md")
	require.NoError(t, err)
	values := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(page))[1]
	helm := exec.CommandContext(t.Context(), sandboxtest.Program(t, "helm"), "template", "../deploy/chart", "--namespace", system.Name, "--values=-", "--show-only=templates/backup.yaml")
	helm.Stdin = strings.NewReader(strings.NewReplacer("shop/", r.Name+"/", "https://s3.example.com", r.endpoint).Replace(values))
	manifests, err := helm.CombinedOutput()
	require.NoError(t, err, "%s", manifests)
	system.Put("%s", manifests)
	job, err := r.Kube.BatchV1().CronJobs(system.Name).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	pod := job.Spec.JobTemplate.Spec.Template.Spec

	t.Log("The pod is restricted, and may only read the bucket")
	strict := r.In(t, r.Namespace(t, map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}))
	strict.Put("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}", name)
	require.NoError(t, second(r.Kube.CoreV1().Pods(strict.Name).Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: pod}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})))
	for grant, allowed := range map[string]bool{"read": true, "write": false} {
		system.AwaitRight(name, authorizationv1.ResourceAttributes{Namespace: r.Name, Verb: "get", Group: buckets.Group, Resource: buckets.Resource, Subresource: grant, Name: "media"}, allowed)
	}

	connection := pod.Containers[0].EnvFrom[0].ConfigMapRef.Name
	system.Await(sandbox.ConfigMaps, connection, "{.data."+v1alpha1.KeyBucket+"}", *r.b.Bucket)
	token, err := r.Token(t.Context(), system.Name, pod.ServiceAccountName, v1alpha1.Audience)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(r.b.Env["AWS_WEB_IDENTITY_TOKEN_FILE"], []byte(token), 0o600))
	cmd := r.Command(t, pod.Containers[0].Args...)
	cmd.Env = append(append(r.b.Environ(), r.offsite.Environ()...), sandboxtest.RaceVariable())
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "1 copied")

	awaitMetrics := func(succeeded int64, since time.Time) {
		sandboxtest.Eventually(t, func() error {
			for metric, want := range map[string]int64{"last_success": succeeded, "due": since.Add(36 * time.Hour).Unix()} {
				series := fmt.Sprintf(`platformd_backup_%s_timestamp_seconds{cronjob=%q,name="media",namespace=%q}`, metric, name, r.Name)
				if got, found := sandboxtest.Metric(t.Context(), r.SharedDaemon(t), series); !found || int64(got) != want {
					return fmt.Errorf("%s is %f, not %d", series, got, want)
				}
			}
			return nil
		})
	}
	awaitMetrics(0, job.CreationTimestamp.Time)
	success := time.Now().Add(time.Hour)
	system.Patch(cronJobs, name, "status: {lastSuccessfulTime: %q}", success.UTC().Format(time.RFC3339))
	awaitMetrics(success.Unix(), success)
	system.Delete(cronJobs, name)
}
