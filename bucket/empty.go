package bucket

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/daemon"
)

// emptier deletes a bucket's objects through a gateway, with the daemon's own key.
type emptier struct {
	s3     *s3.Client
	bucket *string
}

func newEmptier(gateway *garage.Client, root accesskey.Root, id accesskey.BucketID) emptier {
	return emptier{bucket: new(catalog.DeletingAlias(id)), s3: newS3Client(gateway, root, id, accesskey.Purge)}
}

// deleteFor deletes the objects after cursor for about this long. It returns where to go on, or "" at the end. Listing
// from the start each time would make Garage scan the tombstones of every object deleted so far.
func (e emptier) deleteFor(ctx context.Context, duration time.Duration, cursor string) (string, error) {
	const lastPageTimeout = 2 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, duration+lastPageTimeout)
	defer cancel()
	end := time.Now().Add(duration)
	for {
		if err := daemon.MayWrite(ctx); err != nil {
			return "", err
		}
		request := &s3.ListObjectsV2Input{Bucket: e.bucket, EncodingType: s3types.EncodingTypeUrl}
		if cursor != "" {
			request.ContinuationToken = &cursor
		}
		page, err := e.s3.ListObjectsV2(ctx, request)
		if err != nil {
			return "", err
		}
		if err := e.delete(ctx, page.Contents); err != nil {
			return "", err
		}
		cursor = aws.ToString(page.NextContinuationToken)
		if cursor == "" || time.Now().After(end) {
			return cursor, nil
		}
	}
}

func (e emptier) delete(ctx context.Context, objects []s3types.Object) error {
	var batch []s3types.ObjectIdentifier
	for _, object := range objects {
		name, err := url.PathUnescape(aws.ToString(object.Key))
		if err != nil {
			return fmt.Errorf("the list has the name %q: %w", aws.ToString(object.Key), err)
		}
		if isSafeInXML(name) {
			batch = append(batch, s3types.ObjectIdentifier{Key: &name})
			continue
		}
		if _, err := e.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: e.bucket, Key: &name}); err != nil {
			return err
		}
	}
	if len(batch) == 0 {
		return nil
	}
	// The errors of single objects are ignored: Garage then refuses to delete the bucket, and the emptying starts again.
	_, err := e.s3.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: e.bucket, Delete: &s3types.Delete{Objects: batch, Quiet: new(true)}})
	return err
}

// isSafeInXML reports whether a name can go into a batch. One control character would fail all of it.
func isSafeInXML(name string) bool {
	return name == strings.TrimSpace(name) && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
}
