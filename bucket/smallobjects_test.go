package bucket_test

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"io"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// The gateway checks a small object against its ETag, which is not always the MD5 of its content.
func TestNoWholeSmallObjectIsTakenForDamaged(t *testing.T) {
	b, ctx := newSpace(t).Bucket("small", "64Mi"), t.Context()
	content, secret := sandboxtest.Noise("content", 100), sandboxtest.Noise("secret", 32)
	secretSum := md5.Sum(secret)
	algorithm, key, keySum := new("AES256"), new(base64.StdEncoding.EncodeToString(secret)), new(base64.StdEncoding.EncodeToString(secretSum[:]))

	_, err := b.PutObject(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("encrypted"), Body: bytes.NewReader(content),
		SSECustomerAlgorithm: algorithm, SSECustomerKey: key, SSECustomerKeyMD5: keySum})
	require.NoError(t, err)
	_, err = b.CopyObject(ctx, &s3.CopyObjectInput{Bucket: b.Bucket, Key: new("decrypted"), CopySource: new(*b.Bucket + "/encrypted"),
		CopySourceSSECustomerAlgorithm: algorithm, CopySourceSSECustomerKey: key, CopySourceSSECustomerKeyMD5: keySum})
	require.NoError(t, err)

	upload, err := b.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: b.Bucket, Key: new("parts")})
	require.NoError(t, err)
	part, err := b.UploadPartCopy(ctx, &s3.UploadPartCopyInput{Bucket: b.Bucket, Key: upload.Key, UploadId: upload.UploadId, PartNumber: new(int32(1)),
		CopySource: new(*b.Bucket + "/encrypted"), CopySourceSSECustomerAlgorithm: algorithm, CopySourceSSECustomerKey: key, CopySourceSSECustomerKeyMD5: keySum})
	require.NoError(t, err)
	_, err = b.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: b.Bucket, Key: upload.Key, UploadId: upload.UploadId,
		MultipartUpload: &s3types.CompletedMultipartUpload{Parts: []s3types.CompletedPart{{PartNumber: new(int32(1)), ETag: part.CopyPartResult.ETag}}}})
	require.NoError(t, err)
	_, err = b.CopyObject(ctx, &s3.CopyObjectInput{Bucket: b.Bucket, Key: new("copy of parts"), CopySource: new(*b.Bucket + "/parts")})
	require.NoError(t, err)

	for _, name := range []string{"encrypted", "decrypted", "parts", "copy of parts"} {
		for span, want := range map[string][]byte{"bytes=0-": content, "bytes=10-19": content[10:20], "bytes=-5": content[95:]} {
			request := &s3.GetObjectInput{Bucket: b.Bucket, Key: &name, Range: &span}
			if name == "encrypted" {
				request.SSECustomerAlgorithm, request.SSECustomerKey, request.SSECustomerKeyMD5 = algorithm, key, keySum
			}
			object, err := b.GetObject(ctx, request)
			require.NoError(t, err, "%s %s", name, span)
			got, err := io.ReadAll(object.Body)
			require.NoError(t, err)
			require.NoError(t, object.Body.Close())
			require.Equal(t, want, got, "%s %s", name, span)
		}
	}
	_, err = b.Read(ctx, "encrypted")
	require.ErrorContains(t, err, "InvalidRequest", "`store verify` passes over this code")
}
