package garage

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhenAQueueHasPassedAnEarlierLook(t *testing.T) {
	earlier := queueState{length: 3, writes: 10}
	for name, test := range map[string]struct {
		earlier, now queueState
		want         bool
	}{
		"an empty queue has":                                {earlier, queueState{0, 10}, true},
		"one that stands still has not":                     {earlier, earlier, false},
		"one batch may have begun before the look":          {earlier, queueState{1, 11}, false},
		"the second began after it":                         {earlier, queueState{5, 12}, true},
		"two batches may not reach the end of a long one":   {queueState{5000, 10}, queueState{900, 12}, false},
		"a restart, which counts from zero, proves nothing": {earlier, queueState{3, 0}, false},
	} {
		require.Equal(t, test.want, test.now.hasPassed(test.earlier), name)
	}
}
