//go:build e2e && long

package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// The other service is an agent with a key of its own, in front of a second bucket.
func TestAScheduledBackupRunsBeforeAndAfterARotationOfTheCA(t *testing.T) {
	freshInstall(t, "replicas=1")
	namespace, secretKey := newNamespace(t), rand.Text()
	for _, name := range []string{"media", "offsite", "restored"} {
		createBucket(t, namespace, name, "128Mi")
	}
	objects := map[string][]byte{"small": []byte("hello"), "large": bytes.Repeat([]byte(rand.Text()), 800_000)}
	media := openBucket(t, namespace, "media")
	for name, content := range objects {
		require.NoError(t, media.put(t.Context(), name, content))
	}

	kubectl(t, namespace, "create", "secret", "generic", "offsite", "--from-literal=key="+secretKey)
	startPod(t, namespace, "offsite", `
containers:
  - name: agent
    image: %q
    args: [bucket, agent, "--listen=0.0.0.0:9000", --key-file=/var/run/s3/key]
    envFrom: [{configMapRef: {name: offsite-s3-connection}}]
    env:
      - {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /var/run/s3/token}
      - {name: AWS_CA_BUNDLE, value: /var/run/s3/ca.crt}
    readinessProbe: {tcpSocket: {port: 9000}, periodSeconds: 1}
    volumeMounts: [{name: s3, mountPath: /var/run/s3}]
volumes:
  - name: s3
    projected:
      sources:
        - serviceAccountToken: {path: token, audience: system-s3-sts}
        - configMap: {name: offsite-s3-connection, items: [{key: S3_CA_CERT, path: ca.crt}]}
        - secret: {name: offsite}`, repository+":"+tag)
	waitFor(t, namespace, "pod/offsite", "condition=Ready")
	endpoint := "http://" + net.JoinHostPort(field(t, namespace, "pod/offsite", "{.status.podIP}"), "9000")
	place := "s3://" + namespace + "-offsite/media"

	const cronJob = "cronjob/platformd-backup-media"
	kubectl(t, systemNamespace, "create", "secret", "generic", "offsite", "--from-literal=BACKUP_ACCESS_KEY_ID=platformd", "--from-literal=BACKUP_SECRET_ACCESS_KEY="+secretKey)
	upgrade(t, append(prefixed("backups.media.", []string{
		"bucket=" + namespace + "/media", "to=" + place, "endpoint=" + endpoint, "secretName=offsite", "schedule=* * * * *",
	}), "replicas=1")...)
	waitFor(t, systemNamespace, cronJob, "jsonpath={.status.lastSuccessfulTime}")
	require.Contains(t, kubectl(t, systemNamespace, "logs", "--selector=platformd.dev/backup=media"), "2 copied")
	kubectl(t, systemNamespace, "patch", cronJob, `--patch={"spec": {"suspend": true}}`)

	t.Log("The kubelet brings the store a certificate of the next CA, and restarts nothing")
	pods := storePods(t)
	require.Contains(t, mustRun(t, platformd, "bucket", "rotate-ca", "--overlap=0s", "--wait"), "there is one CA")
	require.Equal(t, pods, storePods(t))
	media.Options().HTTPClient.(*http.Client).CloseIdleConnections()
	require.NoError(t, media.put(t.Context(), "later", nil), "a client that knows only the first CA")

	before := field(t, systemNamespace, cronJob, "{.status.lastSuccessfulTime}")
	kubectl(t, systemNamespace, "create", "job", "now", "--from="+cronJob)
	waitFor(t, systemNamespace, "job/now", "condition=Complete")
	require.Contains(t, kubectl(t, systemNamespace, "logs", "job/now"), "1 copied (0), 2 unchanged")
	eventually(t, "the CronJob counts a Job that was made from it", func() error {
		if last := field(t, systemNamespace, cronJob, "{.status.lastSuccessfulTime}"); last == before {
			return fmt.Errorf("its last success is still %s", last)
		}
		return nil
	})

	if os.Getenv("E2E_ROUTED") != "true" {
		t.Log("This machine cannot reach the other service, so nothing is restored")
		return
	}
	t.Log("A restore from this machine reaches STS and the store by port-forwards")
	t.Setenv("BACKUP_ACCESS_KEY_ID", "platformd")
	t.Setenv("BACKUP_SECRET_ACCESS_KEY", secretKey)
	require.Contains(t, mustRun(t, platformd, "bucket", "restore", "restored", "-n", namespace, "--from", place, "--endpoint", endpoint), "3 copied")
	restored := openBucket(t, namespace, "restored")
	for name, content := range objects {
		read, err := restored.get(t.Context(), name)
		require.NoError(t, err)
		require.True(t, bytes.Equal(content, read), name)
	}
}
