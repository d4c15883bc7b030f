package bucket_test

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/middleware"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/accesskey"
)

var twoParts = [][]byte{noise("first", 5000), noise("second", 4000)}

// uploadParts begins an upload and sends its parts. It returns the request that completes it, with every checksum that
// the replies had, as programs build it.
func uploadParts(t *testing.T, b *sandboxtest.Bucket, begin s3.CreateMultipartUploadInput, contents ...[]byte) *s3.CompleteMultipartUploadInput {
	t.Helper()
	begin.Bucket = b.Bucket
	upload, err := b.CreateMultipartUpload(t.Context(), &begin)
	require.NoError(t, err)
	var parts []s3types.CompletedPart
	for i, content := range contents {
		number := new(int32(i + 1))
		part, err := b.UploadPart(t.Context(), &s3.UploadPartInput{
			Bucket: b.Bucket, Key: begin.Key, UploadId: upload.UploadId, PartNumber: number, Body: bytes.NewReader(content), ChecksumAlgorithm: begin.ChecksumAlgorithm,
		})
		require.NoError(t, err)
		parts = append(parts, s3types.CompletedPart{
			PartNumber: number, ETag: part.ETag, ChecksumCRC32: part.ChecksumCRC32, ChecksumSHA256: part.ChecksumSHA256, ChecksumCRC64NVME: part.ChecksumCRC64NVME,
		})
	}
	return &s3.CompleteMultipartUploadInput{Bucket: b.Bucket, Key: begin.Key, UploadId: upload.UploadId, MultipartUpload: &s3types.CompletedMultipartUpload{Parts: parts}}
}

func mustComplete(t *testing.T, b *sandboxtest.Bucket, request *s3.CompleteMultipartUploadInput) *s3.CompleteMultipartUploadOutput {
	t.Helper()
	reply, err := b.CompleteMultipartUpload(t.Context(), request)
	require.NoError(t, err, *request.Key)
	reply.ResultMetadata = middleware.Metadata{}
	return reply
}

func TestACompletionThatIsSentAgainGetsTheSameReply(t *testing.T) {
	s, ctx := newSpace(t), t.Context()
	b := s.Bucket("media", "64Mi")
	s.Grant("writer", "media", "write")
	writer := s.Open("media", "writer")
	for name, test := range map[string]struct {
		algorithm s3types.ChecksumAlgorithm
		parts     [][]byte
	}{
		"with no checksum":        {"", twoParts},
		"with a checksum":         {"SHA256", twoParts},
		"with an empty last part": {"CRC32", [][]byte{hello, nil}},
		"with no bytes at all":    {"", [][]byte{nil}},
	} {
		begin := s3.CreateMultipartUploadInput{Key: &name, ChecksumAlgorithm: test.algorithm, ContentType: new("text/x-odd"), Tagging: new("a=b")}
		request := uploadParts(t, writer, begin, test.parts...)
		first := mustComplete(t, writer, request)
		assert.Equal(t, first, mustComplete(t, writer, request), name)
		b.Requires(name, slices.Concat(test.parts...))
		head, err := b.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.Bucket, Key: &name})
		require.NoError(t, err)
		assert.Equal(t, *first.ETag+" text/x-odd 1", fmt.Sprint(*head.ETag, " ", *head.ContentType, " ", aws.ToInt32(head.TagCount)), name)

		conditional := *request
		conditional.IfNoneMatch = new("*")
		assert.Equal(t, first, mustComplete(t, writer, &conditional), "%s: its own object does not fail its condition", name)

		other := *request
		other.MultipartUpload = &s3types.CompletedMultipartUpload{Parts: []s3types.CompletedPart{{PartNumber: new(int32(1)), ETag: new(strings.Repeat("0", 32))}}}
		assert.Regexp(t, "^404 NoSuchUpload", outcome(second(b.CompleteMultipartUpload(ctx, &other))), "%s: other parts", name)
		rival := uploadParts(t, b, begin, test.parts...)
		rival.IfNoneMatch = new("*")
		assert.Regexp(t, "^412 ", outcome(second(b.CompleteMultipartUpload(ctx, rival))), "%s: an upload of the same bytes is no repeat", name)
		rival.IfNoneMatch = nil
		mustComplete(t, b, rival)
		assert.Regexp(t, "^404 NoSuchUpload", outcome(second(b.CompleteMultipartUpload(ctx, request))), "%s: another upload made the same object", name)
	}

	key := withOwnKey(fields(), "x-amz-")
	upload := "/secret?uploadId=" + regexp.MustCompile(`<UploadId>(\w+)`).FindStringSubmatch(send(t, b, "POST", "/secret?uploads", "", key))[1]
	etag := regexp.MustCompile(`etag: "(\w+)`).FindStringSubmatch(wholeReply(t, b, "PUT", upload+"&partNumber=1", "hello", key))[1]
	list := "<CompleteMultipartUpload><Part><PartNumber>1</PartNumber><ETag>" + etag + "</ETag></Part></CompleteMultipartUpload>"
	first := send(t, b, "POST", upload, list, nil)
	require.Regexp(t, "^200 ", first)
	assert.Equal(t, first, send(t, b, "POST", upload, list, nil), "an encrypted upload")
}

