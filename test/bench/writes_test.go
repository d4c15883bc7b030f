//go:build bench

package bench

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/status"
	"github.com/platformd/platformd/test/internal/release"
)

// BenchmarkWrites shows what plain writes pay for the locks that order them, against a gateway that has none.
func BenchmarkWrites(b *testing.B) {
	for _, replicas := range []int{1, 3} {
		b.Run(strconv.Itoa(replicas), func(b *testing.B) {
			name := map[int]string{1: "One replica: ", 3: "Three replicas: "}[replicas]
			today, released := startStore(b, sandboxtest.Binary(b), replicas), startStore(b, release.Binary(b), replicas)
			put := func(r route) func(int) error {
				return func(i int) error {
					content := sandboxtest.Noise(rand.Text(), 4<<10)
					return r.do(http.MethodPut, strconv.Itoa(i), bytes.NewReader(content), int64(len(content)))
				}
			}
			inTurn := func(n int, do func(int) error) time.Duration {
				return timed(func() {
					for i := range n {
						require.NoError(b, do(i))
					}
				})
			}
			atOnce := func(n int, do func(int) error) time.Duration { return inParallel(b, n, do) }
			// The two take turns, and the median round counts.
			compare := func(f figure, run func(int, func(int) error) time.Duration, measured, baseline func(int) error) {
				const requests, rounds = 48, 31
				var took [2][]time.Duration
				for range rounds {
					took[0] = append(took[0], run(requests, measured))
					took[1] = append(took[1], run(requests, baseline))
				}
				f.Value = requests / median(took[0]).Seconds()
				f.Baseline = requests / median(took[1]).Seconds()
				f.Unit = "/s"
				report(b, f)
			}
			const against = "the first release"
			compare(figure{Name: name + "plain PUT of 4 KiB", Against: against, AtLeast: new(0.9)}, inTurn, put(today.route), put(released.route))
			compare(figure{Name: name + "plain PUT of 4 KiB, in parallel", Against: against, AtLeast: new(0.9)}, atOnce, put(today.route), put(released.route))
			compare(figure{Name: name + "conditional PUT of 4 KiB", Against: "a plain one"}, inTurn, today.putIf(b, new("*")), today.putIf(b, nil))
		})
	}
}

// benchStore is a bucket, as one of its gateways serves it.
type benchStore struct {
	route
	bucket *sandboxtest.Bucket
}

// startStore returns a store whose pods run the given binary.
func startStore(b *testing.B, binary string, replicas int) benchStore {
	started, err := sandbox.Start(context.Background(), sandbox.Options{Dir: b.TempDir(), Platformd: binary, Progress: os.Stderr})
	require.NoError(b, err)
	b.Cleanup(started.Stop)
	cluster := &sandboxtest.Cluster{Sandbox: started}
	cluster.Daemon(b, "bucket", "sts", "--store-replicas="+strconv.Itoa(replicas))
	bucket := cluster.Through(cluster.Space(b).Bucket("data", "1Gi"), 0)
	cluster.In(b, "").Await(storev1.Modules, storev1.StoreName, "{.status.readyReplicas} "+sandbox.Condition(status.Ready), fmt.Sprint(replicas, " True"))
	sandboxtest.Eventually(b, func() error { return bucket.Write(b.Context(), "0", nil) })
	options := bucket.Options()
	return benchStore{route{options.HTTPClient.(*http.Client), *options.BaseEndpoint + "/" + *bucket.Bucket, bucket.Key()}, bucket}
}

func (s benchStore) putIf(b *testing.B, ifMatch *string) func(int) error {
	return func(i int) error {
		_, err := s.bucket.PutObject(b.Context(), &s3.PutObjectInput{
			Bucket: s.bucket.Bucket, Key: new(strconv.Itoa(i)), Body: bytes.NewReader(sandboxtest.Noise(rand.Text(), 4<<10)), IfMatch: ifMatch,
		})
		return err
	}
}
