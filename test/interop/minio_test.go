package interop

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/minio/minio-go/v7"
	miniocreds "github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

var awkwardNames = []string{"a b+c", "100%/%2F", "q?x=1&y#z", "ünï/日本語/🙂", "a//b", "up/../down", "semi;colon=,'\"", "trailing ", "<&>", strings.Repeat("long/", 200) + "x"}

const oddOne = "ünï dir/a+b %2F&=?.txt"

func gzipped(t *testing.T, text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.Bytes()
}

func requireFetches(t *testing.T, b *sandboxtest.Bucket, address string, want []byte) {
	t.Helper()
	response, err := b.HTTP().Get(address)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%.300s", body)
	require.Equal(t, want, body)
}

func TestMinio(t *testing.T) {
	b := newSpace(t).Bucket("media", "256Mi")
	ctx := t.Context()
	keys, err := miniocreds.NewSTSWebIdentity(b.Env[v1alpha1.KeySTSEndpoint],
		func() (*miniocreds.WebIdentityToken, error) {
			return &miniocreds.WebIdentityToken{Token: b.Token()}, nil
		},
		func(i *miniocreds.STSWebIdentity) { i.RoleARN, i.Client = b.Env[v1alpha1.KeyAWSRoleARN], b.HTTP() })
	require.NoError(t, err)
	client, err := minio.New(strings.TrimPrefix(b.Env[v1alpha1.KeyEndpoint], "https://"), &minio.Options{Creds: keys, Secure: true, Transport: b.HTTP().Transport})
	require.NoError(t, err)
	put := func(name string, content []byte, options minio.PutObjectOptions) {
		_, err := client.PutObject(ctx, *b.Bucket, name, bytes.NewReader(content), int64(len(content)), options)
		require.NoError(t, err, name)
	}
	large := sandboxtest.Noise("minio", 17<<20)
	packed := gzipped(t, "hello")
	put("large", large, minio.PutObjectOptions{})
	put(oddOne, packed, minio.PutObjectOptions{ContentEncoding: "gzip", UserMetadata: map[string]string{"note": "two  spaces"}})
	_, err = client.CopyObject(ctx, minio.CopyDestOptions{Bucket: *b.Bucket, Object: "copy"}, minio.CopySrcOptions{Bucket: *b.Bucket, Object: "large"})
	require.NoError(t, err)

	// The AWS SDK must see what minio-go has put.
	b.Requires(oddOne, packed)
	head, err := b.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.Bucket, Key: new(oddOne)})
	require.NoError(t, err)
	require.Equal(t, "gzip two  spaces", aws.ToString(head.ContentEncoding)+" "+head.Metadata["note"])
	b.Requires("copy", large)
	head, err = b.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.Bucket, Key: new("large")})
	require.NoError(t, err)
	require.Regexp(t, `-\d+"$`, *head.ETag, "it was not uploaded in parts")

	// A stream of unknown length goes in parts, even an empty one.
	for _, content := range []string{"", "hello"} {
		options := minio.PutObjectOptions{PartSize: 5 << 20, UserTags: map[string]string{"from": "a stream"}}
		_, err = client.PutObject(ctx, *b.Bucket, "stream", strings.NewReader(content), -1, options)
		require.NoError(t, err)
		b.Requires("stream", []byte(content))
		tags, err := client.GetObjectTagging(ctx, *b.Bucket, "stream", minio.GetObjectTaggingOptions{})
		require.NoError(t, err)
		require.Equal(t, options.UserTags, tags.ToMap())
	}

	for _, name := range awkwardNames {
		put(name, []byte(name), minio.PutObjectOptions{})
		object, err := client.GetObject(ctx, *b.Bucket, name, minio.GetObjectOptions{})
		require.NoError(t, err)
		read, err := io.ReadAll(object)
		require.NoError(t, err, name)
		require.NoError(t, object.Close())
		require.Equal(t, name, string(read))
	}
	link, err := client.PresignedGetObject(ctx, *b.Bucket, oddOne, time.Minute, nil)
	require.NoError(t, err)
	requireFetches(t, b, link.String(), packed)
	// boto3 presigns in this older form by default.
	key := b.Key()
	older, err := minio.New(client.EndpointURL().Host, &minio.Options{Creds: miniocreds.NewStaticV2(key.AccessKeyID, key.SecretAccessKey, ""), Secure: true, Region: v1alpha1.Region})
	require.NoError(t, err)
	link, err = older.PresignedGetObject(ctx, *b.Bucket, oddOne, time.Minute, url.Values{"response-content-type": {"text/plain"}})
	require.NoError(t, err)
	requireFetches(t, b, link.String(), packed)
	for failure := range client.RemoveObjects(ctx, *b.Bucket, client.ListObjects(ctx, *b.Bucket, minio.ListObjectsOptions{Recursive: true}), minio.RemoveObjectsOptions{}) {
		require.NoError(t, failure.Err)
	}
	left, err := b.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: b.Bucket})
	require.NoError(t, err)
	require.Empty(t, left.Contents)
}
