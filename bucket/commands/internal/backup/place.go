package backup

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// maxSmallObject is far above the longest catalog or note.
const maxSmallObject = 4 << 20

// Place is a bucket of the store, or a prefix in a bucket of another service.
type Place struct {
	Client *s3.Client
	Bucket string
	// Prefix is empty or ends in a slash.
	Prefix string
}

func (p Place) String() string { return "s3://" + p.Bucket + "/" + p.Prefix }

func (p Place) key(path string) *string { return new(p.Prefix + path) }

// object is the reply to a HEAD.
type object struct {
	size     int64
	etag     string
	headers  map[string]string
	hasTags  bool
	modified time.Time
}

func (p Place) head(ctx context.Context, path string) (_ object, found bool, _ error) {
	reply, err := p.Client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &p.Bucket, Key: p.key(path)})
	if err != nil {
		return object{}, false, unlessAbsent(err)
	}
	return object{
		size:     aws.ToInt64(reply.ContentLength),
		etag:     bareETag(reply.ETag),
		headers:  storedHeaders(awsmiddleware.GetRawResponse(reply.ResultMetadata).(*smithyhttp.Response).Header),
		hasTags:  aws.ToInt32(reply.TagCount) > 0,
		modified: aws.ToTime(reply.LastModified),
	}, true, nil
}

func bareETag(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

func (p Place) readSmall(ctx context.Context, path string, options ...func(*s3.Options)) ([]byte, error) {
	reply, err := p.Client.GetObject(ctx, &s3.GetObjectInput{Bucket: &p.Bucket, Key: p.key(path)}, options...)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	return io.ReadAll(io.LimitReader(reply.Body, maxSmallObject))
}

// document is what a backup stores as JSON.
type document interface{ isDocument() }

func (catalog) isDocument() {}
func (note) isDocument()    {}

func (p Place) writeJSON(ctx context.Context, path string, content document, ifNoneMatch *string) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	sum := md5.Sum(text)
	_, err = p.Client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &p.Bucket, Key: p.key(path), Body: bytes.NewReader(text), IfNoneMatch: ifNoneMatch,
		ContentType: new("application/json"), ContentMD5: new(base64.StdEncoding.EncodeToString(sum[:])),
	})
	return err
}

func (p Place) remove(ctx context.Context, path string) error {
	_, err := p.Client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &p.Bucket, Key: p.key(path)})
	return unlessAbsent(err)
}

func (p Place) abort(ctx context.Context, path, uploadID string) error {
	_, err := p.Client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &p.Bucket, Key: p.key(path), UploadId: &uploadID})
	return unlessAbsent(err)
}

// unlessPresent has an exclusive write fail with 412 if its name is taken. A server that has no such condition gets the
// write without it, so look first.
func unlessPresent(exclusive bool, write func(ifNoneMatch *string) error) error {
	if exclusive {
		if err := write(new("*")); statusOf(err) != http.StatusNotImplemented {
			return err
		}
	}
	return write(nil)
}
