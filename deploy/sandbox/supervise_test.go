package sandbox

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRestartDelay(t *testing.T) {
	for name, test := range map[string]struct{ previous, ran, want time.Duration }{
		"the first restart comes soon":            {0, time.Second, firstRestartDelay},
		"a program that fails again waits longer": {time.Second, time.Second, 2 * time.Second},
		"the delay stops growing at its limit":    {maxRestartDelay, 0, maxRestartDelay},
		"a long run makes earlier failures lapse": {maxRestartDelay, stableRun, firstRestartDelay},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, restartDelay(test.previous, test.ran)) })
	}
}
