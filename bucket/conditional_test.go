package bucket_test

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// ifs are the two conditions of a write.
type ifs struct{ match, noneMatch *string }

var ifAbsent = ifs{noneMatch: new("*")}

func ifHolds(content []byte) ifs { return ifs{match: new(fmt.Sprintf(`"%x"`, md5.Sum(content)))} }

func putIf(t *testing.T, b *sandboxtest.Bucket, key string, content []byte, c ifs) error {
	_, err := b.PutObject(t.Context(), &s3.PutObjectInput{Bucket: b.Bucket, Key: &key, Body: bytes.NewReader(content), IfMatch: c.match, IfNoneMatch: c.noneMatch})
	return err
}

func deleteIf(t *testing.T, b *sandboxtest.Bucket, key string, c ifs) error {
	_, err := b.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: b.Bucket, Key: &key, IfMatch: c.match})
	return err
}

func TestConditionalWrites(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("locks", "64Mi")
	ctx := t.Context()
	small, large := []byte("new"), noise("large", 1_200_000)
	b.MustWrite("source", small)

	for _, way := range []struct {
		name    string
		content []byte
		write   func(key string, c ifs) error
	}{
		{"an empty PUT", nil, func(key string, c ifs) error { return putIf(t, b, key, nil, c) }},
		{"a small PUT", small, func(key string, c ifs) error { return putIf(t, b, key, small, c) }},
		{"a PUT that streams", large, func(key string, c ifs) error { return putIf(t, b, key, large, c) }},
		{"a copy", small, func(key string, c ifs) error {
			_, err := b.CopyObject(ctx, &s3.CopyObjectInput{Bucket: b.Bucket, Key: &key, CopySource: new(*b.Bucket + "/source"), IfMatch: c.match, IfNoneMatch: c.noneMatch})
			return err
		}},
		{"a multipart upload", small, func(key string, c ifs) error {
			upload := beginUpload(t, b, key)
			part, err := putPart(ctx, b, key, upload, 1, small)
			require.NoError(t, err)
			_, err = b.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
				Bucket: b.Bucket, Key: &key, UploadId: upload, IfMatch: c.match, IfNoneMatch: c.noneMatch,
				MultipartUpload: &s3types.CompletedMultipartUpload{Parts: []s3types.CompletedPart{part}},
			})
			return err
		}},
	} {
		key := way.name
		require.Regexp(t, "^404 NoSuchKey", outcome(way.write(key, ifHolds(hello))), key)
		require.NoError(t, way.write(key, ifAbsent), key)
		b.Requires(key, way.content)

		b.MustWrite(key, hello)
		require.Regexp(t, "^412 PreconditionFailed", outcome(way.write(key, ifAbsent)), key)
		require.Regexp(t, "^412 PreconditionFailed", outcome(way.write(key, ifHolds(small))), key)
		require.Regexp(t, "^501 .*If-None-Match", outcome(way.write(key, ifs{noneMatch: ifHolds(hello).match})), key)
		b.Requires(key, hello)
		require.NoError(t, way.write(key, ifHolds(hello)), key)
		b.Requires(key, way.content)
	}

	t.Log("A deletion")
	b.MustWrite("lock", hello)
	require.Regexp(t, "^412 PreconditionFailed", outcome(deleteIf(t, b, "lock", ifHolds(small))))
	b.Requires("lock", hello)
	require.NoError(t, deleteIf(t, b, "lock", ifHolds(hello)))
	require.Regexp(t, "^404 NoSuchKey", outcome(deleteIf(t, b, "lock", ifHolds(hello))))

	t.Log("Of many that race, one wins")
	require.Equal(t, map[string]int{"ok": 1, "412 PreconditionFailed": 15}, race(16, func(i int) error { return putIf(t, b, "lock", []byte{byte(i)}, ifAbsent) }))

	t.Log("An object that is encrypted with a caller's key is compared without that key")
	secret := noise("key", 32)
	digest := md5.Sum(secret)
	encrypted, err := b.PutObject(ctx, &s3.PutObjectInput{
		Bucket: b.Bucket, Key: new("encrypted"), Body: bytes.NewReader(hello), SSECustomerAlgorithm: new("AES256"),
		SSECustomerKey: new(base64.StdEncoding.EncodeToString(secret)), SSECustomerKeyMD5: new(base64.StdEncoding.EncodeToString(digest[:])),
	})
	require.NoError(t, err)
	require.Regexp(t, "^412 ", outcome(putIf(t, b, "encrypted", small, ifAbsent)))
	require.NoError(t, deleteIf(t, b, "encrypted", ifs{match: encrypted.ETag}))

	t.Log("A key that only writes may take a lock, but not probe for content")
	s.Grant("writer", "locks", "write")
	writer := s.Open("locks", "writer")
	require.NoError(t, putIf(t, writer, "theirs", hello, ifAbsent))
	require.Regexp(t, "^412 ", outcome(putIf(t, writer, "theirs", hello, ifAbsent)))
	require.Regexp(t, `^403 .*needs the grant "read"`, outcome(putIf(t, writer, "theirs", small, ifHolds(hello))))
	require.NoError(t, deleteIf(t, writer, "theirs", ifs{match: new("*")}))
}

