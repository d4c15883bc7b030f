package gateway

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

func TestWhenABucketAwaitsNewInternalKeys(t *testing.T) {
	earlier, present, id := accesskey.NewRoot(), accesskey.NewRoot(), accesskey.BucketID{1}
	allowed := func(root accesskey.Root, grants accesskey.Grants) garage.BucketKey {
		return garage.BucketKey{ID: root.Internal(id, grants).ID, Permissions: garage.PermissionsFor(grants)}
	}
	old := allowed(earlier, accesskey.ReadWrite)
	for name, test := range map[string]struct {
		keys []garage.BucketKey
		want keyState
	}{
		"it has only the earlier root secret's": {[]garage.BucketKey{old}, keysPending},
		"the daemon is halfway":                 {[]garage.BucketKey{old, allowed(present, accesskey.Read)}, keysPending},
		"only denying the old ones is left":     {[]garage.BucketKey{old, allowed(present, accesskey.ReadWrite)}, keysWork},
		"it is being deleted":                   {[]garage.BucketKey{allowed(present, accesskey.Purge)}, keysDenied},
		"it is retained, with every key denied": {[]garage.BucketKey{{ID: old.ID}}, keysDenied},
	} {
		require.Equal(t, test.want, keyStateOf(garage.Bucket{ID: id, Keys: test.keys}, present), name)
	}
}
