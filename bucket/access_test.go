package bucket_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/accesskey"
)

func TestEachGrantAllowsExactlyItsOperationsOnItsBucket(t *testing.T) {
	s, ctx := newSpace(t), t.Context()
	own, other := s.Bucket("own", "64Mi"), s.Bucket("other", "64Mi")
	key := new("object")
	type operation struct {
		needs string
		call  func(b *sandboxtest.Bucket, bucket, upload *string) error
	}
	operations := map[string]operation{
		"get": {"read", func(b *sandboxtest.Bucket, bucket, _ *string) error {
			return second(b.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: key}))
		}},
		"head": {"read", func(b *sandboxtest.Bucket, bucket, _ *string) error {
			return second(b.HeadObject(ctx, &s3.HeadObjectInput{Bucket: bucket, Key: key}))
		}},
		"tags": {"read", func(b *sandboxtest.Bucket, bucket, _ *string) error {
			return second(b.GetObjectTagging(ctx, &s3.GetObjectTaggingInput{Bucket: bucket, Key: key}))
		}},
		"list": {"read", func(b *sandboxtest.Bucket, bucket, _ *string) error {
			return second(b.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: bucket}))
		}},
		"put": {"write", func(b *sandboxtest.Bucket, bucket, _ *string) error {
			return second(b.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: new("new"), Body: bytes.NewReader(hello)}))
		}},
		"delete": {"write", func(b *sandboxtest.Bucket, bucket, _ *string) error {
			return second(b.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: new("new")}))
		}},
		"delete many": {"write", func(b *sandboxtest.Bucket, bucket, _ *string) error {
			return second(b.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: bucket, Delete: &s3types.Delete{Objects: []s3types.ObjectIdentifier{{Key: new("new")}}}}))
		}},
		"begin an upload": {"write", func(b *sandboxtest.Bucket, bucket, _ *string) error {
			return second(b.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: key}))
		}},
		"put a part": {"write", func(b *sandboxtest.Bucket, bucket, upload *string) error {
			return second(b.UploadPart(ctx, &s3.UploadPartInput{Bucket: bucket, Key: key, UploadId: upload, PartNumber: new(int32(1)), Body: bytes.NewReader(hello)}))
		}},
		"copy from": {"read,write", func(b *sandboxtest.Bucket, bucket, _ *string) error {
			return copyObject(ctx, b, *bucket+"/object", "copy")
		}},
		"copy to": {"read,write", func(b *sandboxtest.Bucket, bucket, _ *string) error {
			return second(b.CopyObject(ctx, &s3.CopyObjectInput{Bucket: bucket, Key: new("copy"), CopySource: new(*own.Bucket + "/object")}))
		}},
		"delete the bucket": {"nobody", func(b *sandboxtest.Bucket, bucket, _ *string) error {
			return second(b.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: bucket}))
		}},
	}
	own.MustWrite(*key, hello)
	other.MustWrite(*key, hello)
	ownUpload, otherUpload := beginUpload(t, own, *key), beginUpload(t, other, *key)
	for account, grants := range map[string][]string{"none": nil, "reader": {"read"}, "writer": {"write"}, "both": {"read", "write"}} {
		s.Grant(account, "own", grants...)
		b := s.Open("own", account)
		for name, op := range operations {
			want := "^403 "
			if strings.Contains(strings.Join(grants, ","), op.needs) {
				want = "^ok$"
			}
			assert.Regexp(t, want, outcome(innermost(op.call(b, own.Bucket, ownUpload))), "%s: %s", account, name)
			assert.Regexp(t, "^403 ", outcome(innermost(op.call(b, other.Bucket, otherUpload))), "%s: %s, in another bucket", account, name)
		}
	}
	require.Equal(t, []string{*key}, names(t, other))
}

func second[T any](_ T, err error) error { return err }

// innermost returns STS's refusal where that is why an S3 call failed.
func innermost(err error) error {
	if outer, ok := errors.AsType[*smithy.OperationError](err); ok {
		if inner, ok := errors.AsType[*smithy.OperationError](outer.Err); ok {
			return inner
		}
	}
	return err
}

func TestSTSRefusesWhatItShould(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("media", "64Mi")
	ask := func(token string) string { return outcome(second(b.Exchange(token, 60))) }
	awaitRefusal := func(token, pattern string) {
		t.Helper()
		sandboxtest.Eventually(t, func() error {
			if got := outcome(second(b.Exchange(token, 1))); !regexp.MustCompile(pattern).MatchString(got) {
				return errors.New(got)
			}
			return nil
		})
	}
	require.Regexp(t, "^400 InvalidIdentityToken: .*audience system-s3-sts", ask(s.As("media").BearerToken))
	require.Regexp(t, "^400 InvalidIdentityToken: Kubernetes does not accept", ask(b.Token()[:len(b.Token())-8]+"AAAAAAAA"))
	require.Equal(t, "ok", ask(s.Resign(t, b.Token(), time.Now().Add(time.Hour))))
	require.Regexp(t, "^400 ExpiredTokenException", ask(s.Resign(t, b.Token(), time.Now().Add(-time.Second))))

	key, err := b.Exchange(b.Token(), 86400)
	require.NoError(t, err)
	require.WithinDuration(t, time.Now().Add(30*time.Minute), *key.Expiration, time.Minute)
	require.NoError(t, b.WithKey(*key.AccessKeyId, *key.SecretAccessKey).Write(t.Context(), "without-a-session-token", hello))
	require.NotContains(t, s.SharedDaemon(t).Log(), *key.SecretAccessKey)
	require.NotContains(t, s.SharedDaemon(t).Log(), b.Token())

	query := url.Values{"Action": {"AssumeRoleWithWebIdentity"}, "WebIdentityToken": {b.Token()}}
	byPath := func(bucket string) string {
		code, body := fetch(t, b, http.MethodGet, s.STSEndpoint()+"/"+s.Name+"/"+bucket+"?"+query.Encode(), nil, nil)
		return fmt.Sprintf("%d %s", code, regexp.MustCompile(`<RequestId>.*|`+bucket).ReplaceAll(body, nil))
	}
	require.Regexp(t, "^200 .*<SessionToken>", byPath("media"))
	s.Bucket("existing", "64Mi")
	require.Equal(t, byPath("imaginary"), byPath("existing"), "a stranger cannot tell whether a bucket exists")
	query.Set("Policy", "{}")
	require.Regexp(t, "^400 .*session policies are not supported", byPath("media"))

	s.Grant("media", "media")
	require.Regexp(t, "^403 AccessDenied", ask(b.Token()), "a revoked binding stops the very next request")
	s.Grant("media", "media", "read")
	s.Delete(corev1.SchemeGroupVersion.WithResource("serviceaccounts"), "media")
	awaitRefusal(b.Token(), "^400 InvalidIdentityToken") // The API server trusts a token for ten more seconds.
}

