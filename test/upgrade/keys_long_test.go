//go:build long

package upgrade

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/process"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/ledger"
	"github.com/platformd/platformd/test/internal/release"
)

func TestARevocationOutlastsTheReleasesDaemonAndGateway(t *testing.T) {
	released, today := release.Binary(t), sandboxtest.Binary(t)
	podBinary := filepath.Join(t.TempDir(), "platformd")
	require.NoError(t, process.Symlink(released, podBinary))
	started, err := sandbox.Start(context.Background(), sandbox.Options{Dir: t.TempDir(), Platformd: podBinary, Progress: os.Stderr})
	require.NoError(t, err)
	t.Cleanup(started.Stop)
	s := (&sandboxtest.Cluster{Sandbox: started}).Space(t)
	run := func(binary string, flags ...string) *sandbox.Daemon {
		d, err := s.StartDaemonFrom(binary, slices.Concat([]string{"bucket", "sts", "--max-live-keys=2"}, releasedFlags, flags)...)
		require.NoError(t, err)
		t.Cleanup(d.Stop)
		ctx, cancel := context.WithTimeout(t.Context(), sandboxtest.Patience)
		defer cancel()
		require.NoError(t, d.AwaitReady(ctx))
		return d
	}

	t.Log("Today's daemon revokes a key that the release's gateway goes on serving, and the command says so")
	first := run(today)
	b := s.Bucket("data", "64Mi")
	revoked := b.WithKey(b.Key().AccessKeyID, b.Key().SecretAccessKey)
	stdout, stderr, err := s.Platformd(t, "bucket", "revoke", "data", "--all", "--namespace="+s.Name)
	require.Error(t, err)
	require.Contains(t, stdout, "is too old to revoke keys")
	require.Contains(t, stderr, "update store.helperImage")
	revoked.MustWrite("object", nil)
	first.Stop()

	t.Log("The release's daemon rewrites the ledger, keeps the revocation and does not count it")
	second := run(released)
	var kept *sandboxtest.Bucket
	for range 2 {
		key, err := b.Exchange(b.Token(), 1800)
		require.NoError(t, err)
		kept = b.WithKey(*key.AccessKeyId, *key.SecretAccessKey)
	}
	keys, err := ledger.Read(t.Context(), s.Kube.CoreV1().ConfigMaps(daemon.DefaultNamespace), s.Get(bucketv1.SystemBuckets, "data", "{.status.bucketID}"))
	require.NoError(t, err)
	require.Len(t, keys.Revoked(time.Now()), 1)
	second.Stop()

	t.Log("Today's gateway refuses that key, and the release's keys end with their account")
	require.NoError(t, process.Symlink(today, podBinary))
	run(today, "--store-helper-image="+newHelperImage)
	awaitNewStorePods(s, 1)
	awaitRevoked := func(holder *sandboxtest.Bucket) {
		sandboxtest.Eventually(t, func() error {
			if err := holder.Write(t.Context(), "object", nil); err == nil || !strings.Contains(err.Error(), "was revoked") {
				return fmt.Errorf("the key is not refused as revoked: %w", err)
			}
			return nil
		})
	}
	awaitRevoked(revoked)
	sandboxtest.Eventually(t, func() error { return kept.Write(t.Context(), "object", nil) })
	s.Delete(corev1.SchemeGroupVersion.WithResource("serviceaccounts"), "data")
	awaitRevoked(kept)
}
