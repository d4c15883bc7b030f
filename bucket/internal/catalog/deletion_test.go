package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/bucket/v1alpha1"
)

func TestWhatBecomesOfTheDataOfADeletedSystemBucket(t *testing.T) {
	retainFalse := func(b *v1alpha1.SystemBucket) { b.Annotations = map[string]string{v1alpha1.RetainAnnotation: "false"} }
	for name, test := range map[string]struct {
		bucket   *v1alpha1.SystemBucket
		own      *Entry
		caughtUp bool
		want     Deletion
	}{
		"its bucket is deleted":                                {logs(ready), stored(), true, Delete},
		"also if a restore has lost the status":                {logs(), stored(), true, Delete},
		"also if a crash left the bucket without a name":       {logs(), stored(nameless), true, Delete},
		"also while the node lags":                             {logs(ready), stored(), false, Delete},
		"the annotation keeps it":                              {logs(ready, retained), stored(), true, Retain},
		"no other value of the annotation does":                {logs(ready, retainFalse), stored(), true, Delete},
		"the annotation cannot stop a deletion that has begun": {logs(ready, retained), stored(deleting), true, Delete},
		"data that was left under another name is not touched": {logs(bucketName("new")), stored(), true, Release},
		"with no bucket there is nothing to do":                {logs(ready), nil, true, Release},
		"a node that lags is not believed that there is none":  {logs(ready), nil, false, Postpone},
	} {
		require.Equal(t, test.want, DecideDeletion(test.bucket, test.own, test.caughtUp), name)
	}
}

func TestWhichBucketsArePurged(t *testing.T) {
	request := map[string]string{storev1.PurgeAnnotation(ownID.String()): ownID.String()}
	forOther := map[string]string{storev1.PurgeAnnotation(ownID.String()): otherID.String()}
	noFinalizer := func(b *v1alpha1.SystemBucket) { b.Finalizers = nil }
	for name, test := range map[string]struct {
		buckets     []*v1alpha1.SystemBucket
		stored      *Entry
		annotations map[string]string
		want        bool
	}{
		"a retained bucket stays":                                  {nil, stored(), nil, false},
		"it goes on request":                                       {nil, stored(), request, true},
		"a request must have its whole id":                         {nil, stored(), forOther, false},
		"a request does not delete a bucket that is in use":        {buckets(logs(ready)), stored(), request, false},
		"nor one that is about to be adopted":                      {buckets(logs()), stored(), request, false},
		"it does delete data that was left under another name":     {buckets(logs(bucketName("new"))), stored(), request, true},
		"a deletion whose SystemBucket has gone is finished":       {nil, stored(deleting), nil, true},
		"so is one that a new SystemBucket waits for":              {buckets(logs()), stored(deleting), nil, true},
		"so is one whose finalizer was removed by hand":            {buckets(logs(deleted, noFinalizer)), stored(deleting), nil, true},
		"so is one that a finalizer of another name would skip":    {buckets(logs(deleted, bucketName("new"))), stored(deleting), nil, true},
		"so is one whose name another deleted SystemBucket wanted": {buckets(systemBucket("media", "1", deleted, bucketName("ops-logs"))), stored(deleting), nil, true},
		"a deletion that its finalizer works on is left to it":     {buckets(logs(deleted)), stored(deleting), nil, false},
	} {
		purged := ToPurge(inputOf(test.buckets, entries(test.stored)), PurgeRequests(test.annotations))
		require.Equal(t, test.want, len(purged) == 1, name)
	}
}

func TestOtherAnnotationsAreNoPurgeRequests(t *testing.T) {
	annotations := map[string]string{"example.com/note": "x", storev1.PurgePrefix + "a": "a"}
	require.Equal(t, map[string]string{storev1.PurgePrefix + "a": "a"}, PurgeRequests(annotations))
	require.Len(t, annotations, 2, "they belong to the cache")
}
