package upgrade

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/require"

	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

var contents = map[string][]byte{
	"empty":       {},
	"small":       []byte("kept in Garage's metadata"),
	"blocks":      sandboxtest.Noise("blocks", 3<<20),
	"a b+c/ü%2F?": []byte("a name that needs escaping"),
	"/x":          []byte("the release dropped this name's slash"),
	"//deep/y":    []byte("and both of this one's"),
	"dir//z":      []byte("but none in the middle"),
}

// storedObjects is what the release left in the bucket "media".
type storedObjects struct {
	t testing.TB
	// bucket acts with a key that the release issued.
	bucket   *sandboxtest.Bucket
	keyID    string
	listing  []string
	uploadID *string
	partTag  *string
}

func storeObjects(s *sandboxtest.Space, replicas int) *storedObjects {
	t := s.T
	bucket := s.Bucket("media", "1Gi")
	sandboxtest.Eventually(t, func() error { return storeIsSettled(s, replicas) })
	key := bucket.Key()
	o := &storedObjects{t: t, keyID: key.AccessKeyID, bucket: withRetries(bucket.WithKey(key.AccessKeyID, key.SecretAccessKey))}
	for name, content := range contents {
		o.bucket.MustWrite(name, content)
	}

	upload, err := o.bucket.CreateMultipartUpload(t.Context(), &s3.CreateMultipartUploadInput{Bucket: bucket.Bucket, Key: new("upload")})
	require.NoError(t, err)
	part, err := o.bucket.UploadPart(t.Context(), &s3.UploadPartInput{
		Bucket: bucket.Bucket, Key: new("upload"), UploadId: upload.UploadId, PartNumber: new(int32(1)), Body: bytes.NewReader(contents["blocks"]),
	})
	require.NoError(t, err)
	o.uploadID, o.partTag = upload.UploadId, part.ETag

	o.listing, err = o.list()
	require.NoError(t, err)
	require.Len(t, o.listing, len(contents))
	return o
}

// withRetries gives the SDK its usual three tries, which a connection to a pod that has been replaced needs.
func withRetries(bucket *sandboxtest.Bucket) *sandboxtest.Bucket {
	return bucket.With(func(o *s3.Options) { o.RetryMaxAttempts = 3 })
}

func (o *storedObjects) list() (listing []string, _ error) {
	page, err := o.bucket.ListObjectsV2(o.t.Context(), &s3.ListObjectsV2Input{Bucket: o.bucket.Bucket})
	if err != nil {
		return nil, err
	}
	for _, object := range page.Contents {
		listing = append(listing, fmt.Sprint(*object.Key, " ", *object.ETag, " ", *object.LastModified))
	}
	return listing, nil
}

// requireReadable waits out pods that are starting, but accepts no wrong answer from one that runs.
func (o *storedObjects) requireReadable() {
	o.t.Helper()
	for name, content := range contents {
		var read []byte
		o.onceAvailable(name, func() (err error) {
			read, err = o.bucket.Read(o.t.Context(), name)
			return err
		})
		require.True(o.t, bytes.Equal(content, read), "the object %q has other content", name)
	}
	var listing []string
	o.onceAvailable("the listing", func() (err error) {
		listing, err = o.list()
		return err
	})
	require.Equal(o.t, o.listing, listing)
}

// writeBesideOlderGateways restarts one of three pods with today's binary. The other two take no locks, so it must serve
// plain writes without them and refuse conditional ones.
func (o *storedObjects) writeBesideOlderGateways(s *sandboxtest.Space) {
	ctx := o.t.Context()
	first, runs := s.Node.Process(daemon.DefaultNamespace, sandboxtest.StorePod(0))
	require.True(o.t, runs)
	first.Kill()
	b := s.Through(o.bucket, 0)
	o.onceAvailable("a write through the first new gateway", func() error { return b.Write(ctx, "mixed", nil) })

	_, err := b.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.Bucket, Key: new("mixed"), IfMatch: new("*")})
	require.ErrorContains(o.t, err, "needs most of the store's replicas")
	o.onceAvailable("a deletion through it", func() error {
		_, err := b.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.Bucket, Key: new("mixed")})
		return err
	})
}

func (o *storedObjects) onceAvailable(what string, request func() error) {
	o.t.Helper()
	sandboxtest.Eventually(o.t, func() error {
		err := request()
		var reply interface{ HTTPStatusCode() int }
		refused := errors.As(err, &reply) && reply.HTTPStatusCode()/100 == 4
		require.False(o.t, refused, "%s: %v", what, err)
		return err
	})
}

func (o *storedObjects) requireUsable(s *sandboxtest.Space) {
	t := o.t
	require.Contains(t, s.Run("bucket", "keys", "media", "--output=json"), o.keyID, "the ledger still counts the old key")
	o.onceAvailable("completing the upload", func() error {
		_, err := o.bucket.CompleteMultipartUpload(t.Context(), &s3.CompleteMultipartUploadInput{
			Bucket: o.bucket.Bucket, Key: new("upload"), UploadId: o.uploadID,
			MultipartUpload: &types.CompletedMultipartUpload{Parts: []types.CompletedPart{{PartNumber: new(int32(1)), ETag: o.partTag}}},
		})
		return err
	})

	// A new key sees the same bucket. Writing a name again replaces the old object and adds none.
	fresh := withRetries(s.Open("media", "media"))
	o.onceAvailable("a write with a new key", func() error { return fresh.Write(t.Context(), "/x", []byte("new")) })
	fresh.Requires("upload", contents["blocks"])
	o.bucket.Requires("/x", []byte("new"))
	s.Await(bucketv1.SystemBuckets, "media", "{.status.objects}", fmt.Sprintf("%d$", len(contents)+1))

	withRetries(s.In(s.T, "pinned").Open("pinned", "pinned")).Requires("/x", []byte("pinned"))

	later := withRetries(s.Bucket("later", "1Gi"))
	later.MustWrite("x", contents["small"])
	later.MustWrite("/x", []byte("another"))
	later.Requires("x", contents["small"])
}
