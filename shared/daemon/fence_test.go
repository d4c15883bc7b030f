package daemon

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestHasExpired(t *testing.T) {
	for name, test := range map[string]struct {
		leftByMonotonic, leftByWall time.Duration
		want                        bool
	}{
		"a recent renewal holds":                      {time.Second, time.Second, false},
		"it does not outlast the machine's sleep":     {time.Second, -time.Hour, true},
		"a clock that is set back does not extend it": {-time.Second, time.Hour, true},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, hasExpired(test.leftByMonotonic, test.leftByWall)) })
	}
}