// startPut sends all of a large object but its last byte, and waits until Garage has given the upload its date.
func startPut(t *testing.T, s *sandboxtest.Space, b *sandboxtest.Bucket, key string, content []byte, header http.Header) (finish func() int) {
	t.Helper()
	presigned, err := s3.NewPresignClient(b.Client).PresignPutObject(t.Context(), &s3.PutObjectInput{Bucket: b.Bucket, Key: &key})
	require.NoError(t, err)
	body, feed := io.Pipe()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, presigned.URL, body)
	require.NoError(t, err)
	request.ContentLength = int64(len(content))
	request.Header = header
	status := make(chan int, 1)
	go func() {
		defer close(status)
		client := b.HTTP()
		defer client.CloseIdleConnections()
		if response, err := client.Do(request); err == nil {
			_ = response.Body.Close()
			status <- response.StatusCode
		}
	}()
	_, err = feed.Write(content[:len(content)-1])
	require.NoError(t, err)

	admin := s.Garage(t)
	stored, err := admin.BucketByAlias(t.Context(), *b.Bucket)
	require.NoError(t, err)
	sandboxtest.Eventually(t, func() error {
		versions, err := admin.ObjectVersions(t.Context(), stored.ID, key)
		if !slices.ContainsFunc(versions, func(v garage.ObjectVersion) bool { return v.Uploading }) {
			return cmp.Or(err, errors.New("the upload has not begun"))
		}
		return nil
	})
	return func() int {
		_, err := feed.Write(content[len(content)-1:])
		require.NoError(t, cmp.Or(err, feed.Close()))
		return <-status
	}
}

// Garage dates a write by its start, and acknowledges one that it then drops for a later one.
func TestAConditionalWriteAndALongUpload(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("long", "64Mi")
	large := noise("large", 1_500_000)
	absent := http.Header{"If-None-Match": {"*"}}

	t.Log("A plain write does not wait for a conditional upload, which then fails")
	finish := startPut(t, s, b, "overtaken", large, absent)
	b.MustWrite("overtaken", hello)
	require.Equal(t, http.StatusPreconditionFailed, finish())
	b.Requires("overtaken", hello)

	t.Log("If its condition holds again by then, it is still not acknowledged for nothing")
	finish = startPut(t, s, b, "dropped", large, absent)
	b.MustWrite("dropped", hello)
	require.NoError(t, deleteIf(t, b, "dropped", ifs{}))
	require.Equal(t, http.StatusConflict, finish())
	require.NotContains(t, names(t, b), "dropped")

	t.Log("A conditional write cannot slip into a plain upload")
	finish = startPut(t, s, b, "plain", large, http.Header{})
	require.Regexp(t, "^409 ConditionalRequestConflict", outcome(putIf(t, b, "plain", hello, ifAbsent)))
	require.Equal(t, http.StatusOK, finish())
	b.Requires("plain", large)
}

// A change of tags stores the object again, and an abort can remove it. Neither may undo a write that was acknowledged.
func TestTagsAndAbortsLoseNoWrite(t *testing.T) {
	b := newSpace(t).Bucket("racing", "64Mi")
	ctx := t.Context()
	for round := range 10 {
		key := fmt.Sprint("tagged-", round)
		tags := &s3types.Tagging{TagSet: []s3types.Tag{{Key: new("k"), Value: new("v")}}}
		b.MustWrite(key, noise("older", 5000))
		require.Equal(t, map[string]int{"ok": 2}, race(2, func(i int) error {
			if i == 0 {
				return second(b.PutObjectTagging(ctx, &s3.PutObjectTaggingInput{Bucket: b.Bucket, Key: &key, Tagging: tags}))
			}
			return b.Write(ctx, key, hello)
		}))
		b.Requires(key, hello)

		key = fmt.Sprint("aborted-", round)
		upload := beginUpload(t, b, key)
		part, err := putPart(ctx, b, key, upload, 1, hello)
		require.NoError(t, err)
		var completion error
		require.Equal(t, map[string]int{"ok": 1, "404 NoSuchUpload": 1}, race(2, func(i int) error {
			if i == 0 {
				return second(b.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: b.Bucket, Key: &key, UploadId: upload}))
			}
			_, completion = b.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
				Bucket: b.Bucket, Key: &key, UploadId: upload, MultipartUpload: &s3types.CompletedMultipartUpload{Parts: []s3types.CompletedPart{part}},
			})
			return completion
		}))
		require.Equal(t, completion == nil, slices.Contains(names(t, b), key))
	}
}
