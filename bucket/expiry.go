package bucket

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/platformd/platformd/shared/accesskey"
)

// lifecycleTimeout is short, since other buckets wait for the worker and the figure is only advice.
const lifecycleTimeout = 5 * time.Second

// withLifecycle adds the count of unfiltered rules to a finding. A failure to read them only brings another pass.
func (c *controller) withLifecycle(ctx context.Context, found finding) finding {
	if found.stored == nil {
		return found
	}
	count, err := c.readUnfilteredRules(ctx, *found.stored)
	if err != nil {
		c.rt.Log.Debug("Could not read a bucket's lifecycle rules", "bucket", found.stored.names().public(), "error", err)
		found.again = cmp.Or(found.again, c.timing.usage)
		return found
	}
	found.unfilteredRules = &count
	return found
}

// readUnfilteredRules asks the store how many of a bucket's lifecycle rules expire all of it. Only S3 tells.
func (c *controller) readUnfilteredRules(ctx context.Context, e entry) (int32, error) {
	gateway, err := c.store.Admin()
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, lifecycleTimeout)
	defer cancel()
	client := newS3Client(gateway, c.keys.Root(), e.ID, accesskey.Read)
	reply, err := client.GetBucketLifecycleConfiguration(ctx, &s3.GetBucketLifecycleConfigurationInput{Bucket: new(e.names().public())})
	// For a bucket with no rules Garage sends a bare 404, which the SDK calls NotFound.
	if refusal, refused := errors.AsType[smithy.APIError](err); refused && slices.Contains([]string{"NotFound", "NoSuchLifecycleConfiguration"}, refusal.ErrorCode()) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return countUnfiltered(reply.Rules), nil
}

// countUnfiltered counts a rule that is switched off too: whoever switches it on puts back what they have read.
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
	return filter.And == nil && aws.ToString(filter.Prefix) == "" && filter.ObjectSizeGreaterThan == nil && filter.ObjectSizeLessThan == nil
}
