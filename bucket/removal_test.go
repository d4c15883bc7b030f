package bucket_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

// send signs a request that an SDK would not make, and returns the reply's status and body as one text.
func send(t *testing.T, b *sandboxtest.Bucket, method, pathAndQuery, body string, header http.Header) string {
	t.Helper()
	request := signByHand(t, b, method, pathAndQuery, body, header)
	code, reply := fetch(t, b, method, request.URL.String(), []byte(body), request.Header)
	return fmt.Sprintf("%d %s", code, strings.ReplaceAll(string(reply), "\n", ""))
}

// signByHand returns a signed request, which still lacks its body.
func signByHand(t *testing.T, b *sandboxtest.Bucket, method, pathAndQuery, body string, header http.Header) *http.Request {
	t.Helper()
	address := b.Env[v1alpha1.KeyEndpoint] + "/" + *b.Bucket + pathAndQuery
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	require.NoError(t, err)
	sum := sha256.Sum256([]byte(body))
	request.Header.Set("X-Amz-Content-Sha256", hex.EncodeToString(sum[:]))
	for name, values := range header {
		request.Header[name] = values
	}
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	require.NoError(t, signer.SignHTTP(t.Context(), b.Key(), request, request.Header.Get("X-Amz-Content-Sha256"), "s3", v1alpha1.Region, time.Now()))
	return request
}

func lifecycleOf(rule string) string {
	return "<LifecycleConfiguration><Rule><ID>a</ID><Status>Enabled</Status>" + rule + "</Rule></LifecycleConfiguration>"
}

func TestALifecycleRuleDeletesOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.New(t, sandbox.Options{})
	cluster.Daemon(t, daemonArgs...)
	b := cluster.Space(t).Bucket("logs", "64Mi")
	// Garage goes through the names in order, so all that must stay come before the last that must go.
	stay := []string{"a-precious", "b", "c-small", "d-disabled"}
	for _, name := range append([]string{"b old", "logs/old"}, stay...) {
		b.MustWrite(name, hello)
	}
	past := &s3types.LifecycleExpiration{Date: new(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))}
	const enabled, disabled = s3types.ExpirationStatusEnabled, s3types.ExpirationStatusDisabled
	_, err := b.PutBucketLifecycleConfiguration(t.Context(), &s3.PutBucketLifecycleConfigurationInput{
		Bucket: b.Bucket,
		LifecycleConfiguration: &s3types.BucketLifecycleConfiguration{Rules: []s3types.LifecycleRule{
			{ID: new("older form"), Status: enabled, Expiration: past, Prefix: new("logs/")},
			{ID: new("ends in a space"), Status: enabled, Expiration: past, Filter: &s3types.LifecycleRuleFilter{Prefix: new("b ")}},
			{ID: new("only a space"), Status: enabled, Expiration: past, Filter: &s3types.LifecycleRuleFilter{Prefix: new(" ")}},
			{ID: new("large ones"), Status: enabled, Expiration: past, Filter: &s3types.LifecycleRuleFilter{
				And: &s3types.LifecycleRuleAndOperator{Prefix: new("c"), ObjectSizeGreaterThan: new(int64(100))},
			}},
			{ID: new("switched off"), Status: disabled, Expiration: past, Filter: &s3types.LifecycleRuleFilter{}},
		}},
	})
	require.NoError(t, err)

	// Garage makes its daily pass at a start too, if it has no note of an earlier one.
	notes, err := filepath.Glob(filepath.Join(cluster.Dir, "volumes", "*", "*", "*", "lifecycle_worker_state"))
	require.NoError(t, err)
	require.Len(t, notes, 1)
	require.NoError(t, os.Remove(notes[0]))
	replica, runs := cluster.Node.Process(daemon.DefaultNamespace, storev1.StoreName+"-0-0")
	require.True(t, runs)
	replica.Kill()
	sandboxtest.Eventually(t, func() error {
		if got := outcome(second(b.Read(t.Context(), "logs/old"))); !strings.HasPrefix(got, "404 NoSuchKey") {
			return fmt.Errorf("logs/old has not expired: %s", got)
		}
		return nil
	})
	require.Equal(t, stay, names(t, b))
}

func TestALifecycleRuleThatGarageWouldMisreadIsRefusedByName(t *testing.T) {
	b := newSpace(t).Bucket("logs", "64Mi")
	const tomorrow = "<Expiration><Days>1</Days></Expiration>"
	require.Equal(t, "200 ", send(t, b, http.MethodPut, "?lifecycle", lifecycleOf("<Prefix>kept/</Prefix>"+tomorrow), nil))
	for rule, want := range map[string]string{
		"<Filter><Tag><Key>k</Key><Value>v</Value></Tag></Filter>" + tomorrow:                              "^501 .*Tag",
		"<Filter><And><Prefix>a</Prefix><Tag><Key>k</Key><Value>v</Value></Tag></And></Filter>" + tomorrow: "^501 .*Tag",
		"<Filter><prefix>a</prefix></Filter>" + tomorrow:                                                   "^400 .*prefix",
		"<Filter><ObjectSizeLessThan>-1</ObjectSizeLessThan></Filter>" + tomorrow:                          "^400 .*ObjectSizeLessThan",
		"<Expiration><Days>-1</Days></Expiration>":                                                         "^400 .*Days",
		"<Transition><Days>1</Days><StorageClass>GLACIER</StorageClass></Transition>":                      "^501 .*Transition",
	} {
		assert.Regexp(t, want, send(t, b, http.MethodPut, "?lifecycle", lifecycleOf(rule), nil), rule)
	}
	require.Contains(t, send(t, b, http.MethodGet, "?lifecycle", "", nil), "<Filter><Prefix>kept/</Prefix></Filter>")
}