func TestAMultipartUploadReportsItsChecksum(t *testing.T) {
	b, ctx := newSpace(t).Bucket("media", "64Mi"), t.Context()
	for _, test := range []struct {
		algorithm   s3types.ChecksumAlgorithm
		asked, kind s3types.ChecksumType
		want        string
	}{
		{"CRC32", "", "COMPOSITE", "=-2$"},
		{"CRC32", "FULL_OBJECT", "FULL_OBJECT", "=$"},
		{"SHA256", "COMPOSITE", "COMPOSITE", "=-2$"},
		{"CRC64NVME", "", "FULL_OBJECT", "=$"},
	} {
		key := new(string(test.algorithm) + string(test.kind))
		begin := s3.CreateMultipartUploadInput{Bucket: b.Bucket, Key: key, ChecksumAlgorithm: test.algorithm, ChecksumType: test.asked}
		begun, err := b.CreateMultipartUpload(ctx, &begin)
		require.NoError(t, err)
		assert.Equal(t, *key, string(begun.ChecksumAlgorithm)+string(begun.ChecksumType))

		request := uploadParts(t, b, begin, twoParts...)
		parts, err := b.ListParts(ctx, &s3.ListPartsInput{Bucket: b.Bucket, Key: key, UploadId: request.UploadId})
		require.NoError(t, err)
		assert.Equal(t, test.algorithm, parts.ChecksumAlgorithm, *key)
		assert.Len(t, parts.Parts, 2, *key)

		done := mustComplete(t, b, request)
		sum := aws.ToString(done.ChecksumCRC32) + aws.ToString(done.ChecksumSHA256) + aws.ToString(done.ChecksumCRC64NVME)
		assert.Regexp(t, test.want, sum, *key)
		// The SDK checks a checksum of the whole content as it reads.
		b.Requires(*key, slices.Concat(twoParts...))
		headers := wholeReply(t, b, "HEAD", "/"+*key, "", fields("x-amz-checksum-mode", "ENABLED"))
		assert.Contains(t, headers, fmt.Sprintf(": %s] [x-amz-checksum-type: %s]", sum, test.kind), *key)
		assert.NotContains(t, wholeReply(t, b, "HEAD", "/"+*key+"?partNumber=1", "", fields("x-amz-checksum-mode", "ENABLED")), "checksum", *key)

		// A client may say which checksum it expects, in the form in which it is reported.
		request = uploadParts(t, b, begin, twoParts...)
		request.ChecksumCRC32, request.ChecksumSHA256, request.ChecksumCRC64NVME = done.ChecksumCRC32, done.ChecksumSHA256, done.ChecksumCRC64NVME
		assert.Equal(t, done, mustComplete(t, b, request), *key)
	}

	attributes, err := b.GetObjectAttributes(ctx, &s3.GetObjectAttributesInput{
		Bucket: b.Bucket, Key: new("CRC32COMPOSITE"), ObjectAttributes: []s3types.ObjectAttributes{"Checksum", "ObjectParts"}, PartNumberMarker: new("1"),
	})
	require.NoError(t, err)
	assert.Equal(t, s3types.ChecksumTypeComposite, attributes.Checksum.ChecksumType)
	assert.EqualValues(t, 2, *attributes.ObjectParts.TotalPartsCount)
	assert.Equal(t, []s3types.ObjectPart{{PartNumber: new(int32(2)), Size: new(int64(4000))}}, attributes.ObjectParts.Parts)

	request := uploadParts(t, b, s3.CreateMultipartUploadInput{Key: new("x"), ChecksumAlgorithm: "CRC32"}, hello)
	upload := "/x?uploadId=" + *request.UploadId
	listOf := func(part string) string {
		return "<CompleteMultipartUpload><Part><PartNumber>1</PartNumber>" + part + "</Part></CompleteMultipartUpload>"
	}
	const helloPart = "<ETag>" + helloMD5 + "</ETag>"
	b.MustWrite("small", hello)
	copyOf := func(name, span string) http.Header {
		return fields("x-amz-copy-source", *b.Bucket+"/"+name, "x-amz-copy-source-range", span)
	}
	requireReplies(t, b, map[string]replyRow{
		"a wrong checksum of the object":      {"POST", upload, listOf(helloPart), fields("x-amz-checksum-crc32", "AAAAAA==-1"), `^400 .*<Code>BadDigest<`},
		"a checksum that was not declared":    {"POST", upload, listOf(helloPart), fields("x-amz-checksum-crc32c", "AAAAAA=="), `^400 .*Name that algorithm`},
		"a wrong checksum of a part":          {"POST", upload, listOf(helloPart + "<ChecksumCRC32>AAAAAA==</ChecksumCRC32>"), nil, `^400 .*<Code>InvalidPart<`},
		"a wrong ETag of a part":              {"POST", upload, listOf("<ETag>none</ETag>"), nil, `^400 .*<Code>InvalidPart<`},
		"a part with no ETag":                 {"POST", upload, listOf(""), nil, `^400 .*<Code>MalformedXML<`},
		"a list with no parts":                {"POST", upload, "<CompleteMultipartUpload/>", nil, `^400 .*<Code>MalformedXML<`},
		"a list that was changed":             {"POST", upload, listOf(helloPart), fields("x-amz-content-sha256", strings.Repeat("0", 64)), `^400 .*SHA256Mismatch`},
		"an empty part with a wrong checksum": {"PUT", upload + "&partNumber=2", "", fields("x-amz-checksum-crc32", "AAAAAQ=="), `^400 .*<Code>BadDigest<`},
		"an empty part of no upload":          {"PUT", "/x?partNumber=1&uploadId=" + strings.Repeat("0", 64), "", nil, `^404 .*NoSuchUpload`},
		"a copied part has its checksum":      {"PUT", upload + "&partNumber=3", "", copyOf("CRC32COMPOSITE", "bytes=0-4999"), `^200 .*<ChecksumCRC32>`},
		"a part may come from a small object": {"PUT", upload + "&partNumber=4", "", copyOf("small", "bytes=1-3"), `^200 .*<CopyPartResult.*<LastModified>.*<ChecksumCRC32>`},
	})
	parts, err := b.ListParts(ctx, &s3.ListPartsInput{Bucket: b.Bucket, Key: new("x"), UploadId: request.UploadId})
	require.NoError(t, err)
	for _, part := range parts.Parts[1:] {
		request.MultipartUpload.Parts = append(request.MultipartUpload.Parts, s3types.CompletedPart{PartNumber: part.PartNumber, ETag: part.ETag})
	}
	mustComplete(t, b, request)
	b.Requires("x", slices.Concat(hello, twoParts[0], []byte("ell")))
}

