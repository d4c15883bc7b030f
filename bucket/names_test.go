package bucket_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// lookalikes are names that S3 tells apart, and that a path, a URL, XML or Unicode might take for one another.
var lookalikes = []string{
	"x", "/x", "//x", "x/", "x//", "/", "//", "./x", "../x", "a/../x", "/./x", ".", "..", `\x`, "%2Fx", "%78", "X",
	" x", "x ", " ", "x\t", "x\n", "x\r", "x\r\n", "a b", "a+b", "a%20b", "a%2Bb", "a/b", "a//b", `a\b`,
	"x?", "x#", "x;", "x?versionId=null", "x&amp;", "x&", "\u00e9", "e\u0301", "\ufeffx",
}

func TestNamesThatS3TellsApartStayApart(t *testing.T) {
	s, ctx := newSpace(t), t.Context()
	b := s.Bucket("media", "64Mi")
	for _, name := range lookalikes {
		require.NoError(t, b.Write(ctx, name, []byte(name)), "%q", name)
	}
	require.Equal(t, slices.Sorted(slices.Values(lookalikes)), names(t, b))
	for _, name := range lookalikes {
		b.Requires(name, []byte(name))
		_, err := b.CopyObject(ctx, &s3.CopyObjectInput{Bucket: b.Bucket, Key: new("/copy"), CopySource: new(url.PathEscape(*b.Bucket + "/" + name))})
		require.NoError(t, err, "%q", name)
		b.Requires("/copy", []byte(name))
	}

	upload := beginUpload(t, b, "/copy")
	part, err := putPart(ctx, b, "/copy", upload, 1, hello)
	require.NoError(t, err)
	_, err = b.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: b.Bucket, Key: new("/copy"), UploadId: upload, MultipartUpload: &s3types.CompletedMultipartUpload{Parts: []s3types.CompletedPart{part}},
	})
	require.NoError(t, err)
	link, err := s3.NewPresignClient(b.Client).PresignGetObject(ctx, &s3.GetObjectInput{Bucket: b.Bucket, Key: new("/copy")})
	require.NoError(t, err)
	requireFetches(t, b, link.URL, hello)

	// Each deletion takes one object. The last few are left for the deletion of the bucket.
	left := names(t, b)
	for i, name := range slices.Clone(left[:len(left)-3]) {
		if i%2 == 0 {
			_, err = b.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.Bucket, Key: &name})
		} else {
			_, err = b.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: b.Bucket, Delete: &s3types.Delete{Objects: []s3types.ObjectIdentifier{{Key: &name}}}})
		}
		require.NoError(t, err)
		left = left[1:]
		require.Equal(t, left, names(t, b), "after deleting %q", name)
	}
	b.MustWrite("/x", hello)
	b.MustWrite("/x\n", hello)
	s.Delete(buckets, "media")
	s.AwaitGone(buckets, "media")
}

func TestABucketOfTheFirstReleaseGoesOnDroppingLeadingSlashes(t *testing.T) {
	s := newSpace(t)
	b := olderBucket(t, s, "media")
	b.MustWrite("/x", hello)
	b.Requires("/x", hello)
	b.Requires("x", hello)
	require.NoError(t, copyObject(t.Context(), b, *b.Bucket+"//x", "//copy"))
	// That release answered 200 to this one, and stored nothing.
	b.MustWrite("/", hello)
	b.Requires("/", hello)
	require.Equal(t, []string{"/", "copy", "x"}, names(t, b))
	require.Equal(t, "204 ", send(t, b, http.MethodDelete, "//x", "", nil))
	require.Equal(t, []string{"/", "copy"}, names(t, b))
	s.Await(buckets, "media", "{.status.dropsLeadingSlashes}", "true")
}

// olderBucket returns a bucket that has only the aliases of release 0.1.0, which are its owner and its name.
func olderBucket(t *testing.T, s *sandboxtest.Space, name string) *sandboxtest.Bucket {
	t.Helper()
	b := s.Bucket(name, "64Mi")
	require.Empty(t, s.Get(buckets, name, "{.status.dropsLeadingSlashes}"))
	removeAlias(t, s, *b.Bucket, "names.v2.")
	return b
}

// removeAlias takes the alias with this prefix off a bucket, behind the daemon's back.
func removeAlias(t *testing.T, s *sandboxtest.Space, bucket, prefix string) {
	t.Helper()
	stored, err := s.Garage(t).BucketByAlias(t.Context(), bucket)
	require.NoError(t, err)
	at := slices.IndexFunc(stored.Aliases, func(alias string) bool { return strings.HasPrefix(alias, prefix) })
	require.GreaterOrEqual(t, at, 0, "the bucket has only the aliases %q", stored.Aliases)

	body := fmt.Sprintf(`{"bucketId": %q, "globalAlias": %q}`, stored.ID, stored.Aliases[at])
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://garage/v2/RemoveBucketAlias", strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+s.Root(t).AdminToken())
	transport := garage.SocketTransport(s.StoreSocket(t, "admin.sock"))
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
}
