package bucket_test

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

const helloMD5 = `"5d41402abc4b2a76b9719d911017c592"`

// wholeReply is send that also returns the reply's headers, sorted and in lower case, between the status and the body.
func wholeReply(t *testing.T, b *sandboxtest.Bucket, method, pathAndQuery, body string, header http.Header) string {
	t.Helper()
	request := signByHand(t, b, method, pathAndQuery, body, header)
	if body != "" {
		request.Body = io.NopCloser(strings.NewReader(body))
		request.ContentLength = int64(len(body))
	}
	response, err := b.HTTP().Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	reply := fmt.Sprintf("%d ", response.StatusCode)
	for _, name := range slices.Sorted(maps.Keys(response.Header)) {
		reply += fmt.Sprintf("[%s: %s] ", strings.ToLower(name), response.Header.Get(name))
	}
	return reply + strings.ReplaceAll(string(content), "\n", "")
}

// fields makes headers of names and values.
func fields(namesAndValues ...string) http.Header {
	h := http.Header{}
	for pair := range slices.Chunk(namesAndValues, 2) {
		h.Add(pair[0], pair[1])
	}
	return h
}

// withOwnKey adds the headers of encryption with a caller's key. prefix is "x-amz-" or "x-amz-copy-source-".
func withOwnKey(h http.Header, prefix string) http.Header {
	key := bytes.Repeat([]byte("k"), 32)
	sum := md5.Sum(key)
	h.Set(prefix+"server-side-encryption-customer-algorithm", "AES256")
	h.Set(prefix+"server-side-encryption-customer-key", base64.StdEncoding.EncodeToString(key))
	h.Set(prefix+"server-side-encryption-customer-key-md5", base64.StdEncoding.EncodeToString(sum[:]))
	return h
}

type replyRow struct {
	method, target, body string
	header               http.Header
	want                 string
}

func requireReplies(t *testing.T, b *sandboxtest.Bucket, rows map[string]replyRow) {
	t.Helper()
	for name, row := range rows {
		assert.Regexp(t, row.want, wholeReply(t, b, row.method, row.target, row.body, row.header), name)
	}
}

