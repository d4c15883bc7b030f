package bucket_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

var awkwardNames = []string{"a b+c", "100%/%2F", "q?x=1&y#z", "ünï/日本語/🙂", "a//b", "up/../down", "semi;colon=,'\"", "trailing ", "<&>", strings.Repeat("long/", 200) + "x"}

// oddOne suits every client, including those that treat names as paths.
const oddOne = "ünï dir/a+b %2F&=?.txt"

func gzipped(content []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(content)
	_ = w.Close()
	return packed.Bytes()
}

// requireStored checks, with the Go SDK, what another client has put: a gzipped object with metadata, and one in parts.
func requireStored(t *testing.T, b *sandboxtest.Bucket, large []byte) {
	t.Helper()
	b.Requires(oddOne, gzipped(hello))
	head, err := b.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: b.Bucket, Key: new(oddOne)})
	require.NoError(t, err)
	require.Equal(t, "gzip two  spaces", aws.ToString(head.ContentEncoding)+" "+head.Metadata["note"])
	b.Requires("copy", large)
	head, err = b.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: b.Bucket, Key: new("large")})
	require.NoError(t, err)
	require.Regexp(t, `-\d+"$`, *head.ETag, "it was not uploaded in parts")
}

func requireFetches(t *testing.T, b *sandboxtest.Bucket, address string, want []byte) {
	t.Helper()
	code, body := fetch(t, b, http.MethodGet, strings.TrimSpace(address), nil, nil)
	require.Equal(t, http.StatusOK, code, "%.300s", body)
	require.True(t, bytes.Equal(want, body))
}

func TestTheGoSDK(t *testing.T) {
	b, ctx := newSpace(t).Bucket("media", "256Mi"), t.Context()
	presigner := s3.NewPresignClient(b.Client)
	for _, name := range awkwardNames {
		b.MustWrite(name, []byte(name))
		require.NoError(t, copyObject(ctx, b, *b.Bucket+"/"+name, "copy"), name)
		b.Requires("copy", []byte(name))
		get, err := presigner.PresignGetObject(ctx, &s3.GetObjectInput{Bucket: b.Bucket, Key: &name})
		require.NoError(t, err)
		requireFetches(t, b, get.URL, []byte(name))
	}
	require.ElementsMatch(t, append([]string{"copy"}, awkwardNames...), names(t, b))
	for _, name := range awkwardNames {
		_, err := b.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.Bucket, Key: &name})
		require.NoError(t, err)
	}
	require.Equal(t, []string{"copy"}, names(t, b))

	put, err := presigner.PresignPutObject(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("presigned"), Metadata: map[string]string{"by": "url"}})
	require.NoError(t, err)
	code, reply := fetch(t, b, http.MethodPut, put.URL, hello, put.SignedHeader)
	require.Equal(t, http.StatusOK, code, "%s", reply)
	b.Requires("presigned", hello)
	b.MustWrite("empty", nil)
	b.Requires("empty", nil)

	large := noise("go", 11<<20)
	_, err = b.PutObject(ctx, &s3.PutObjectInput{
		Bucket: b.Bucket, Key: new(oddOne), Body: bytes.NewReader(gzipped(hello)), ContentEncoding: new("gzip"), Metadata: map[string]string{"note": "two  spaces"},
	})
	require.NoError(t, err)
	_, err = manager.NewUploader(b.Client).Upload(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("large"), Body: bytes.NewReader(large)}) //nolint:staticcheck // It is what most programs use.
	require.NoError(t, err)
	b.Requires("large", large)
	require.NoError(t, copyObject(ctx, b, *b.Bucket+"/large", "copy"))
	requireStored(t, b, large)

	visible, err := b.ListBuckets(ctx, nil)
	require.NoError(t, err)
	require.Len(t, visible.Buckets, 1)
	require.Equal(t, b.Bucket, visible.Buckets[0].Name)
}

// tool returns a way to run a program as a consumer's pod would, in a folder that holds "small" and "large".
func tool(t *testing.T, b *sandboxtest.Bucket, program string, large []byte, env ...string) func(args ...string) string {
	dir, path := t.TempDir(), sandboxtest.Program(t, program)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "small"), gzipped(hello), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "large"), large, 0o600))
	return func(args ...string) string {
		t.Helper()
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), path, args...)
		cmd.Dir, cmd.Env, cmd.Stderr = dir, slices.Concat(b.Environ(), env, []string{"LC_ALL=C.UTF-8"}), &stderr
		out, err := cmd.Output()
		require.NoError(t, err, "%s %v: %s", program, args, &stderr)
		return string(out)
	}
}

