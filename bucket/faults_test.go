package bucket_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	awssts "github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/platformd/platformd/bucket/garage"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/ledger"
)

// manyObjects is 20,000 with the build tag long.
var manyObjects = 2_500

// These break the daemon or Garage, so they take turns in a sandbox of their own.
func TestUnderFaults(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.New(t, sandbox.Options{})
	start := func(t *testing.T, args ...string) *sandbox.Daemon {
		cluster.DropLease(t)
		return cluster.Daemon(t, append(args, daemonArgs...)...)
	}
	for _, test := range []struct {
		name string
		run  func(*testing.T, *sandboxtest.Space, starter)
	}{
		{"changes by hand are undone, old uploads removed, and a vanished bucket made again", changesByHand},
		{"a vanished bucket is reported as missing before it is made again", missingBucket},
		{"200 racing requests on two replicas mint 50 keys, and a restart forgets none", keyLimit},
		{"a reply of 500 from Garage makes no second bucket", lyingGarage},
		{"a quota that is written into the status grows nothing", forgedQuotas},
		{"a slow admin call holds up no health probe", slowAdminCall},
		{"a bucket that cannot be read does not keep the others from being read", unreadableBucket},
		{"a large deletion resumes after kill -9", largeDeletion},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, cluster.Space(t), start) })
	}
}

type starter func(t *testing.T, args ...string) *sandbox.Daemon

func idOf(t *testing.T, s *sandboxtest.Space, name string) accesskey.BucketID {
	id, err := accesskey.ParseBucketID(s.Get(buckets, name, "{.status.bucketID}"))
	require.NoError(t, err)
	return id
}

func changesByHand(t *testing.T, s *sandboxtest.Space, start starter) {
	start(t, "--bucket-upload-expiry=2s")
	b, ctx := s.Bucket("logs", "64Mi"), t.Context()
	admin, id := s.Garage(t), idOf(t, s, "logs")
	beginUpload(t, b, "abandoned")
	require.NoError(t, second(admin.SetQuotas(ctx, id, 1<<40, 1)))
	sandboxtest.Eventually(t, func() error {
		stored, err := admin.Bucket(ctx, id)
		if err == nil && (*stored.Quotas.MaxSize != 64<<20 || *stored.Quotas.MaxObjects != 1024 || stored.UnfinishedUploads > 0) {
			return fmt.Errorf("the store has %+v", stored)
		}
		return err
	})

	require.NoError(t, admin.DeleteBucket(ctx, id))
	s.AwaitEvent("Warning BucketRecreated")
	s.AwaitCondition(buckets, "logs", "Ready", "True")
	require.NotEqual(t, id, idOf(t, s, "logs"))
}

func missingBucket(t *testing.T, s *sandboxtest.Space, start starter) {
	first := start(t)
	s.Bucket("logs", "64Mi")
	id := idOf(t, s, "logs")
	first.Stop()
	require.NoError(t, s.Garage(t).DeleteBucket(t.Context(), id))

	s.DropLease(t)
	s.Daemon(t, append(slices.Clone(daemonArgs), "--bucket-recheck=1h")...)
	s.AwaitCondition(buckets, "logs", "Ready", "False/BucketMissing: .*after 1h")
	require.Equal(t, "InProgress "+id.String(), s.Get(buckets, "logs", "{.status.phase} {.status.bucketID}"))
	require.True(t, garage.IsNotFound(second(s.Garage(t).BucketByAlias(t.Context(), s.Name+"-logs"))))
	s.Delete(buckets, "logs")
	s.AwaitGone(buckets, "logs")
}