func TestReadsAnswerAsS3Does(t *testing.T) {
	b := newSpace(t).Bucket("media", "64Mi")
	require.Equal(t, "200 ", send(t, b, "PUT", "/x", "hello", fields("Cache-Control", "max-age=9", "x-amz-checksum-crc32", "NhCmhg==")))
	require.Equal(t, "200 ", send(t, b, "PUT", "/secret", "hello", withOwnKey(fields(), "x-amz-")))
	b.MustWrite("empty", nil)
	later := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	const notModified = `^304 \[cache-control: max-age=9\].*\[etag: ` + helloMD5 + `\] \[last-modified: `
	withChecksum := fields("x-amz-checksum-mode", "ENABLED")
	requireReplies(t, b, map[string]replyRow{
		"a 304 describes the object":             {"GET", "/x", "", fields("If-None-Match", `"other", `+helloMD5), notModified},
		"so does one by date, for a HEAD":        {"HEAD", "/x", "", fields("If-Modified-Since", later), notModified},
		"and one of an encrypted object":         {"GET", "/secret", "", withOwnKey(fields("If-None-Match", "*"), "x-amz-"), `^304 .*\[etag: `},
		"which is a 304 without its key too":     {"GET", "/secret", "", fields("If-None-Match", "*"), `^304 `},
		"a 412 has a body":                       {"GET", "/x", "", fields("If-Match", `"other"`), `^412 .*<Code>PreconditionFailed</Code>`},
		"a date that is none is ignored":         {"GET", "/x", "", fields("If-Modified-Since", "yesterday"), `^200 .* hello$`},
		"so is a range that is none":             {"GET", "/x", "", fields("Range", "bytes=3-1"), `^200 .* hello$`},
		"a range past the end is refused":        {"GET", "/x", "", fields("Range", "bytes=9-"), `^416 .*<Code>InvalidRange</Code>`},
		"a HEAD takes a range":                   {"HEAD", "/x", "", fields("Range", "bytes=1-2"), `^206 .*\[content-length: 2\] \[content-range: bytes 1-2/5\]`},
		"the end of an empty object is empty":    {"GET", "/empty", "", fields("Range", "bytes=-1"), `^200 .*\[content-length: 0\] \[content-type`},
		"so is its first part":                   {"HEAD", "/empty?partNumber=1", "", nil, `^200 .*\[content-length: 0\] \[content-type`},
		"a range takes another content type":     {"GET", "/x?response-content-type=a/b", "", fields("Range", "bytes=1-2"), `^206 .*\[content-type: a/b\].* el$`},
		"so does a HEAD":                         {"HEAD", "/x?response-content-type=a/b", "", nil, `^200 .*\[content-type: a/b\]`},
		"an object with no type has S3's":        {"GET", "/x", "", nil, `\[content-type: binary/octet-stream\]`},
		"a checksum comes with its type":         {"GET", "/x", "", withChecksum, `\[x-amz-checksum-crc32: NhCmhg==\] \[x-amz-checksum-type: FULL_OBJECT\]`},
		"an error names its request":             {"GET", "/none", "", nil, `^404 \[content-length.*\[x-amz-request-id: \w{16}\].*<Code>NoSuchKey<.*<RequestId>\w{16}<`},
		"a missing part is explained":            {"GET", "/x?partNumber=2", "", nil, `^400 .*<Code>InvalidPart</Code><Message>The object has no part 2`},
		"a bucket with no rules says so":         {"GET", "?lifecycle", "", nil, `^404 .*<Code>NoSuchLifecycleConfiguration</Code>`},
		"a bucket has a location":                {"GET", "?location", "", nil, `^200 .*>` + v1alpha1.Region + `</LocationConstraint>`},
		"and keeps no versions":                  {"GET", "?versioning", "", nil, `^200 .*<VersioningConfiguration[^>]*(/>|></VersioningConfiguration>)$`},
		"and its key has grants":                 {"GET", "?acl", "", nil, `^200 .*<Permission>READ</Permission>`},
		"attributes must be named":               {"GET", "/x?attributes", "", nil, `^400 .*InvalidArgument.*x-amz-object-attributes`},
		"a missing object has no attributes":     {"GET", "/none?attributes", "", fields("x-amz-object-attributes", "ETag"), `^404 .*NoSuchKey`},
		"only the named attributes are given":    {"GET", "/x?attributes", "", fields("x-amz-object-attributes", "ObjectSize, ObjectParts"), `^200 .*"><ObjectSize>5</ObjectSize></Get`},
		"encrypted attributes need the key":      {"GET", "/secret?attributes", "", fields("x-amz-object-attributes", "ObjectSize"), `^400 .*check the key`},
		"and are given to whoever has it":        {"GET", "/secret?attributes", "", withOwnKey(fields("x-amz-object-attributes", "ObjectSize"), "x-amz-"), `<ObjectSize>5<`},
		"a missing bucket is not a missing name": {"GET", "-none/x?attributes", "", fields("x-amz-object-attributes", "ETag"), `^404 .*NoSuchBucket`},
	})

	attributes, err := b.GetObjectAttributes(t.Context(), &s3.GetObjectAttributesInput{Bucket: b.Bucket, Key: new("x"), ObjectAttributes: s3types.ObjectAttributes("").Values()})
	require.NoError(t, err)
	assert.Equal(t, strings.Trim(helloMD5, `"`), *attributes.ETag)
	assert.Equal(t, &s3types.Checksum{ChecksumCRC32: new("NhCmhg=="), ChecksumType: s3types.ChecksumTypeFullObject}, attributes.Checksum)
	assert.Equal(t, s3types.StorageClassStandard, attributes.StorageClass)
	assert.WithinDuration(t, time.Now(), *attributes.LastModified, 10*time.Minute)

	region, err := manager.GetBucketRegion(t.Context(), b.Client, *b.Bucket, func(o *s3.Options) { o.Credentials = b.Options().Credentials })
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.Region, region)
	for prefix, want := range map[string]int{(*b.Bucket)[:3]: 1, "zz": 0} {
		list, err := b.ListBuckets(t.Context(), &s3.ListBucketsInput{Prefix: &prefix})
		require.NoError(t, err)
		assert.Len(t, list.Buckets, want, prefix)
	}
}

