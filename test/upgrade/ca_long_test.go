//go:build long

package upgrade

import (
	"context"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/test/internal/release"
)

// The release makes the CA, and the store's pod runs the release throughout.
func TestARotationOfTheReleasesCASurvivesARollbackInEachPhase(t *testing.T) {
	released, today := release.Binary(t), sandboxtest.Binary(t)
	started, err := sandbox.Start(context.Background(), sandbox.Options{Dir: t.TempDir(), Platformd: released, Progress: os.Stderr})
	require.NoError(t, err)
	t.Cleanup(started.Stop)
	s := (&sandboxtest.Cluster{Sandbox: started}).Space(t)
	var running *sandbox.Daemon
	run := func(binary string) {
		if running != nil {
			running.Kill()
			s.DropLease(t)
		}
		running, err = s.StartDaemonFrom(binary, slices.Concat([]string{"bucket", "sts"}, releasedFlags)...)
		require.NoError(t, err)
		t.Cleanup(running.Stop)
		ctx, cancel := context.WithTimeout(t.Context(), sandboxtest.Patience)
		defer cancel()
		require.NoError(t, running.AwaitReady(ctx))
	}
	run(released)
	s.Bucket("data", "64Mi")
	pod := storePods(s)[0].UID

	run(today)
	require.Contains(t, s.Run("bucket", "rotate-ca"), "restart the clients that read the CA only at start")
	client := s.Open("data", "data")
	// Each call makes a bucket, for which the daemon must reach the store, and gets a key over new connections.
	requireServes := func(bucket string, certificates int) {
		t.Helper()
		fresh := s.Bucket(bucket, "64Mi")
		fresh.MustWrite("object", nil)
		require.Equal(t, certificates, strings.Count(fresh.Env[bucketv1.KeyCACert], "BEGIN CERTIFICATE"))
		_, err := client.S3().HeadBucket(t.Context(), &s3.HeadBucketInput{Bucket: client.Bucket})
		require.NoError(t, err, "a client that started in the overlap")
	}
	run(released)
	requireServes("overlapping", 2)

	t.Log("The pod is frozen, so it cannot take the new certificate, and the old CA must stay")
	run(today)
	gateway, runs := s.Node.Process(daemon.DefaultNamespace, storePods(s)[0].Name)
	require.True(t, runs)
	gateway.Signal(syscall.SIGSTOP)
	s.Run("bucket", "rotate-ca", "--overlap=0s")
	s.In(t, daemon.DefaultNamespace).AwaitEvent("CARotation: the new CA signs")
	running.Kill()
	gateway.Signal(syscall.SIGCONT)
	require.Contains(t, s.Run("bucket", "rotate-ca", "--status"), "the new CA signs")
	run(released)
	requireServes("retiring", 2)

	run(today)
	require.Contains(t, s.Run("bucket", "rotate-ca", "--status", "--wait"), "there is one CA")
	run(released)
	requireServes("rotated", 1)
	require.Equal(t, pod, storePods(s)[0].UID)
}
