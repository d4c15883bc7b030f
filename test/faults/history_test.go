//go:build long

package faults

import (
	"bytes"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// call is a request about one object. An object's state is its ETag, and "" while there is none.
type call struct {
	key string
	// way is how the object is written or read.
	way string
	// leaves is the state after a write that succeeds.
	leaves   string
	ifAbsent bool
	ifMatch  string
}

const (
	// unknown is the status of a write that may take effect at any later time, or never.
	unknown = 0
	get     = "get"
)

type answer struct {
	status int
	// etag is what a get has found.
	etag string
}

// register is how S3 treats one object.
var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		etag, c, a := state.(string), input.(call), output.(answer)
		if c.way == get {
			return a.etag == etag, etag
		}
		status := http.StatusOK
		switch {
		case c.ifMatch != "" && etag == "":
			status = http.StatusNotFound
		case c.ifMatch != "" && etag != c.ifMatch, c.ifAbsent && etag != "":
			status = http.StatusPreconditionFailed
		default:
			etag = c.leaves
		}
		return a.status == status || a.status == unknown, etag
	},
	DescribeOperation: func(input, output any) string { return fmt.Sprintf("%+v: %+v", input, output) },
}

// history has clients write a few objects in every way at once, and records what each was told.
type history struct {
	t    *testing.T
	keys []string
	// withGets is for a lone replica. On three, Garage lets a read find a write in flight that the next read misses.
	withGets bool
	start    time.Time
	stopping atomic.Bool
	clients  sync.WaitGroup
	// wins counts, for each gateway, the conditional writes that have succeeded through it.
	wins []atomic.Int64

	mu         sync.Mutex
	operations map[string][]porcupine.Operation
}

// startHistory runs two clients on each gateway, and at least four.
func startHistory(t *testing.T, name string, seed uint64, gateways ...*sandboxtest.Bucket) *history {
	h := &history{
		t: t, keys: []string{name + "/a", name + "/b", name + "/c"}, withGets: len(gateways) == 1, start: time.Now(),
		wins: make([]atomic.Int64, len(gateways)), operations: map[string][]porcupine.Operation{},
	}
	for id := range max(4, 2*len(gateways)) {
		at := id % len(gateways)
		c := &client{history: h, id: id, bucket: gateways[at], wins: &h.wins[at], random: rand.New(rand.NewPCG(seed, uint64(id))), seen: map[string]string{}}
		h.clients.Go(c.run)
	}
	t.Cleanup(h.stop)
	return h
}

func (h *history) stop() {
	h.stopping.Store(true)
	h.clients.Wait()
}

// awaitWins waits until more conditional writes have succeeded through each of these gateways.
func (h *history) awaitWins(gateways ...int) {
	h.t.Helper()
	goals := map[int]int64{}
	for _, at := range gateways {
		goals[at] = h.wins[at].Load() + 8
	}
	for at, goal := range goals {
		sandboxtest.Eventually(h.t, func() error {
			if h.wins[at].Load() < goal {
				return fmt.Errorf("too few conditional writes succeed through gateway %d", at)
			}
			return nil
		})
	}
}

// check stops the clients, and returns how many operations had each status.
func (h *history) check() map[int]int {
	h.t.Helper()
	h.stop()
	counts := map[int]int{}
	for key, operations := range h.operations {
		for _, operation := range operations {
			counts[operation.Output.(answer).status]++
		}
		result, info := porcupine.CheckOperationsVerbose(register, operations, sandboxtest.Patience)
		if result != porcupine.Ok {
			page := filepath.Join(os.TempDir(), "platformd-history-"+strings.ReplaceAll(key, "/", "-")+".html")
			require.NoError(h.t, porcupine.VisualizePath(register, info, page))
			require.Failf(h.t, "a history is not shown to be linearizable", "that of %s is %s; see %s", key, result, page)
		}
	}
	return counts
}

type client struct {
	*history
	id     int
	bucket *sandboxtest.Bucket
	wins   *atomic.Int64
	random *rand.Rand
	serial int
	// seen has the last ETag that this client knows of each object.
	seen map[string]string
}

func (c *client) run() {
	for pace := time.Tick(20 * time.Millisecond); !c.stopping.Load(); <-pace {
		ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
		reached := c.step(ctx, c.keys[c.random.IntN(len(c.keys))])
		cancel()
		if !reached {
			// Each write with an unknown outcome doubles the checker's work, so the client first sees the gateway answer.
			for !c.stopping.Load() && c.read(c.keys[0]) != nil {
				<-pace
			}
		}
	}
}

func (c *client) read(key string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	began := time.Since(c.start)
	object, err := c.bucket.HeadObject(ctx, &s3.HeadObjectInput{Bucket: c.bucket.Bucket, Key: &key})
	found := answer{status: statusOf(err)}
	switch found.status {
	case http.StatusOK:
		found.etag = *object.ETag
	case http.StatusNotFound:
	default:
		return err
	}
	c.seen[key] = found.etag
	if c.withGets {
		c.record(call{key: key, way: get}, found, began)
	}
	return nil
}

var ways = []string{"put", "put", "put", "stream", "copy", "multipart", "delete", "delete"}

