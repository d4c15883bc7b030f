package bucket

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/loop"
)

func TestWhatAQuotaInTheStatusCountsFor(t *testing.T) {
	const room, forged = 1000, 5000
	key, id := loop.Key{Namespace: "ops", Name: "logs"}, accesskey.BucketID{1}
	unread := []entry{{Bucket: garage.Bucket{ID: id, Aliases: []string{ownerAlias(key), "ops-logs"}}}}
	withQuota := func(quota int64) []entry {
		e := unread[0]
		e.Quotas.MaxSize, e.readAt = &quota, time.Unix(1, 0)
		return []entry{e}
	}
	for name, test := range map[string]struct {
		size     string
		status   int64
		statusID accesskey.BucketID
		stored   []entry
		// quota is what is granted, and growFor what the store may grow for.
		quota, growFor int64
	}{
		"one that Garage confirms stays, though the size is smaller":   {"100", 200, id, withQuota(200), 200, 200},
		"one that Garage confirms stays when a larger size is refused": {"9000", 200, id, withQuota(200), 200, 200},
		"a forged one adds nothing":                                    {"100", forged, id, withQuota(100), 100, 100},
		"a forged one does not admit a size that was refused":          {"5000", forged, id, withQuota(100), 100, 100},
		"a forged one adds nothing to a bucket that does not exist":    {"5000", forged, id, nil, 0, 0},
		"a forged one adds nothing to a bucket that is adopted":        {"100", forged, accesskey.BucketID{2}, withQuota(200), 200, 200},
		"nothing grows for one that has not been checked yet":          {"100", forged, id, unread, forged, 0},
		"a negative one takes nothing from the others":                 {"9000", -forged, id, withQuota(100), 0, 0},
		"a quota that was raised by hand in Garage is put back":        {"100", 100, id, withQuota(900), 100, 100},
		"a quota that was lowered by hand in Garage is put back":       {"100", 100, id, withQuota(1), 100, 100},
	} {
		a := allot(allotInput{
			buckets: []*v1alpha1.SystemBucket{{
				ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
				Spec:       v1alpha1.SystemBucketSpec{Size: test.size},
				Status:     v1alpha1.SystemBucketStatus{BucketID: test.statusID.String(), QuotaBytes: test.status},
			}},
			stored: test.stored, listed: true,
			allowed: func(string) bool { return true },
			fits: func(total int64) error {
				if total > room {
					return errors.New("too large")
				}
				return nil
			},
		})
		require.Equal(t, test.quota, a.grants[key].quota, name)
		require.Equal(t, test.growFor, a.total-a.unconfirmed, name)
	}
}
