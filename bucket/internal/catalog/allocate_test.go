package catalog

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/garage"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
)

func TestWhatAQuotaInTheStatusCountsFor(t *testing.T) {
	const room, forged = 1000, 5000
	key, id := cache.ObjectName{Namespace: "ops", Name: "logs"}, accesskey.BucketID{1}
	unread := []Entry{{Bucket: garage.Bucket{ID: id, Aliases: []string{OwnerAlias(key), "ops-logs"}}}}
	withQuota := func(quota int64) []Entry {
		e := unread[0]
		e.Quotas.MaxSize, e.ReadAt = &quota, time.Unix(1, 0)
		return []Entry{e}
	}
	for name, test := range map[string]struct {
		size     string
		status   int64
		statusID accesskey.BucketID
		stored   []Entry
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
		a := Allocate(AllocationInput{
			Buckets: []*v1alpha1.SystemBucket{{
				ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
				Spec:       v1alpha1.SystemBucketSpec{Size: test.size},
				Status:     v1alpha1.SystemBucketStatus{BucketID: test.statusID.String(), QuotaBytes: test.status},
			}},
			Stored: test.stored, Listed: true,
			IsAllowed: func(string) bool { return true },
			Fits: func(total int64) error {
				if total > room {
					return errors.New("too large")
				}
				return nil
			},
		})
		require.Equal(t, test.quota, a.ByBucket[key].Quota, name)
		require.Equal(t, test.growFor, a.Total-a.Unconfirmed, name)
	}
}

