package daemon

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestATaskThatFailsOrPanicsRestartsWithBackoffUntilItIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts []time.Time
		task := namedTask{log: slog.New(slog.DiscardHandler), run: func(context.Context) error {
			starts = append(starts, time.Now())
			switch len(starts) {
			case 2:
				panic("a bug")
			case 13:
				return nil
			}
			return errors.New("an outage")
		}}
		task.supervise(t.Context())

		var delays []int64
		for i := range starts[1:] {
			delays = append(delays, starts[i+1].Sub(starts[i]).Milliseconds())
		}
		require.Equal(t, []int64{100, 200, 400, 800, 1600, 3200, 6400, 12800, 25600, 30000, 30000, 30000}, delays)
	})
}
