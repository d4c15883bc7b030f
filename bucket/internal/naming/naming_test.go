package naming

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/shared/accesskey"
)

func TestHowVersion1StoresAName(t *testing.T) {
	for name, stored := range map[string]string{"x": "x", "//x": "x", "a//b/": "a//b/", "//": "//", "": ""} {
		require.Equal(t, stored, InVersion1(name), "%q", name)
	}
}

func TestTheAliasOfVersion2IsHiddenAndMarksOnlyItsOwnBucket(t *testing.T) {
	id, other := accesskey.BucketID{1}, accesskey.BucketID{2}
	require.True(t, IsPublicAlias("ops-logs"))
	require.False(t, IsPublicAlias(ExactAlias(id)))
	require.True(t, IsExact(id, []string{"ops-logs", ExactAlias(id)}))
	require.False(t, IsExact(id, []string{"ops-logs", ExactAlias(other)}))
}
