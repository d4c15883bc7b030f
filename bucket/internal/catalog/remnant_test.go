package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/v1alpha1"
)

func TestWhichBucketsAreRemnants(t *testing.T) {
	blank := func(e *Entry) { e.Bucket = garage.Bucket{ID: e.ID} }
	noAlias := func(e *Entry) { e.Aliases = nil }
	noQuotas := func(e *Entry) { e.Quotas = garage.Quotas{} }
	noObjectQuota := func(e *Entry) { e.Quotas.MaxObjects = nil }
	oneObject := func(e *Entry) { e.Objects = 1 }
	finalizer := func(b *v1alpha1.SystemBucket) { b.Finalizers = []string{v1alpha1.Finalizer} }
	for name, test := range map[string]struct {
		buckets []*v1alpha1.SystemBucket
		stored  []Entry
		want    bool
	}{
		"one that never got its owner alias":        {nil, entries(stored(blank)), true},
		"one that has lost every alias":             {nil, entries(stored(noAlias)), true},
		"one that has lost all but its name":        {nil, entries(stored(ownerless)), true},
		"also while another bucket is being made":   {buckets(systemBucket("media", "1")), entries(stored(ownerless)), true},
		"one beside the bucket of a second try":     {buckets(logs(finalizer)), entries(stored(blank), stored(another)), true},
		"one beside a SystemBucket that is refused": {buckets(logs(unlabelled)), entries(stored(blank)), true},
		"not one that is retained, though empty":    {nil, entries(stored()), false},
		"not one that is in use":                    {buckets(logs(ready)), entries(stored()), false},
		"not one that a status names":               {buckets(logs(ready)), entries(stored(ownerless)), false},
		"not one that has an object":                {nil, entries(stored(noAlias, oneObject)), false},
		"not one that is left to the purge":         {nil, entries(stored(ownerless, deleting)), false},
		"not one that was made by hand":             {nil, entries(stored(ownerless, noQuotas)), false},
		"nor such a one that has a size":            {nil, entries(stored(ownerless, noObjectQuota)), false},
		"not one that may be in the making":         {buckets(logs()), entries(stored(blank)), false},
		"also if its SystemBucket is refused since": {buckets(logs(finalizer, unlabelled)), entries(stored(blank)), false},
		"also if its SystemBucket is deleted since": {buckets(logs(deleted)), entries(stored(blank)), false},
	} {
		remnants := Remnants(inputOf(test.buckets, test.stored))
		if !test.want {
			require.Empty(t, remnants, name)
			continue
		}
		require.Equal(t, test.stored[:1], remnants, name)
		require.True(t, remnants[0].IsRemnant(), name)
	}
}

func TestABucketThatIsOnlyListedMustBeReadBeforeItCountsAsARemnant(t *testing.T) {
	listed := entries(stored(ownerless, unread))
	require.Equal(t, listed, Remnants(inputOf(nil, listed)))
	require.False(t, listed[0].IsRemnant())
}