func TestWritesAnswerAsS3Does(t *testing.T) {
	b, ctx := newSpace(t).Bucket("media", "64Mi"), t.Context()
	b.MustWrite("x", hello)
	source := *b.Bucket + "/x"
	trailed := func(name string) http.Header {
		return fields("x-amz-content-sha256", "STREAMING-UNSIGNED-PAYLOAD-TRAILER", "x-amz-trailer", name, "x-amz-decoded-content-length", "5", "Content-Encoding", "aws-chunked")
	}
	const (
		badDigest   = `^400 .*<Code>BadDigest</Code>`
		noKeys      = `^501 .*x-amz-server-side-encryption.* is not supported.*SSE-C`
		zeroMD5     = "AAAAAAAAAAAAAAAAAAAAAA=="
		helloBase64 = "XUFAKrxLKna5cZ2REBfFkg=="
		batch       = "<Object><Key>none &amp; more</Key></Object></Delete>"
	)
	large := string(noise("large", 200<<10))
	requireReplies(t, b, map[string]replyRow{
		"a wrong MD5":                          {"PUT", "/x", "other", fields("Content-MD5", zeroMD5), badDigest},
		"an MD5 that is none":                  {"PUT", "/x", "other", fields("Content-MD5", "none"), `^400 .*<Code>InvalidDigest</Code>`},
		"a wrong CRC":                          {"PUT", "/x", "other", fields("x-amz-checksum-crc32", "AAAAAA=="), badDigest},
		"a wrong CRC of a long body":           {"PUT", "/x", large, fields("x-amz-checksum-crc32", "AAAAAA=="), badDigest},
		"a checksum that is none":              {"PUT", "/x", "other", fields("x-amz-checksum-sha256", "bad"), badDigest},
		"a wrong trailer":                      {"PUT", "/x", "5\r\nother\r\n0\r\nx-amz-checksum-crc32:AAAAAA==\r\n\r\n", trailed("x-amz-checksum-crc32"), badDigest},
		"a wrong checksum that is not stored":  {"PUT", "/x", "other", fields("x-amz-checksum-md5", zeroMD5), badDigest},
		"the same of a long body":              {"PUT", "/x", large, fields("x-amz-checksum-sha512", zeroMD5), badDigest},
		"the same of no body":                  {"PUT", "/x", "", fields("x-amz-checksum-xxhash128", zeroMD5), badDigest},
		"the same as a trailer":                {"PUT", "/x", "5\r\nother\r\n0\r\nx-amz-checksum-md5:" + zeroMD5 + "\r\n\r\n", trailed("x-amz-checksum-md5"), badDigest},
		"a right one is taken":                 {"PUT", "/y", "5\r\nhello\r\n0\r\nx-amz-checksum-md5:" + helloBase64 + "\r\n\r\n", trailed("x-amz-checksum-md5"), `^200 .*\[x-amz-checksum-md5: ` + helloBase64},
		"a wrong payload hash":                 {"PUT", "/x", "other", fields("x-amz-content-sha256", strings.Repeat("0", 64)), `^400 .*<Code>XAmzContentSHA256Mismatch</Code>`},
		"encryption with the server's key":     {"PUT", "/x", "other", fields("x-amz-server-side-encryption", "AES256"), noKeys},
		"encryption of a copy":                 {"PUT", "/x", "", fields("x-amz-copy-source", source, "x-amz-server-side-encryption", "aws:kms"), noKeys},
		"encryption of an upload in parts":     {"POST", "/x?uploads", "", fields("x-amz-server-side-encryption-aws-kms-key-id", "key"), noKeys},
		"half of a caller's key":               {"PUT", "/x", "other", fields("x-amz-server-side-encryption-customer-algorithm", "AES256"), `^400 .*<Code>InvalidArgument</Code>`},
		"an ACL and a class still do no harm":  {"PUT", "/y", "hello", fields("x-amz-acl", "public-read", "x-amz-storage-class", "GLACIER"), `^200 `},
		"a copy from a missing bucket":         {"PUT", "/x", "", fields("x-amz-copy-source", "none/x"), `^404 .*<Code>NoSuchBucket</Code>`},
		"a copy reports its checksum":          {"PUT", "/y", "", fields("x-amz-copy-source", source, "x-amz-checksum-algorithm", "SHA1"), `<ChecksumSHA1>qvTGHdzF6KLavt4PO0gs2a6pQ00=<.*FULL_OBJECT`},
		"a missing name counts as deleted":     {"POST", "?delete", "<Delete>" + batch, nil, `^200 .*"><Deleted><Key>none &amp; more</Key></Deleted></DeleteResult>`},
		"and a quiet batch says nothing of it": {"POST", "?delete", "<Delete><Quiet>true</Quiet>" + batch, nil, `^200 .*"></DeleteResult>`},
		"a rule with no such status":           {"PUT", "?lifecycle", strings.Replace(lifecycleOf("<Expiration><Days>1</Days></Expiration>"), "Enabled", "on", 1), nil, `^400 .*MalformedXML`},
		"a checksum that parts cannot have":    {"POST", "/x?uploads", "", fields("x-amz-checksum-algorithm", "SHA512"), `^400 .*Use CRC32`},
	})
	b.Requires("x", hello)

	for _, algorithm := range []s3types.ChecksumAlgorithm{"CRC32", "SHA512"} {
		put, err := b.PutObject(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("y"), Body: strings.NewReader(large), ChecksumAlgorithm: algorithm})
		require.NoError(t, err, algorithm)
		assert.NotEmpty(t, aws.ToString(put.ChecksumCRC32)+aws.ToString(put.ChecksumSHA512), algorithm)
		assert.Equal(t, s3types.ChecksumTypeFullObject, put.ChecksumType, algorithm)
		b.Requires("y", []byte(large))
	}

	link, err := s3.NewPresignClient(b.Client).PresignPutObject(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("x")})
	require.NoError(t, err)
	for seconds, want := range map[string]string{"0": "^403 .*AccessDenied", "-1000": "^403 .*AccessDenied", "604801": "^400 .*AuthorizationQueryParametersError"} {
		code, body := fetch(t, b, http.MethodPut, strings.Replace(link.URL, "X-Amz-Expires=900", "X-Amz-Expires="+seconds, 1), nil, nil)
		assert.Regexp(t, want, fmt.Sprintf("%d %q", code, body), seconds)
	}
}
