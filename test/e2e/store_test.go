//go:build e2e

package e2e

import (
	"bytes"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// A class that cannot expand, and volumes that fit in this machine's memory.
func TestOnAFullVolumeNoAcknowledgedWriteIsLost(t *testing.T) {
	freshInstall(t, "replicas=1", "store.reserve=48Mi", "store.step=32Mi", "store.floor=16Mi", "store.maxSize=2Gi", "extraArgs={--store-poll=2s}")
	namespace := newNamespace(t)
	createBucket(t, namespace, "media", "1Mi")
	claim := "pvc/" + storev1.StoreName + "-0"
	waitFor(t, systemNamespace, claim, "jsonpath={.status.capacity.storage}=64Mi")
	class := "storageclass/" + field(t, systemNamespace, claim, "{.spec.storageClassName}")
	kubectl(t, "", "patch", class, `--patch={"allowVolumeExpansion":false}`)
	t.Cleanup(func() { kubectl(t, "", "patch", class, `--patch={"allowVolumeExpansion":true}`) })
	createBucket(t, namespace, "media", "256Mi")
	waitFor(t, namespace, "systembucket/media", "jsonpath={.status.quotaBytes}=268435456")
	waitFor(t, systemNamespace, "module/system-s3", `jsonpath={.status.conditions[?(@.type=="CapacityReady")].reason}=CannotGrow`)

	bucket, content := openBucket(t, namespace, "media"), func(key string) []byte { return sandboxtest.Noise(key, 1<<20) }
	var mu sync.Mutex
	var acknowledged []string
	var refusals atomic.Int32
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := 0; i < 250 && refusals.Load() < 30; i++ {
		writers.Go(func() error {
			key := strconv.Itoa(i)
			// Recent writes count twice for a moment, so the last of the room is given out in several rounds.
			var outcome error
			_ = retry(func() error {
				outcome = bucket.put(t.Context(), key, content(key))
				if outcome != nil && strings.Contains(outcome.Error(), "nearly full") {
					return outcome
				}
				return nil
			})
			mu.Lock()
			defer mu.Unlock()
			switch {
			case outcome == nil:
				acknowledged = append(acknowledged, key)
			case strings.Contains(outcome.Error(), "The store has no room"):
				refusals.Add(1)
			default:
				return outcome
			}
			return nil
		})
	}
	require.NoError(t, writers.Wait())
	require.GreaterOrEqual(t, refusals.Load(), int32(30))
	require.Greater(t, len(acknowledged), 20)
	t.Logf("%d writes were acknowledged and %d refused", len(acknowledged), refusals.Load())
	for _, key := range acknowledged {
		got, err := bucket.get(t.Context(), key)
		require.NoError(t, err)
		require.True(t, bytes.Equal(content(key), got), key)
	}
	_, err := bucket.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: bucket.Bucket, Key: &acknowledged[0]})
	require.NoError(t, err)

	kubectl(t, "", "patch", class, `--patch={"allowVolumeExpansion":true}`)
	eventually(t, "writes pass on the larger volume", func() error { return bucket.put(t.Context(), "again", content("again")) })
}