// Garage aborts on a part that lacks the checksum which its upload declared.
func TestAPartNeedNotHaveTheChecksumThatItsUploadDeclared(t *testing.T) {
	s, ctx := newSpace(t), t.Context()
	b := s.Bucket("media", "64Mi")
	claims, err := accesskey.Parse(b.Key().AccessKeyID)
	require.NoError(t, err)
	internal := s.Root(t).Internal(claims.Bucket, accesskey.ReadWrite)
	transport := garage.SocketTransport(s.StoreSocket(t, "s3.sock"))
	defer transport.CloseIdleConnections()
	// An upload that begins here is one that the gateway has not seen, as if it began on another.
	direct := s3.New(s3.Options{
		BaseEndpoint: new("http://garage"), Region: garage.Region, UsePathStyle: true, HTTPClient: &http.Client{Transport: transport},
		Credentials: credentials.NewStaticCredentialsProvider(internal.ID, internal.Secret, ""),
	})
	ownKey := withOwnKey(fields(), "x-amz-")
	long := noise("long", 200<<10)

	for name, test := range map[string]struct {
		through   *s3.Client
		algorithm s3types.ChecksumAlgorithm
		kind      s3types.ChecksumType
		key       http.Header
	}{
		"begun here":             {b.Client, "SHA256", "", fields()},
		"begun elsewhere":        {direct, "CRC32C", "FULL_OBJECT", fields()},
		"encrypted":              {direct, "SHA1", "", ownKey},
		"one that declared none": {direct, "", "", fields()},
	} {
		path := "/" + strings.ReplaceAll(name, " ", "-")
		begin := &s3.CreateMultipartUploadInput{Bucket: b.Bucket, Key: new(path[1:]), ChecksumAlgorithm: test.algorithm, ChecksumType: test.kind}
		if len(test.key) > 0 {
			begin.SSECustomerAlgorithm = new("AES256")
			begin.SSECustomerKey = new(test.key.Get("x-amz-server-side-encryption-customer-key"))
			begin.SSECustomerKeyMD5 = new(test.key.Get("x-amz-server-side-encryption-customer-key-md5"))
		}
		begun, err := test.through.CreateMultipartUpload(ctx, begin)
		require.NoError(t, err, name)
		upload := path + "?uploadId=" + *begun.UploadId
		putPart := func(number, content string, header http.Header) string {
			maps.Copy(header, test.key)
			return wholeReply(t, b, "PUT", upload+"&partNumber="+number, content, header)
		}
		etagIn := func(reply string) string {
			require.Regexp(t, "^200 ", reply, name)
			return regexp.MustCompile(`etag: "(\w+)`).FindStringSubmatch(reply)[1]
		}
		withNone := etagIn(putPart("1", string(long), fields()))
		withAnother := etagIn(putPart("2", "hello", fields("x-amz-checksum-crc32", "NhCmhg==")))
		assert.Regexp(t, "^400 .*BadDigest", putPart("3", "other", fields("x-amz-checksum-crc32", "NhCmhg==")), name)
		assert.Regexp(t, "^400 .*SHA256Mismatch", putPart("3", "other", fields("x-amz-content-sha256", strings.Repeat("0", 64))), name)
		assert.Equal(t, 2, strings.Count(send(t, b, "GET", upload, "", nil), "<Part>"), name)

		list := fmt.Sprintf("<CompleteMultipartUpload><Part><PartNumber>1</PartNumber><ETag>%s</ETag></Part>"+
			"<Part><PartNumber>2</PartNumber><ETag>%s</ETag><ChecksumCRC32>NhCmhg==</ChecksumCRC32></Part></CompleteMultipartUpload>", withNone, withAnother)
		reply := send(t, b, "POST", upload, list, test.key)
		require.Regexp(t, "^200 ", reply, name)
		assert.Equal(t, test.algorithm != "", strings.Contains(reply, "<Checksum"+string(test.algorithm)+">"), "%s: %s", name, reply)
		code, content := fetch(t, b, "GET", b.Env[v1alpha1.KeyEndpoint]+"/"+*b.Bucket+path, nil, signByHand(t, b, "GET", path, "", test.key).Header)
		assert.True(t, bytes.Equal(slices.Concat(long, hello), content), "%s: status %d", name, code)
	}
}
