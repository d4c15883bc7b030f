package bucket_test

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

func TestTheWideListingShowsABucketsLimits(t *testing.T) {
	s := newSpace(t)
	s.Bucket("logs", "64Mi")
	list := func(args ...string) string {
		args = append(args, "get", "sb", "--kubeconfig="+s.Kubeconfig, "--namespace="+s.Name, "--cache-dir="+t.TempDir())
		out, err := exec.CommandContext(t.Context(), sandboxtest.Program(t, "kubectl"), args...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	require.Regexp(t, `(?s)BYTE-LIMIT +OBJECT-LIMIT .* 67108864 +1024 `, list("-o=wide"))
	require.NotContains(t, list(), "LIMIT")
}

func TestAMetricSaysWhenTheLastLiveKeyEnds(t *testing.T) {
	s := newSpace(t)
	b, replica := s.Bucket("logs", "64Mi"), s.SharedDaemon(t)
	await := func(want int64) {
		sandboxtest.Eventually(t, func() error {
			got, found := sandboxtest.Metric(t.Context(), replica, `platformd_sts_last_key_expiry_timestamp_seconds{name="logs",namespace="`+s.Name+`"}`)
			if !found || int64(got) != want {
				return fmt.Errorf("the metric is %f, not %d", got, want)
			}
			return nil
		})
	}
	await(0)
	long, err := b.Exchange(b.Token(), 1800)
	require.NoError(t, err)
	short, err := b.Exchange(b.Token(), 900)
	require.NoError(t, err)
	await(long.Expiration.Unix())
	s.Run("bucket", "revoke", "logs", "--key="+*long.AccessKeyId)
	await(short.Expiration.Unix())
}
