//go:build bench

package bench

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

func BenchmarkAgent(b *testing.B) {
	cluster := sandboxtest.New(b, sandbox.Options{})
	first := cluster.Daemon(b, "bucket", "sts")
	s := cluster.Space(b)
	s.Bucket("data", "8Gi")
	// Publish the pod's own address: the sandbox's stand-in for a Service is a relay, which would flatter the ratio.
	podIP := cluster.In(b, daemon.DefaultNamespace).Get(corev1.SchemeGroupVersion.WithResource("pods"), storev1.StoreName+"-0-0", "{.status.podIP}")
	endpoint := "https://" + podIP + ":3900"
	first.Stop()
	cluster.Daemon(b, "bucket", "sts", "--s3-endpoint="+endpoint)
	s.Await(corev1.SchemeGroupVersion.WithResource("configmaps"), "data"+bucketv1.ConnectionSuffix, "{.data.S3_ENDPOINT}", endpoint)
	bucket := s.Open("data", "data")
	sandboxtest.Eventually(b, func() error { return bucket.Write(b.Context(), "object", nil) })

	agent := bucket.Agent()
	throughAgent := route{bucket.HTTP(), "http://" + agent.Address + "/" + *bucket.Bucket, agent.Bucket.Key()}
	direct := route{bucket.HTTP(), bucket.Env[bucketv1.KeyEndpoint] + "/" + *bucket.Bucket, bucket.Key()}

	for _, size := range []struct {
		name             string
		bytes            int
		requests, rounds int
	}{{"4 KiB", 4 << 10, 50, 61}, {"1 MiB", 1 << 20, 5, 31}, {"64 MiB", 64 << 20, 1, 9}} {
		content := sandboxtest.Noise("content", size.bytes)
		version := uint64(0)
		send := func(r route, method string) error {
			if method == http.MethodGet {
				return r.do(method, "object", nil, 0)
			}
			version++ // Garage stores a block that it already has for nothing.
			for at := 0; at < len(content); at += 1 << 20 {
				binary.BigEndian.PutUint64(content[at:], version)
			}
			return r.do(method, "object", bytes.NewReader(content), int64(len(content)))
		}
		for _, method := range []string{http.MethodPut, http.MethodGet} {
			// The routes take turns, and the median round counts.
			var took [2][]time.Duration
			for range size.rounds {
				for i, r := range []route{throughAgent, direct} {
					took[i] = append(took[i], timed(func() {
						for range size.requests {
							require.NoError(b, send(r, method))
						}
					}))
				}
			}
			rate := func(i int) float64 { return float64(size.bytes*size.requests) / (1 << 20) / median(took[i]).Seconds() }
			report(b, figure{Name: "Agent: " + method + " of " + size.name, Value: rate(0), Against: "direct", Baseline: rate(1), Unit: "MiB/s", AtLeast: new(0.7)})
		}
	}

	require.NoError(b, throughAgent.do(http.MethodPut, "huge", io.LimitReader(rand.NewChaCha8([32]byte{}), 1<<30), 1<<30))
	require.NoError(b, throughAgent.do(http.MethodGet, "huge", nil, 0))
	const after = ", after all that and 1 GiB each way"
	report(b, figure{Name: "Agent: resident" + after, Value: memoryMiB(b, agent.PID(), "VmRSS"), Unit: "MiB", AtMost: new(20.0)})
	report(b, figure{Name: "Agent: resident without the shared binary" + after, Value: memoryMiB(b, agent.PID(), "RssAnon"), Unit: "MiB", AtMost: new(20.0)})
}
