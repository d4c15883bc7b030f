package catalog

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/naming"
	"github.com/platformd/platformd/shared/accesskey"
)

// Stores hold these aliases. With another value a bucket would lose its owner, or come back from its deletion.
func TestAliasesAreStable(t *testing.T) {
	id := accesskey.BucketID{0: 0xab, 19: 0xcd, 20: 0xef}
	require.Equal(t, "owner.v1.43a606492fb570e687f092a00f7ba8ce6859ae61", OwnerAlias(cache.ObjectName{Namespace: "default", Name: "logs"}))
	require.Equal(t, "deleting.v1.ab000000000000000000000000000000000000cd", DeletingAlias(id))
	require.Equal(t, "names.v2.ab000000000000000000000000000000000000cd", naming.ExactAlias(id))
}

func TestWhichKeysMustChange(t *testing.T) {
	read := garage.Permissions{Read: true}
	for name, test := range map[string]struct {
		key            garage.BucketKey
		denied, allows bool
	}{
		"a key with the wanted permissions is left alone":   {garage.BucketKey{ID: "reader", Permissions: read}, false, true},
		"a key with more is denied and allowed again":       {garage.BucketKey{ID: "reader", Permissions: garage.Permissions{Read: true, Owner: true}}, true, false},
		"a key of an earlier root secret is denied":         {garage.BucketKey{ID: "earlier", Permissions: read}, true, false},
		"a key that was denied already is not denied again": {garage.BucketKey{ID: "earlier"}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			e := Entry{Bucket: garage.Bucket{Keys: []garage.BucketKey{test.key}}}
			require.Equal(t, test.denied, slices.Contains(e.KeysToDeny(map[string]garage.Permissions{"reader": read}), test.key.ID))
			require.Equal(t, test.allows, e.Allows("reader", read))
		})
	}
}

func TestWhenQuotasAreRight(t *testing.T) {
	const mebibyte = 1 << 20
	for name, test := range map[string]struct {
		quotas garage.Quotas
		want   bool
	}{
		"one object for every 64 KiB is right": {garage.Quotas{MaxSize: new(int64(mebibyte)), MaxObjects: new(int64(16))}, true},
		"another size is wrong":                {garage.Quotas{MaxSize: new(int64(1)), MaxObjects: new(int64(16))}, false},
		"another number of objects is wrong":   {garage.Quotas{MaxSize: new(int64(mebibyte)), MaxObjects: new(int64(17))}, false},
		"no limit on objects is wrong":         {garage.Quotas{MaxSize: new(int64(mebibyte))}, false},
	} {
		require.Equal(t, test.want, Entry{Bucket: garage.Bucket{Quotas: test.quotas}}.HasQuotas(mebibyte), name)
	}
}
