package scheduler

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestTeardownEndsEvenWithACycle(t *testing.T) {
	first := RemovedBefore([]v1alpha1.RecordSpec{{ID: "a", DependsOn: []string{"b"}}, {ID: "b", DependsOn: []string{"a", "b"}}})
	require.Len(t, slices.Concat(first...), 1)
}