func TestWhoGetsWhichNameAndHowMuchRoom(t *testing.T) {
	for name, test := range map[string]struct {
		buckets []*v1alpha1.SystemBucket
		stored  []Entry
		// want has a pattern for each SystemBucket's "quota reason: message".
		want     []string
		total    int64
		retained int
	}{
		"a new one gets its size":           {buckets(logs()), nil, []string{"100 :"}, 100, 0},
		"a larger size raises the quota":    {buckets(logs(ready, size("300"))), entries(stored()), []string{"300 :"}, 300, 0},
		"a size may fill the store exactly": {buckets(logs(size("1000"))), nil, []string{"1000 :"}, 1000, 0},
		"a new one that is too large is refused, and adds nothing": {
			buckets(logs(size("1001"))), nil, []string{"0 SizeRefused: The size 1001 is refused: the store is too small"}, 0, 0,
		},
		"the older of two gets the last room": {
			buckets(logs(size("600")), systemBucket("media", "600", older)), nil, []string{"0 SizeRefused", "600 :"}, 600, 0,
		},
		"room that is held is not given to an older one": {
			buckets(logs(ready), systemBucket("media", "1000", older)), entries(stored()), []string{"100 :", "0 SizeRefused"}, 100, 0,
		},
		"a size of zero is invalid":                      {buckets(logs(size("0"))), nil, []string{"0 InvalidSize: .*holds nothing"}, 0, 0},
		"a size that does not parse is invalid":          {buckets(logs(size("big"))), nil, []string{"0 InvalidSize: .*holds nothing"}, 0, 0},
		"a size beyond 64 bits is invalid":               {buckets(logs(size("99Ei"))), nil, []string{"0 InvalidSize: .*64 bits"}, 0, 0},
		"a bucket in use outlives a size beyond 64 bits": {buckets(logs(ready, size("99Ei"))), entries(stored()), []string{"100 :"}, 100, 0},

		"a name of 63 characters is valid":                    {buckets(logs(bucketName(strings.Repeat("x", 63)))), nil, []string{"100 :"}, 100, 0},
		"a name of 64 characters is invalid":                  {buckets(logs(bucketName(strings.Repeat("x", 64)))), nil, []string{"0 InvalidName: .*S3 allows 63"}, 0, 0},
		"a name with a dot could pass for one of our aliases": {buckets(systemBucket("a.b", "100")), nil, []string{"0 InvalidName: .*has a dot"}, 0, 0},
		"a reserved prefix is invalid":                        {buckets(logs(bucketName("xn--a"))), nil, []string{"0 InvalidName: .*starts with xn--"}, 0, 0},
		"a reserved suffix is invalid":                        {buckets(logs(bucketName("a--x-s3"))), nil, []string{"0 InvalidName: .*ends with --x-s3"}, 0, 0},

		"of two new ones with one name the older gets it": {
			buckets(logs(), systemBucket("media", "100", older, bucketName("ops-logs"))), nil,
			[]string{"0 NameTaken: .*SystemBucket ops/media", "100 :"}, 100, 0,
		},
		"of two of one age the first by name gets it": {
			buckets(systemBucket("media", "100", bucketName("ops-logs")), logs()), nil, []string{"0 NameTaken", "100 :"}, 100, 0,
		},
		"an older one does not take the name of a bucket that exists": {
			buckets(logs(ready), systemBucket("media", "100", older, bucketName("ops-logs"))), entries(stored()),
			[]string{"100 :", "0 NameTaken: .*SystemBucket ops/logs"}, 100, 0,
		},
		"one that is refused its size does not hold its name": {
			buckets(logs(), systemBucket("media", "9000", older, bucketName("ops-logs"))), nil, []string{"100 :", "0 SizeRefused"}, 100, 0,
		},
		"two buckets that Garage shows under one name both stay in use": {
			buckets(logs(ready), systemBucket("media", "100", bucketName("ops-logs"))), entries(stored(), stored(another, ownedBy("ops", "media"))),
			[]string{"100 :", "100 :"}, 200, 0,
		},
		"a retained bucket keeps its name and its room": {
			buckets(systemBucket("media", "100", bucketName("ops-logs"))), entries(stored()),
			[]string{"0 NameTaken: .*retained bucket.*purge ops-logs"}, 100, 1,
		},
		"a bucket that was made by hand is never adopted": {buckets(logs()), entries(stored(ownerless)), []string{"0 NameTaken"}, 100, 1},
		"each bucket that was made by hand counts":        {nil, entries(stored(ownerless), stored(another, named("b"), ownerless)), nil, 200, 2},

		"a retained bucket is adopted with its quota":          {buckets(logs()), entries(stored(quota(500))), []string{"500 :"}, 500, 0},
		"a bucket that a crash left without a name is adopted": {buckets(logs()), entries(stored(nameless)), []string{"100 :"}, 100, 0},
		"data that was left under another name is not adopted, and stays retained": {
			buckets(logs(bucketName("new"))), entries(stored()), []string{"0 NameMismatch: .*in bucket ops-logs.*purge ops-logs"}, 100, 1,
		},
		"a bucket that is being deleted passes on neither its name nor its quota": {
			buckets(logs(bucketName("new"))), entries(stored(quota(500), deleting)), []string{"100 :"}, 100, 0,
		},

		"a namespace without the label gets nothing": {buckets(logs(unlabelled)), nil, []string{"0 NamespaceNotAllowed"}, 0, 0},
		"a namespace that loses the label keeps its room": {
			buckets(logs(unlabelled, ready, size("300"))), entries(stored(ownedBy("unlabelled", "logs"), named("unlabelled-logs"))),
			[]string{"100 NamespaceNotAllowed"}, 100, 0,
		},
		"one that is being deleted keeps its room, and gets no more": {
			buckets(logs(ready, deleted, size("300"))), entries(stored()), []string{"100 :"}, 100, 0,
		},
		"a sum beyond 64 bits does not wrap round and make room": {
			buckets(systemBucket("media", "100")), entries(stored(quota(math.MaxInt64)), stored(another, named("b"), ownerless)),
			[]string{"0 SizeRefused"}, math.MaxInt64, 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := Allocate(inputOf(test.buckets, test.stored))
			for i, b := range test.buckets {
				a := got.ByBucket[cache.MetaObjectToName(b)]
				require.Regexp(t, "^"+test.want[i], fmt.Sprintf("%d %s: %s", a.Quota, a.Reason, a.Message))
			}
			require.Equal(t, test.total, got.Total)
			require.Len(t, got.Retained, test.retained)
		})
	}
}

func TestBeforeGarageIsListedAStatusHoldsItsRoomUnconfirmed(t *testing.T) {
	in := inputOf(buckets(logs(ready)), nil)
	in.Listed = false
	got := Allocate(in)
	require.EqualValues(t, 100, got.Total)
	require.EqualValues(t, 100, got.Unconfirmed)
}

func TestRetainedBucketsAreListedByNameUpToALimit(t *testing.T) {
	got := Allocate(inputOf(nil, entries(stored(deleting), stored(another, ownedBy("ops", "half"), nameless, unread))))
	require.Equal(t, []storev1.RetainedBucket{
		{BucketName: OwnerAlias(cache.NewObjectName("ops", "half")), BucketID: otherID.String()},
		{BucketName: "ops-logs", BucketID: ownID.String(), QuotaBytes: 100, Deleting: true},
	}, got.RetainedStatus())
	require.Equal(t, got.Retained[:1], got.UnreadRetained())

	many := Allocations{Retained: make([]Entry, maxReportedRetained+1)}
	require.Len(t, many.RetainedStatus(), maxReportedRetained)
}