func keyLimit(t *testing.T, s *sandboxtest.Space, start starter) {
	replicas := []*sandbox.Daemon{start(t), s.Daemon(t, daemonArgs...)}
	b := s.Bucket("logs", "64Mi")
	token := b.Token()
	ask := func(i int) error {
		return second(b.Exchange(token, 1800, func(o *awssts.Options) { o.BaseEndpoint = &replicas[i%len(replicas)].STSEndpoint }))
	}
	brief, err := b.Exchange(token, 1)
	require.NoError(t, err)
	<-time.After(time.Until(*brief.Expiration))

	// A replica that has had the ledger to itself stops reading it, and must still notice what others do to it.
	system, id := s.In(t, daemon.DefaultNamespace), s.Get(buckets, "logs", "{.status.bucketID}")
	inTurn := func(wanted int, order ...int) {
		for _, replica := range order {
			require.NoError(t, ask(replica))
		}
		keys, err := ledger.Read(t.Context(), s.Kube.CoreV1().ConfigMaps(system.Name), id)
		require.NoError(t, err)
		require.Len(t, keys.Entries, wanted, "an expired key holds no slot, and every other does")
	}
	inTurn(8, 0, 0, 0, 1, 0, 0, 0, 0)
	system.Delete(sandbox.ConfigMaps, ledger.ConfigMapName(id))
	inTurn(1, 0)
	system.Delete(sandbox.ConfigMaps, ledger.ConfigMapName(id))

	require.Equal(t, map[string]int{"ok": 50, "429 LimitExceeded": 150}, race(200, ask))

	for _, replica := range replicas {
		replica.Kill()
	}
	replicas = []*sandbox.Daemon{start(t)}
	require.Regexp(t, `^429 LimitExceeded: .*a slot frees at .*:logs holds the most \(50\)`, outcome(ask(0)))
	live, _ := sandboxtest.Metric(t.Context(), replicas[0], `platformd_sts_live_keys{name="logs",namespace="`+s.Name+`"}`)
	require.EqualValues(t, 50, live)
}

func lyingGarage(t *testing.T, s *sandboxtest.Space, start starter) {
	first := start(t)
	s.Bucket("earlier", "64Mi")
	first.Stop()
	before, err := s.Garage(t).ListBuckets(t.Context())
	require.NoError(t, err)
	// Each kind of call fails twice: first without effect, and then after it has taken effect.
	var mu sync.Mutex
	calls := map[string]int{}
	interposeGarage(t, s, func(request *http.Request) (forward, fail bool) {
		mu.Lock()
		defer mu.Unlock()
		call := path.Base(request.URL.Path)
		calls[call]++
		lies := strings.Contains(call, "Bucket") || call == "ImportKey"
		return !lies || calls[call] != 1, lies && calls[call] <= 2
	})
	start(t)
	b := s.Bucket("logs", "64Mi")
	sandboxtest.Eventually(t, func() error { return b.Write(t.Context(), "object", hello) })
	mu.Lock()
	require.GreaterOrEqual(t, calls["CreateBucket"], 2, "the faults were not met")
	mu.Unlock()
	sandboxtest.Eventually(t, func() error {
		after, err := s.Garage(t).ListBuckets(t.Context())
		if err == nil {
			require.Len(t, after, len(before)+1)
		}
		return err
	})
}

func slowAdminCall(t *testing.T, s *sandboxtest.Space, start starter) {
	first := start(t)
	s.Bucket("logs", "64Mi")
	first.Stop()
	var slowCalls, overtaking atomic.Int32
	interposeGarage(t, s, func(request *http.Request) (forward, fail bool) {
		switch path.Base(request.URL.Path) {
		case "ListBuckets":
			slowCalls.Add(1)
			defer slowCalls.Add(-1)
			<-request.Context().Done()
		case "GetClusterLayoutHistory": // The last question of a probe.
			if slowCalls.Load() > 0 {
				overtaking.Add(1)
			}
		}
		return true, false
	})
	start(t)
	sandboxtest.Eventually(t, func() error {
		require.Equal(t, "Serving", s.In(t, "").Get(storev1.Modules, storev1.StoreName, `{.status.conditions[?(@.type=="StorageReady")].reason}`))
		if overtaking.Load() < 3 {
			return errors.New("the probes wait for the slow call")
		}
		return nil
	})
}

