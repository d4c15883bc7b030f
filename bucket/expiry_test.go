package bucket

import (
	"testing"

	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/require"
)

func TestWhichLifecycleRulesExpireAWholeBucket(t *testing.T) {
	expiring := func(filter *s3types.LifecycleRuleFilter) s3types.LifecycleRule {
		return s3types.LifecycleRule{Expiration: &s3types.LifecycleExpiration{Days: new(int32(1))}, Filter: filter}
	}
	for name, test := range map[string]struct {
		rule s3types.LifecycleRule
		want int32
	}{
		"one with no filter does":          {expiring(nil), 1},
		"so does one with an empty prefix": {expiring(&s3types.LifecycleRuleFilter{Prefix: new("")}), 1},
		"one with a prefix does not":       {expiring(&s3types.LifecycleRuleFilter{Prefix: new("logs/")}), 0},
		"nor does one with a size":         {expiring(&s3types.LifecycleRuleFilter{ObjectSizeLessThan: new(int64(9))}), 0},
		"nor one that only aborts uploads": {s3types.LifecycleRule{AbortIncompleteMultipartUpload: &s3types.AbortIncompleteMultipartUpload{}}, 0},
	} {
		require.Equal(t, test.want, countUnfiltered([]s3types.LifecycleRule{test.rule}), name)
	}
}
