package bucket_test

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/accesskey"
)

// tagsOf returns an object's tags as "key=value key=value".
func tagsOf(t *testing.T, b *sandboxtest.Bucket, key string) string {
	t.Helper()
	reply, err := b.GetObjectTagging(t.Context(), &s3.GetObjectTaggingInput{Bucket: b.Bucket, Key: &key})
	require.NoError(t, err, key)
	var tags []string
	for _, tag := range reply.TagSet {
		tags = append(tags, *tag.Key+"="+*tag.Value)
	}
	return strings.Join(tags, " ")
}

func putTag(t *testing.T, b *sandboxtest.Bucket, key, value string) error {
	tagging := &s3types.Tagging{TagSet: []s3types.Tag{{Key: new("state"), Value: &value}}}
	return second(b.PutObjectTagging(t.Context(), &s3.PutObjectTaggingInput{Bucket: b.Bucket, Key: &key, Tagging: tagging}))
}

// traitsOf returns the headers of an object and of its first part, less those that a change of tags may alter.
func traitsOf(t *testing.T, b *sandboxtest.Bucket, key string) string {
	t.Helper()
	whole := wholeReply(t, b, "HEAD", "/"+key, "", fields("x-amz-checksum-mode", "ENABLED"))
	part := wholeReply(t, b, "HEAD", "/"+key+"?partNumber=1", "", nil)
	return regexp.MustCompile(`\[(date|last-modified|x-amz-request-id|x-amz-tagging-count): .*?\] `).ReplaceAllString(whole+part, "")
}

func TestTagsAreStoredAndCopied(t *testing.T) {
	b, ctx := newSpace(t).Bucket("media", "64Mi"), t.Context()
	_, err := b.PutObject(ctx, &s3.PutObjectInput{
		Bucket: b.Bucket, Key: new("x"), Body: bytes.NewReader(hello), Tagging: new("team=a%2Fb+%C3%BC&bare"), Metadata: map[string]string{"by": "source"},
	})
	require.NoError(t, err)
	const sourceTags = "bare= team=a/b ü"
	require.Equal(t, sourceTags, tagsOf(t, b, "x"))
	head, err := b.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.Bucket, Key: new("x")})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"by": "source"}, head.Metadata)
	require.EqualValues(t, 2, *head.TagCount)

	for name, test := range map[string]struct {
		metadata s3types.MetadataDirective
		tags     s3types.TaggingDirective
		want     string
	}{
		"a copy takes both":           {"", "", "source " + sourceTags},
		"new metadata keeps the tags": {"REPLACE", "COPY", "request " + sourceTags},
		"new tags keep the metadata":  {"COPY", "REPLACE", "source new=1"},
		"both can be new":             {"REPLACE", "REPLACE", "request new=1"},
	} {
		_, err := b.CopyObject(ctx, &s3.CopyObjectInput{
			Bucket: b.Bucket, Key: new("copy"), CopySource: new(*b.Bucket + "/x"),
			MetadataDirective: test.metadata, Metadata: map[string]string{"by": "request"}, TaggingDirective: test.tags, Tagging: new("new=1"),
		})
		require.NoError(t, err, name)
		head, err := b.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.Bucket, Key: new("copy")})
		require.NoError(t, err, name)
		assert.Equal(t, test.want, head.Metadata["by"]+" "+tagsOf(t, b, "copy"), name)
	}
	b.MustWrite("copy", hello)
	assert.Empty(t, tagsOf(t, b, "copy"), "tags go with the object that is replaced")

	require.Equal(t, "200 ", send(t, b, "PUT", "/secret", "hello", withOwnKey(fields("x-amz-tagging", "a=b"), "x-amz-")))
	setOf := func(tags string) string { return "<Tagging><TagSet>" + tags + "</TagSet></Tagging>" }
	const one = "<Tag><Key>k</Key><Value>v</Value></Tag>"
	requireReplies(t, b, map[string]replyRow{
		"a key given twice":                {"PUT", "/x?tagging", setOf(one + one), nil, `^400 .*InvalidTag.*twice`},
		"a body with no set":               {"PUT", "/x?tagging", "<Tagging/>", nil, `^400 .*MalformedXML`},
		"a body that was damaged":          {"PUT", "/x?tagging", setOf(one), fields("x-amz-checksum-crc32", "AAAAAA=="), `^400 .*BadDigest`},
		"a version that was replaced":      {"DELETE", "/x?tagging&versionId=" + strings.Repeat("0", 64), "", nil, `^404 .*NoSuchVersion`},
		"a missing object":                 {"PUT", "/none?tagging", setOf(one), nil, `^404 .*NoSuchKey`},
		"the store's own header":           {"PUT", "/x", "other", fields("x-amz-meta-platformd.dev-note", "v1:tag.a=b"), `^400 .*reserved`},
		"an upload with tags that S3 bars": {"PUT", "/odd", "hello", fields("x-amz-tagging", "aws:a=100%&aws:a=<>"), `^200 `},
		"encrypted tags need the key":      {"GET", "/secret?tagging", "", nil, `^200 .*<TagSet></TagSet>`},
		"and are given to whoever has it":  {"GET", "/secret?tagging", "", withOwnKey(fields(), "x-amz-"), `<Key>a</Key><Value>b</Value>`},
		"they cannot be changed in place":  {"PUT", "/secret?tagging", setOf(one), nil, `^501 .*x-amz-tagging-directive`},
	})
	assert.Equal(t, sourceTags, tagsOf(t, b, "x"))

	retagging := fields("x-amz-copy-source", *b.Bucket+"/secret", "x-amz-tagging-directive", "REPLACE", "x-amz-tagging", "c=d")
	require.Regexp(t, "^200 ", send(t, b, "PUT", "/secret", "", withOwnKey(withOwnKey(retagging, "x-amz-"), "x-amz-copy-source-")))
	assert.Contains(t, send(t, b, "GET", "/secret?tagging", "", withOwnKey(fields(), "x-amz-")), "<TagSet><Tag><Key>c</Key><Value>d</Value></Tag></TagSet>")
}

