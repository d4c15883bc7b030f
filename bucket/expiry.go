package bucket

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/pki"
)

// lifecycleTimeout is short, since other buckets wait for the worker and the figure is only advice.
const lifecycleTimeout = 5 * time.Second

// lifecycleReader reads a bucket's lifecycle rules. It uses S3, since the admin API does not show them.
type lifecycleReader struct {
	store *store.Store
	keys  *pki.Keeper
}

// countUnfilteredRules returns how many of a bucket's rules expire all of its objects.
func (r *lifecycleReader) countUnfilteredRules(ctx context.Context, e catalog.Entry) (int32, error) {
	gateway, err := r.store.Admin()
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, lifecycleTimeout)
	defer cancel()
	client := newS3Client(gateway, r.keys.Root(), e.ID, accesskey.Read)
	reply, err := client.GetBucketLifecycleConfiguration(ctx, &s3.GetBucketLifecycleConfigurationInput{Bucket: new(e.Name())})
	if hasNoRules(err) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return countUnfiltered(reply.Rules), nil
}

func hasNoRules(err error) bool {
	refusal, refused := errors.AsType[smithy.APIError](err)
	// Garage sends a bare 404, which the SDK calls NotFound.
	return refused && slices.Contains([]string{"NotFound", "NoSuchLifecycleConfiguration"}, refusal.ErrorCode())
}

// countUnfiltered counts disabled rules too. A client that enables one writes it back as it was read, with no filter.
func countUnfiltered(rules []s3types.LifecycleRule) (count int32) {
	for _, rule := range rules {
		if rule.Expiration != nil && selectsAll(rule.Filter) {
			count++
		}
	}
	return count
}

// selectsAll takes a filter as Garage writes it, with And only around several conditions.
func selectsAll(filter *s3types.LifecycleRuleFilter) bool {
	if filter == nil {
		return true
	}
	bySize := filter.ObjectSizeGreaterThan != nil || filter.ObjectSizeLessThan != nil
	return filter.And == nil && aws.ToString(filter.Prefix) == "" && !bySize
}