// step makes one write, and reports whether the gateway could serve.
func (c *client) step(ctx context.Context, key string) bool {
	if c.random.IntN(20) == 0 {
		// This stores the object again and is left out of the history, in which it must change nothing.
		tags := &s3types.Tagging{TagSet: []s3types.Tag{{Key: new("serial"), Value: new(fmt.Sprint(c.id, "/", c.serial))}}}
		_, _ = c.bucket.PutObjectTagging(ctx, &s3.PutObjectTaggingInput{Bucket: c.bucket.Bucket, Key: &key, Tagging: tags})
	}
	write := call{key: key, way: ways[c.random.IntN(len(ways))]}
	switch roll := c.random.IntN(5); {
	case roll == 0:
	case roll < 3 && write.way != "delete":
		write.ifAbsent = true
	default:
		if c.read(key) != nil {
			return false
		}
		write.ifMatch = c.seen[key]
	}
	send, err := c.prepare(ctx, &write)
	if err != nil {
		return statusOf(err) == http.StatusNotFound
	}

	began := time.Since(c.start)
	err = send()
	status := statusOf(err)
	switch {
	case status == http.StatusConflict, uploadWasEnded(err):
		// These change nothing. If one did, the history would have an ETag that nobody wrote.
		return true
	case status == http.StatusServiceUnavailable && strings.Contains(err.Error(), "Nothing was written"), neverConnected(err):
		return false
	case status >= http.StatusInternalServerError:
		status = unknown
	}
	assert.Contains(c.t, []int{unknown, http.StatusOK, http.StatusNotFound, http.StatusPreconditionFailed}, status, "%+v: %v", write, err)
	c.record(write, answer{status: status}, began)
	if status == http.StatusOK && (write.ifAbsent || write.ifMatch != "") {
		c.wins.Add(1)
	}
	return status != unknown
}

// prepare does all of a write that changes nothing yet, and sets what it leaves. No two writes have the same content.
func (c *client) prepare(ctx context.Context, write *call) (send func() error, _ error) {
	b, key := c.bucket, &write.key
	var ifMatch, ifNoneMatch *string
	if write.ifMatch != "" {
		ifMatch = &write.ifMatch
	}
	if write.ifAbsent {
		ifNoneMatch = new("*")
	}
	c.serial++
	size := []int{32, 5000}[c.random.IntN(2)] // Garage stores the first beside the name, and the second as a block.
	if write.way == "stream" {
		size = []int{100_000, 1_200_000}[c.random.IntN(2)]
	}
	content := sandboxtest.Noise(fmt.Sprint(write.key, c.id, "/", c.serial), size)
	sum := md5.Sum(content)
	write.leaves = fmt.Sprintf(`"%x"`, sum)

	switch write.way {
	case "delete":
		write.leaves = ""
		return func() error {
			return errorOf(b.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.Bucket, Key: key, IfMatch: ifMatch}))
		}, nil
	case "copy":
		source := fmt.Sprintf("%s.source/%d/%d", write.key, c.id, c.serial)
		return func() error {
			return errorOf(b.CopyObject(ctx, &s3.CopyObjectInput{Bucket: b.Bucket, Key: key, CopySource: new(*b.Bucket + "/" + source), IfMatch: ifMatch, IfNoneMatch: ifNoneMatch}))
		}, b.Write(ctx, source, content)
	case "multipart":
		write.leaves = fmt.Sprintf(`"%x-1"`, md5.Sum(sum[:]))
		upload, err := b.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: b.Bucket, Key: key})
		if err != nil {
			return nil, err
		}
		part, err := b.UploadPart(ctx, &s3.UploadPartInput{Bucket: b.Bucket, Key: key, UploadId: upload.UploadId, PartNumber: new(int32(1)), Body: bytes.NewReader(content)})
		return func() error {
			return errorOf(b.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
				Bucket: b.Bucket, Key: key, UploadId: upload.UploadId, IfMatch: ifMatch, IfNoneMatch: ifNoneMatch,
				MultipartUpload: &s3types.CompletedMultipartUpload{Parts: []s3types.CompletedPart{{ETag: part.ETag, PartNumber: new(int32(1))}}},
			}))
		}, err
	default:
		return func() error {
			return errorOf(b.PutObject(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: key, Body: bytes.NewReader(content), IfMatch: ifMatch, IfNoneMatch: ifNoneMatch}))
		}, nil
	}
}

func (c *client) record(input call, output answer, began time.Duration) {
	operation := porcupine.Operation{ClientId: c.id, Input: input, Output: output, Call: int64(began), Return: int64(time.Since(c.start))}
	if output.status == unknown {
		operation.Return = math.MaxInt64
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.operations[input.key] = append(c.operations[input.key], operation)
}

func errorOf[T any](_ T, err error) error { return err }

func statusOf(err error) int {
	if err == nil {
		return http.StatusOK
	}
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.HTTPStatusCode() >= http.StatusBadRequest {
		return reply.HTTPStatusCode()
	}
	return unknown
}

var endedUpload = regexp.MustCompile("NoSuchUpload|InvalidPart|No data was uploaded")

// uploadWasEnded reports whether a later write has ended a multipart upload, before or during its completion.
func uploadWasEnded(err error) bool {
	return err != nil && endedUpload.MatchString(err.Error())
}

func neverConnected(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

func TestTheCheckerFindsTwoHoldersOfOneLock(t *testing.T) {
	take := func(etag string, at int64, status int) porcupine.Operation {
		return porcupine.Operation{Input: call{way: "put", leaves: etag, ifAbsent: true}, Output: answer{status: status}, Call: at, Return: at + 5}
	}
	require.True(t, porcupine.CheckOperations(register, []porcupine.Operation{take("a", 0, http.StatusPreconditionFailed), take("b", 1, http.StatusOK)}))
	require.False(t, porcupine.CheckOperations(register, []porcupine.Operation{take("a", 0, http.StatusOK), take("b", 1, http.StatusOK)}))
}