func TestAChangeOfTagsLeavesTheObjectAsItWas(t *testing.T) {
	s, ctx := newSpace(t), t.Context()
	b := s.Bucket("media", "64Mi")
	s.Grant("writer", "media", "write")
	s.Grant("reader", "media", "read")
	writer := s.Open("media", "writer")

	metadata := fields("Content-Type", "text/x-odd", "Content-Encoding", "identity", "Expires", "0", "x-amz-meta-note", "two  spaces ü", "x-amz-website-redirect-location", "/y")
	require.Equal(t, "200 ", send(t, b, "PUT", "/small", "hello", metadata))
	b.MustWrite("large", twoParts[0])
	contents := map[string][]byte{"small": hello, "large": twoParts[0]}
	for key, begin := range map[string]s3.CreateMultipartUploadInput{
		"parts":     {},
		"composite": {ChecksumAlgorithm: "SHA256", Metadata: map[string]string{"note": "kept"}},
		"full":      {ChecksumAlgorithm: "CRC32", ChecksumType: "FULL_OBJECT"},
	} {
		begin.Key = &key
		mustComplete(t, b, uploadParts(t, b, begin, twoParts...))
		contents[key] = slices.Concat(twoParts...)
	}
	for key, content := range contents {
		before := traitsOf(t, b, key)
		require.NoError(t, putTag(t, writer, key, "done"), key)
		assert.Equal(t, "state=done", tagsOf(t, b, key), key)
		assert.Equal(t, before, traitsOf(t, b, key), key)

		require.NoError(t, second(writer.DeleteObjectTagging(ctx, &s3.DeleteObjectTaggingInput{Bucket: b.Bucket, Key: &key})), key)
		assert.Empty(t, tagsOf(t, b, key), key)
		assert.Equal(t, before, traitsOf(t, b, key), key)
		b.Requires(key, content)
	}

	t.Log("Release 0.1.0 did not note which kind of CRC an upload had")
	direct := behindTheGateway(t, s, b)
	mustComplete(t, direct, uploadParts(t, direct, s3.CreateMultipartUploadInput{Key: new("older"), ChecksumAlgorithm: "CRC32", ChecksumType: "FULL_OBJECT"}, twoParts...))
	require.NoError(t, putTag(t, b, "older", "done"))
	checksumOf := func(key string) string {
		object, err := b.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.Bucket, Key: &key, ChecksumMode: "ENABLED"})
		require.NoError(t, err)
		return *object.ChecksumCRC32
	}
	assert.Equal(t, checksumOf("full"), checksumOf("older"))

	assert.NotContains(t, send(t, b, "GET", "?uploads", "", nil), "<Upload>")
	assert.Regexp(t, "^403 ", outcome(putTag(t, s.Open("media", "reader"), "small", "no")))
	assert.Regexp(t, "^404 NoSuchKey", outcome(putTag(t, writer, "none", "no")))

	unfinished := uploadParts(t, b, s3.CreateMultipartUploadInput{Key: new("small")}, twoParts...)
	assert.Regexp(t, "^409 OperationAborted: An upload of this name is unfinished", outcome(putTag(t, b, "small", "no")))
	assert.NotContains(t, outcome(putTag(t, writer, "small", "no")), *unfinished.UploadId, "listing uploads needs the read grant")
	mustComplete(t, b, unfinished)
	b.Requires("small", slices.Concat(twoParts...))
}

// behindTheGateway returns a client of Garage itself.
func behindTheGateway(t *testing.T, s *sandboxtest.Space, b *sandboxtest.Bucket) *sandboxtest.Bucket {
	stored, err := s.Garage(t).BucketByAlias(t.Context(), *b.Bucket)
	require.NoError(t, err)
	key := s.Root(t).Internal(stored.ID, accesskey.ReadWrite)
	transport := garage.SocketTransport(s.StoreSocket(t, "s3.sock"))
	t.Cleanup(transport.CloseIdleConnections)
	return b.WithKey(key.ID, key.Secret).With(func(o *s3.Options) {
		o.BaseEndpoint = new("http://127.0.0.1")
		o.HTTPClient = &http.Client{Transport: transport}
	})
}

func TestAFullBucketTakesTagsAndARepeatedCompletion(t *testing.T) {
	// A bucket of this size holds two objects.
	const size = 128 << 10
	b := newSpace(t).Bucket("media", fmt.Sprint(size))
	b.MustWrite("plain", noise("plain", size-9000))
	request := uploadParts(t, b, s3.CreateMultipartUploadInput{Key: new("parts"), ChecksumAlgorithm: "CRC32"}, twoParts...)
	first := mustComplete(t, b, request)
	require.Regexp(t, "^403 .*quota", outcome(b.Write(t.Context(), "more", hello)))

	require.Equal(t, first, mustComplete(t, b, request))
	for _, key := range []string{"plain", "parts"} {
		require.NoError(t, putTag(t, b, key, "full"), key)
		require.Equal(t, "state=full", tagsOf(t, b, key))
	}
}