func TestTheGatewayRefusesKeysAndRequestsThatItShould(t *testing.T) {
	s, ctx := newSpace(t), t.Context()
	b := s.Bucket("media", "64Mi")
	b.MustWrite("object", hello)
	s.Grant("reader", "media", "read")
	reader := s.Open("media", "reader").Key()
	claims, err := accesskey.Parse(reader.AccessKeyID)
	require.NoError(t, err)
	claims.Grants = accesskey.ReadWrite
	foreign, internal := accesskey.NewRoot().Mint(claims), s.Root(t).Internal(claims.Bucket, claims.Grants)
	for name, test := range map[string]struct{ id, secret, want string }{
		"with raised grants":   {foreign.ID, reader.SecretAccessKey, "403 SignatureDoesNotMatch"},
		"of another store":     {foreign.ID, foreign.Secret, "403 SignatureDoesNotMatch"},
		"that is Garage's own": {internal.ID, internal.Secret, "403 InvalidAccessKeyId"},
	} {
		require.Regexp(t, "^"+test.want, outcome(b.WithKey(test.id, test.secret).Write(ctx, "object", nil)), "a key %s", name)
	}
	require.Regexp(t, "^501 ", outcome(second(b.PutObject(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("object"), IfNoneMatch: new(`"etag"`)}))))

	link, err := s3.NewPresignClient(b.Client).PresignPutObject(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("object")})
	require.NoError(t, err)
	root := b.Env[v1alpha1.KeyEndpoint] + "/"
	for name, test := range map[string]struct {
		method, url string
		header      http.Header
		want        int
	}{
		"an unsigned header":   {http.MethodPut, link.URL, http.Header{"X-Amz-Meta-Added": {"later"}}, 403},
		"another object":       {http.MethodPut, strings.Replace(link.URL, "/object", "/other", 1), nil, 403},
		"another method":       {http.MethodDelete, link.URL, nil, 403},
		"a repeated parameter": {http.MethodPut, link.URL + "&X-Amz-Expires=1", nil, 400},
		"mixed auth":           {http.MethodPut, link.URL, http.Header{"Authorization": {"AWS4-HMAC-SHA256 x"}}, 400},
		"no auth":              {http.MethodGet, root + *b.Bucket + "/object", nil, 403},
		"a POST form":          {http.MethodPost, root + *b.Bucket, nil, 501},
		"OPTIONS":              {http.MethodOptions, root + *b.Bucket, nil, 405},
		"the admin route":      {http.MethodGet, root + garage.AdminRoute[1:] + "/v2/ListBuckets", http.Header{"Authorization": {"Bearer guess"}}, 403},
	} {
		code, body := fetch(t, b, test.method, test.url, nil, test.header)
		require.Equal(t, test.want, code, "%s: %s", name, body)
	}
	b.Requires("object", hello)
}

func TestQuotasHoldUnderRaces(t *testing.T) {
	s, ctx := newSpace(t), t.Context()
	const refused = "403 AccessDenied"
	few := s.Bucket("few", "256Ki")
	require.Equal(t, map[string]int{"ok": 4, refused: 28}, race(32, func(i int) error { return few.Write(ctx, strconv.Itoa(i), hello) }))
	require.Contains(t, outcome(copyObject(ctx, few, *few.Bucket+"/"+names(t, few)[0], "copy")), "Object quota is reached")
	few.MustWrite(names(t, few)[0], []byte("a full bucket still takes a replacement"))

	megabyte := noise("quota", 1<<20)
	puts, copies, parts := s.Bucket("puts", "4Mi"), s.Bucket("copies", "4Mi"), s.Bucket("parts", "4Mi")
	require.Equal(t, map[string]int{"ok": 4, refused: 12}, race(16, func(i int) error { return puts.Write(ctx, strconv.Itoa(i), megabyte) }))
	copies.MustWrite("source", megabyte)
	require.Equal(t, map[string]int{"ok": 3, refused: 13}, race(16, func(i int) error { return copyObject(ctx, copies, *copies.Bucket+"/source", strconv.Itoa(i)) }))
	upload := beginUpload(t, parts, "large")
	require.Equal(t, map[string]int{"ok": 4, refused: 12}, race(16, func(i int) error { return second(putPart(ctx, parts, "large", upload, i+1, megabyte)) }))

	s.Await(buckets, "puts", "{.status.usedBytes} {.status.objects}", "4194304 4$")
	s.PutBucket("puts", "5Mi")
	s.Await(buckets, "puts", "{.status.quotaBytes} {.status.quotaObjects}", "5242880 80$")
	puts.MustWrite("fifth", megabyte)
}
