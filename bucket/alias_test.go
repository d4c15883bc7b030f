package bucket

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/naming"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/loop"
)

// Stores hold these aliases. With another value a bucket would lose its owner, or come back from its deletion.
func TestAliasesAreStable(t *testing.T) {
	id := accesskey.BucketID{0: 0xab, 19: 0xcd, 20: 0xef}
	require.Equal(t, "owner.v1.43a606492fb570e687f092a00f7ba8ce6859ae61", ownerAlias(loop.Key{Namespace: "default", Name: "logs"}))
	require.Equal(t, "deleting.v1.ab000000000000000000000000000000000000cd", deletingAlias(id))
	require.Equal(t, "names.v2.ab000000000000000000000000000000000000cd", naming.ExactAlias(id))
}