func TestARequestThatGarageWouldMisreadLeavesTheObjectAlone(t *testing.T) {
	b := newSpace(t).Bucket("media", "64Mi")
	b.MustWrite("source", []byte("another"))
	batch := func(object string) string { return "<Delete><Object>" + object + "</Object></Delete>" }
	source := *b.Bucket + "/source"
	for name, test := range map[string]struct {
		method, target, body string
		header               http.Header
		want                 string
	}{
		"an abort with no upload id":  {"DELETE", "/x?uploadId=", "", nil, "^400 .*uploadId"},
		"a part with no number":       {"PUT", "/x?partNumber=&uploadId=a", "part", nil, "^400 .*partNumber"},
		"a version that is none":      {"DELETE", "/x?versionId=3HL4kqtJ", "", nil, "^400 .*version"},
		"a deletion if the size fits": {"DELETE", "/x", "", http.Header{"X-Amz-If-Match-Size": {"1"}}, "^501 .*X-Amz-If-Match-Size"},
		"a deletion if it is old":     {"DELETE", "/x", "", http.Header{"If-Unmodified-Since": {"Wed, 01 Jan 2020 00:00:00 GMT"}}, "^501 .*If-Unmodified-Since"},
		"a write of a range":          {"PUT", "/x", "h", http.Header{"Content-Range": {"bytes 0-0/5"}}, "^501 .*Content-Range"},
		"a copy of a range":           {"PUT", "/x", "", http.Header{"X-Amz-Copy-Source": {source}, "X-Amz-Copy-Source-Range": {"bytes=0-1"}}, "^400 .*x-amz-copy-source-range"},
		"a copy of a lost version":    {"PUT", "/x", "", http.Header{"X-Amz-Copy-Source": {source + "?versionId=" + strings.Repeat("0", 64)}}, "^404 .*NoSuchVersion"},
		"a copy named in the query":   {"PUT", "/x?x-amz-copy-source=source", "", nil, "^400 .*x-amz-copy-source"},
		"a batch with an ETag":        {"POST", "?delete", batch("<Key>x</Key><ETag>other</ETag>"), nil, "^501 .*ETag"},
		"a batch with a size":         {"POST", "?delete", batch("<Key>x</Key><Size>1</Size>"), nil, "^501 .*Size"},
		"a batch with a lost version": {"POST", "?delete", batch("<Key>x</Key><VersionId>" + strings.Repeat("0", 64) + "</VersionId>"), nil, "^404 .*NoSuchVersion"},
		"a batch with two names":      {"POST", "?delete", batch("<Key>x</Key><Key>y</Key>"), nil, "^400 .*Key"},
		"a comment within a name":     {"POST", "?delete", batch("<Key>x<!-- -->y</Key>"), nil, "^200 .*<Key>xy</Key>"},
		"a batch that was changed":    {"POST", "?delete", batch("<Key>x</Key>"), http.Header{"X-Amz-Content-Sha256": {strings.Repeat("0", 64)}}, "^400 "},
		"a batch that was damaged":    {"POST", "?delete", batch("<Key>x</Key>"), http.Header{"X-Amz-Checksum-Crc32": {"AAAAAA=="}}, "^400 "},
	} {
		b.MustWrite("x", hello)
		assert.Regexp(t, test.want, send(t, b, test.method, test.target, test.body, test.header), name)
		content, err := b.Read(t.Context(), "x")
		assert.NoError(t, err, name)
		assert.Equal(t, string(hello), string(content), name)
	}
}

func TestAVersionIdDeletesOnlyThatVersion(t *testing.T) {
	b, ctx := newSpace(t).Bucket("media", "64Mi"), t.Context()
	put := func() *string {
		reply, err := b.PutObject(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("x"), Body: strings.NewReader("hello")})
		require.NoError(t, err)
		return reply.VersionId
	}
	for name, remove := range map[string]func(version *string) error{
		"alone": func(version *string) error {
			return second(b.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.Bucket, Key: new("x"), VersionId: version}))
		},
		"in a batch": func(version *string) error {
			objects := []s3types.ObjectIdentifier{{Key: new("x"), VersionId: version}}
			return second(b.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: b.Bucket, Delete: &s3types.Delete{Objects: objects}}))
		},
	} {
		replaced, current := put(), put()
		require.Regexp(t, "^404 NoSuchVersion", outcome(remove(replaced)), name)
		b.Requires("x", hello)
		require.NoError(t, remove(current), name)
		require.Empty(t, names(t, b), name)
		require.NoError(t, remove(current), "%s: a client that lost the reply sends it again", name)

		put()
		require.NoError(t, remove(new("null")), name)
		require.Empty(t, names(t, b), name)
	}
}