func TestTheAWSCLI(t *testing.T) {
	b, large := newSpace(t).Bucket("media", "256Mi"), noise("aws", 9<<20)
	run, at := tool(t, b, "aws", large), "s3://"+*b.Bucket+"/"
	run("s3", "cp", "small", at+oddOne, "--content-encoding=gzip", "--metadata", `{"note":"two  spaces"}`)
	run("s3", "cp", "large", at+"large")
	run("s3", "cp", at+"large", at+"copy")
	requireStored(t, b, large)
	require.True(t, string(large) == run("s3", "cp", at+"large", "-"))
	require.Contains(t, run("s3", "ls", "--recursive", at), oddOne)
	requireFetches(t, b, run("s3", "presign", at+oddOne), gzipped(hello))
	run("s3", "rm", "--recursive", at)
	require.Empty(t, names(t, b))
}

func rcloneRemote(name string, b *sandboxtest.Bucket) []string {
	prefix := "RCLONE_CONFIG_" + name + "_"
	return []string{
		prefix + "TYPE=s3", prefix + "PROVIDER=Other", prefix + "ENV_AUTH=true", prefix + "ENDPOINT=" + b.Env[v1alpha1.KeyEndpoint],
		"SSL_CERT_FILE=" + b.Env["AWS_CA_BUNDLE"], "AWS_CA_BUNDLE=",
	}
}

func TestRclone(t *testing.T) {
	b, large := newSpace(t).Bucket("media", "256Mi"), noise("rclone", 11<<20)
	run, at := tool(t, b, "rclone", large, rcloneRemote("S3", b)...), "s3:"+*b.Bucket+"/"
	run("copyto", "small", at+oddOne, "--header-upload=Content-Encoding: gzip", "--header-upload=X-Amz-Meta-Note: two  spaces")
	run("copyto", "large", at+"large", "--s3-upload-cutoff=5M") // Its own is 200M.
	run("copyto", at+"large", at+"copy")
	requireStored(t, b, large)
	require.True(t, string(large) == run("cat", at+"large"))
	require.Contains(t, run("lsf", "--recursive", at), oddOne)
	requireFetches(t, b, run("link", at+oddOne, "--expire=1m"), gzipped(hello))
	run("delete", at)
	require.Empty(t, names(t, b))
}

func TestAClientRenewsItsKeyInTheMiddleOfAnUpload(t *testing.T) {
	b := newSpace(t).Bucket("media", "64Mi")
	var lifetime atomic.Int32
	lifetime.Store(8)
	b = b.With(func(o *s3.Options) {
		o.Credentials = aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			key, err := b.Exchange(b.Token(), lifetime.Swap(900))
			if err != nil {
				return aws.Credentials{}, err
			}
			return aws.Credentials{AccessKeyID: *key.AccessKeyId, SecretAccessKey: *key.SecretAccessKey, CanExpire: true, Expires: *key.Expiration}, nil
		}))
	})
	old, upload, content := b.Key(), beginUpload(t, b, "slow"), noise("slow", 5<<20)
	first, err := putPart(t.Context(), b, "slow", upload, 1, content)
	require.NoError(t, err)
	link, err := s3.NewPresignClient(b.WithKey(old.AccessKeyID, old.SecretAccessKey).Client).PresignGetObject(t.Context(), &s3.GetObjectInput{Bucket: b.Bucket, Key: new("slow")})
	require.NoError(t, err)

	<-time.After(time.Until(old.Expires))
	require.Regexp(t, "^403 ExpiredToken", outcome(b.WithKey(old.AccessKeyID, old.SecretAccessKey).Write(t.Context(), "late", hello)))
	second, err := putPart(t.Context(), b, "slow", upload, 2, hello)
	require.NoError(t, err)
	_, err = b.CompleteMultipartUpload(t.Context(), &s3.CompleteMultipartUploadInput{
		Bucket: b.Bucket, Key: new("slow"), UploadId: upload, MultipartUpload: &s3types.CompletedMultipartUpload{Parts: []s3types.CompletedPart{first, second}},
	})
	require.NoError(t, err)
	b.Requires("slow", append(content, hello...))
	code, _ := fetch(t, b, http.MethodGet, link.URL, nil, nil)
	require.Equal(t, http.StatusForbidden, code, "a presigned URL dies with its key")
}
