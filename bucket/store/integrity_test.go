package store_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/replica"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

const blockSize = 1 << 20

// newQuietSite is a site without a writer, so that a test knows every block.
func newQuietSite(t *testing.T, flags ...string) *site {
	t.Parallel()
	cluster := sandboxtest.New(t, sandbox.Options{})
	s := &site{Space: cluster.Space(t), t: t, system: cluster.In(t, daemon.DefaultNamespace), global: cluster.In(t, "")}
	s.restart(append(flags, "--store-poll=500ms", "--store-rpc-timeout=1m")...)
	s.awaitSettled()
	s.bucket = s.Bucket("data", "1Gi")
	return s
}

func (s *site) volumeOf(number int) string {
	return s.Node.ClaimDir(daemon.DefaultNamespace, member(number))
}

// blockFile waits for the file on a member's volume that holds this stretch of an object which does not compress.
func (s *site) blockFile(number int, content []byte, block int) (path string) {
	s.t.Helper()
	sandboxtest.Eventually(s.t, func() error {
		files, _ := filepath.Glob(filepath.Join(s.volumeOf(number), "blocks", "*", "*", "*.zst"))
		for _, path = range files {
			if stored, _ := os.ReadFile(path); bytes.Contains(stored, content[block*blockSize:][:64]) {
				return nil
			}
		}
		return fmt.Errorf("%s lacks the block", member(number))
	})
	return path
}

func flipBit(t *testing.T, path string) {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	content[len(content)/2] ^= 1
	require.NoError(t, os.WriteFile(path, content, 0o600))
}

// flipBitInDatabase changes text in the first member's database, while its pod is down. It works on a copy, in which no page is
// left in the write-ahead log.
func (s *site) flipBitInDatabase(text []byte) {
	require.NoError(s.t, s.Garage(s.t).Snapshot(s.t.Context()))
	copies, _ := filepath.Glob(filepath.Join(s.volumeOf(0), "meta", "snapshots", "*", "db.sqlite"))
	require.Len(s.t, copies, 1)
	content, err := os.ReadFile(copies[0])
	require.NoError(s.t, err)
	require.Equal(s.t, 1, bytes.Count(content, text))
	content[bytes.Index(content, text)] ^= 1

	defer s.Node.HoldRestarts()()
	process, runs := s.Node.Process(daemon.DefaultNamespace, member(0)+"-0")
	require.True(s.t, runs)
	require.NoError(s.t, syscall.Kill(-process.PID(), syscall.SIGKILL))
	s.await(v1alpha1.ConditionStorageReady, "False")
	database := filepath.Join(s.volumeOf(0), "meta", "db.sqlite")
	require.NoError(s.t, errors.Join(os.Remove(database+"-wal"), os.WriteFile(database, content, 0o600)))
}

func integrityOf(number int, field string) string {
	return fmt.Sprintf(`{.status.integrity[?(@.name=="%s")].%s}`, member(number), field)
}

func (s *site) awaitIntegrity(number int, field, pattern string) {
	s.t.Helper()
	s.global.Await(v1alpha1.Modules, v1alpha1.StoreName, integrityOf(number, field), pattern)
}

// verify returns the keys that the command names, and checks its exit code against them.
func (s *site) verify(args ...string) (keys []string) {
	s.t.Helper()
	out, progress, err := s.Platformd(s.t, append([]string{"bucket", "store", "verify", "--namespace", s.Name}, args...)...)
	for line := range strings.Lines(out) {
		if fields := strings.Split(line, `"`); len(fields) == 3 {
			keys = append(keys, fields[1])
		}
	}
	if len(keys) == 0 {
		require.NoError(s.t, err, progress)
		require.Contains(s.t, out, "no object is")
	} else {
		require.ErrorContains(s.t, err, "exit status 1", progress)
	}
	return keys
}

// readRange returns what arrived before the error, too.
func readRange(t *testing.T, b *sandboxtest.Bucket, key, span string) ([]byte, error) {
	request := &s3.GetObjectInput{Bucket: b.Bucket, Key: &key}
	if span != "" {
		request.Range = new("bytes=" + span)
	}
	object, err := b.GetObject(t.Context(), request)
	if err != nil {
		return nil, err
	}
	defer object.Body.Close()
	return io.ReadAll(object.Body)
}

