package daemon

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGCPercent(t *testing.T) {
	for name, test := range map[string]struct {
		liveBytes uint64
		want      int
	}{
		"before the first collection the heap reads as empty": {0, 200},
		"a usual heap grows by the slack":                     {20 << 20, 50},
		"a large heap is not collected all the time":          {1 << 30, 25},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, gcPercent(test.liveBytes)) })
	}
}
