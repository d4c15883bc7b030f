package loop

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTheErrorChoosesTheRetry(t *testing.T) {
	for name, test := range map[string]struct {
		first func() error
		want  []time.Duration
	}{
		"success is final":         {func() error { return nil }, []time.Duration{0}},
		"an error is tried soon":   {func() error { return errors.New("down") }, []time.Duration{0, firstRetry}},
		"so is a panic":            {func() error { panic("bug") }, []time.Duration{0, firstRetry}},
		"a wait has its own delay": {func() error { return Wait(time.Hour) }, []time.Duration{0, time.Hour}},
		"a refusal is tried late":  {func() error { return Stall(errors.New("no")) }, []time.Duration{0, stalledRetry}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls []time.Duration
				start := time.Now()
				l := New("test", 1, func(context.Context, Key) error {
					if calls = append(calls, time.Since(start)); len(calls) > 1 {
						return nil
					}
					return test.first()
				}, slog.New(slog.DiscardHandler), NewMetrics(prometheus.NewRegistry()))
				l.OnStart(Key{Name: "key"})
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Hour)
				defer cancel()
				require.NoError(t, l.Run(ctx))
				require.Equal(t, test.want, calls)
			})
		})
	}
}