func TestALoneReplicaNamesItsLostObjects(t *testing.T) {
	s := newQuietSite(t)
	other := s.Bucket("other", "64Mi")
	other.MustWrite("whole", sandboxtest.Noise("whole", 5000))
	content := map[string][]byte{"compressed": hex.AppendEncode(nil, sandboxtest.Noise("compressed", 50_000))}
	before := s.blocksOf(0)
	s.bucket.MustWrite("compressed", content["compressed"])
	hash := s.blocksOf(0).Difference(before).UnsortedList()[0]
	flipBit(t, filepath.Join(s.volumeOf(0), "blocks", hash[:2], hash[2:4], hash+".zst"))
	for _, key := range []string{"first", "later", "missing", "unread"} {
		content[key] = sandboxtest.Noise(key, blockSize+5000)
		s.bucket.MustWrite(key, content[key])
	}
	flipBit(t, s.blockFile(0, content["first"], 0))
	flipBit(t, s.blockFile(0, content["later"], 1))
	flipBit(t, s.blockFile(0, content["unread"], 1))
	require.NoError(t, os.Remove(s.blockFile(0, content["missing"], 1)))

	for _, test := range []struct{ key, span, code string }{
		{"compressed", "", "ObjectUnreadable"},
		{"first", "", "ObjectUnreadable"},
		{"first", "0-9", "ObjectUnreadable"},
		{"later", "", "unexpected EOF"},
		{"later", "0-1048600", "unexpected EOF"},
		{"later", "1048600-", "ObjectUnreadable"},
	} {
		arrived, err := readRange(t, s.bucket, test.key, test.span)
		require.ErrorContains(t, err, test.code, test)
		require.True(t, bytes.HasPrefix(content[test.key], arrived), test)
	}
	s.await(v1alpha1.ConditionReady, "False/ObjectsLost.* 3 corrupt and 0 missing")
	require.Equal(t, []string{"compressed", "first", "later"}, s.verify("--known"))

	// Only a scrub finds what nobody reads.
	require.Equal(t, []string{"compressed", "first", "later", "missing", "unread"}, s.verify("data"))
	require.Empty(t, s.verify("--known", "other"))
	require.Contains(t, s.Refused("bucket", "store", "verify", "absent"), `no bucket called "absent"`)
	_, err := readRange(t, s.bucket, "missing", "")
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	s.await(v1alpha1.ConditionIntegrityReady, "False/ObjectsLost.* 4 corrupt and 1 missing")
	s.awaitIntegrity(0, "lastScrubTime", "2")
	report, _, err := s.Platformd(t, "doctor")
	require.Error(t, err)
	require.Regexp(t, `fault +integrity system-s3-0 has damaged data: last scrub \w+ ago, .* 4 corrupt, 1 missing, 5 waiting`, report)

	metrics, err := http.Get("http://" + s.system.Get(pods, member(0)+"-0", "{.status.podIP}:") + strconv.Itoa(replica.HealthPort) + "/metrics")
	require.NoError(t, err)
	defer metrics.Body.Close()
	series, err := io.ReadAll(metrics.Body)
	require.NoError(t, err)
	require.Contains(t, string(series), "\nblock_corruption_counter 4\n")
	require.Contains(t, string(series), `platformd_gateway_requests_total{operation="GetObject",status="500"} 4`)

	s.bucket.MustWrite("first", content["first"])
	s.bucket.MustWrite("missing", content["missing"])
	s.bucket.MustWrite("later", []byte("other content"))
	for _, key := range []string{"compressed", "unread"} {
		_, err := s.bucket.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: s.bucket.Bucket, Key: &key})
		require.NoError(t, err)
	}
	s.awaitSettled()
	s.awaitIntegrity(0, "waitingBlocks", "0$")
	require.Empty(t, s.verify("--known"))
	s.bucket.Requires("first", content["first"])

	t.Log("An object among the metadata has no checksum but its ETag.")
	small := sandboxtest.Noise("small", 500)
	s.bucket.MustWrite("small one+", small)
	part, err := readRange(t, s.bucket, "small one+", "10-19")
	require.NoError(t, err)
	require.Equal(t, small[10:20], part)
	s.flipBitInDatabase(small[100:116])
	s.awaitSettled()
	for _, span := range []string{"", "100-109"} {
		_, err := readRange(t, s.bucket, "small one+", span)
		require.ErrorContains(t, err, "ObjectDamaged")
	}
	require.Equal(t, []string{"small one+"}, s.verify())
}