func unreadableBucket(t *testing.T, s *sandboxtest.Space, start starter) {
	first := start(t)
	s.Bucket("unreadable", "64Mi")
	b := s.Bucket("logs", "64Mi")
	first.Stop()
	unreadable := idOf(t, s, "unreadable").String()
	var failures atomic.Int32
	interposeGarage(t, s, func(request *http.Request) (forward, fail bool) {
		if request.URL.Query().Get("id") != unreadable {
			return true, false
		}
		failures.Add(1)
		return false, true
	})
	start(t)
	sandboxtest.Eventually(t, func() error {
		if failures.Load() == 0 {
			return errors.New("the daemon has not tried to read the bucket")
		}
		return nil
	})
	// A bucket that has never been read is read whatever the order, so it takes a second object to tell.
	for count := 1; count <= 2; count++ {
		b.MustWrite(strconv.Itoa(count), hello)
		s.Await(buckets, "logs", "{.status.objects}", strconv.Itoa(count))
	}
}

// interposeGarage puts a proxy in place of Garage's admin socket.
func interposeGarage(t *testing.T, s *sandboxtest.Space, decide func(*http.Request) (forward, fail bool)) {
	socket := s.StoreSocket(t, "admin.sock")
	require.NoError(t, os.Rename(socket, socket+".real"))
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	var reached atomic.Int32
	behind := &httputil.ReverseProxy{
		Transport: garage.SocketTransport(socket + ".real"), ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "garage" },
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "stall" {
			reached.Add(1)
			<-t.Context().Done()
			return
		}
		switch forward, fail := decide(r); {
		case !fail:
			behind.ServeHTTP(w, r)
			return
		case forward:
			behind.ServeHTTP(httptest.NewRecorder(), r)
		}
		http.Error(w, "injected", http.StatusInternalServerError)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		require.NoError(t, os.Rename(socket+".real", socket))
	})

	// The gateway has connections to the real socket. Requests that never end use them up.
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	token := s.Root(t).AdminToken()
	sandboxtest.Eventually(t, func() error {
		if reached.Load() >= 3 {
			return nil
		}
		endless, _ := io.Pipe()
		context.AfterFunc(t.Context(), func() { _ = endless.Close() })
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.S3Endpoint()+garage.AdminRoute+"/v2/ConnectClusterNodes?stall", endless)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		go func() { _, _ = client.Do(request) }()
		return errors.New("the gateway still has an old connection")
	})
}

func largeDeletion(t *testing.T, s *sandboxtest.Space, start starter) {
	first, ctx := start(t), t.Context()
	b := s.Bucket("logs", "2Gi")
	id := idOf(t, s, "logs")
	var puts errgroup.Group
	puts.SetLimit(8)
	for i := range manyObjects {
		puts.Go(func() error { return b.Write(ctx, strconv.Itoa(i), hello) })
	}
	require.NoError(t, puts.Wait())
	for _, name := range append([]string{"bell\a", "line\nbreak", " ", "plus+%20"}, awkwardNames...) {
		b.MustWrite(name, hello)
	}
	for _, name := range awkwardNames {
		require.NoError(t, second(putPart(ctx, b, name, beginUpload(t, b, name), 1, hello)))
	}

	s.Delete(buckets, "logs")
	sandboxtest.Eventually(t, func() error {
		if got := outcome(second(b.Read(ctx, strconv.Itoa(999)))); !strings.HasPrefix(got, "403 ") {
			return fmt.Errorf("a live key is not cut off: %s", got)
		}
		return nil
	})
	first.Kill()
	stored, err := s.Garage(t).Bucket(ctx, id)
	require.NoError(t, err, "the deletion ended before the kill")
	require.Positive(t, stored.Objects)

	start(t)
	s.AwaitGone(buckets, "logs")
	require.True(t, garage.IsNotFound(second(s.Garage(t).Bucket(ctx, id))))
}
