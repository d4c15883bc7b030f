package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/gateway"
	"github.com/platformd/platformd/shared/accesskey"
)

const (
	smallObjectReaders = 8
	verifyKeyLife      = 30 * time.Minute
	smallObjectTimeout = time.Minute
)

// checkSmallObjects reads each object that has no blocks, and that no scrub therefore sees. The gateway checks its content.
func (v *verification) checkSmallObjects(ctx context.Context) ([]LostObject, error) {
	v.sayf("reading the objects of up to %d bytes, which are kept among the metadata", gateway.MaxInlineSize)
	var lost []LostObject
	for id, name := range v.buckets {
		keys, err := damagedSmallObjects(ctx, v.s3Client(id), name)
		if err != nil && errorCode(err) != "NoSuchBucket" {
			return nil, fmt.Errorf("read the small objects of the bucket %s: %w", name, err)
		}
		for _, key := range keys {
			lost = append(lost, LostObject{Bucket: name, Key: key, Cause: "does not match its ETag"})
		}
	}
	return lost, nil
}

func damagedSmallObjects(ctx context.Context, client *s3.Client, bucket string) (keys []string, _ error) {
	var mu sync.Mutex
	pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &bucket, EncodingType: s3types.EncodingTypeUrl})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		reads, ctx := errgroup.WithContext(ctx)
		reads.SetLimit(smallObjectReaders)
		for _, object := range page.Contents {
			if size := aws.ToInt64(object.Size); size == 0 || size > gateway.MaxInlineSize {
				continue
			}
			reads.Go(func() error {
				key, err := url.QueryUnescape(aws.ToString(object.Key))
				if err != nil {
					return err
				}
				damaged, err := isDamaged(ctx, client, bucket, key)
				if damaged {
					mu.Lock()
					defer mu.Unlock()
					keys = append(keys, key)
				}
				return err
			})
		}
		if err := reads.Wait(); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func isDamaged(ctx context.Context, client *s3.Client, bucket, key string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, smallObjectTimeout)
	defer cancel()
	object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key})
	if err == nil {
		return false, object.Body.Close()
	}
	switch errorCode(err) {
	case gateway.DamagedObjectCode:
		return true, nil
	case "NoSuchKey", "InvalidRequest", "InvalidArgument":
		return false, nil // It was deleted meanwhile, or is encrypted with its owner's key.
	case gateway.UnreadableObjectCode:
		return false, nil // It is a small multipart upload, whose blocks the scrub has seen.
	}
	return false, fmt.Errorf("%q: %w", key, err)
}

func errorCode(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

// s3Client mints a key for each request, so the check may take any time.
func (v *verification) s3Client(bucket accesskey.BucketID) *s3.Client {
	endpoint, client := v.admin.Gateway()
	return s3.New(s3.Options{
		BaseEndpoint:               &endpoint,
		UsePathStyle:               true,
		Region:                     garage.Region,
		HTTPClient:                 client,
		Retryer:                    retry.NewStandard(func(o *retry.StandardOptions) { o.Retryables = transientErrors }),
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			key := v.root.Mint(accesskey.Claims{Bucket: bucket, Grants: accesskey.Read, Expiry: time.Now().Add(verifyKeyLife)})
			return aws.Credentials{AccessKeyID: key.ID, SecretAccessKey: key.Secret}, nil
		}),
	})
}

// transientErrors leaves out 500, which is the answer that is looked for.
var transientErrors = []retry.IsErrorRetryable{
	retry.NoRetryCanceledError{},
	retry.RetryableConnectionError{},
	retry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusServiceUnavailable: {}}},
}
