package pki

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWhatARotationDoesNext(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2030, time.May, 1, 0, 0, 0, 0, time.UTC)
	in := func(phase Phase, age, overlap, left time.Duration) Progress {
		return Progress{Phase: phase, Since: now.Add(-age), Overlap: overlap, End: now.Add(left)}
	}
	asked := func(p Progress) Progress { p.Request = new(time.Minute); return p }
	for _, test := range []struct {
		name     string
		progress Progress
		spread   Spread
		step     step
		wait     time.Duration
	}{
		{"a young CA is left alone", in(PhaseNone, 0, 0, 4*year), Spread{}, stepWait, year},
		{"a CA with three years left gets a successor", in(PhaseNone, 0, 0, 3*year), Spread{}, stepBegin, 0},
		{"so does one that has ended", in(PhaseNone, 0, 0, -day), Spread{}, stepBegin, 0},
		{"a request begins a rotation", asked(in(PhaseNone, 0, 0, 9*year)), Spread{}, stepBegin, 0},
		{"even no overlap waits for the ConfigMaps", in(PhasePublishing, time.Minute, 0, year), Spread{}, stepWait, lookAgain},
		{"the overlap starts when they have the bundle", in(PhasePublishing, 0, day, year), Spread{Published: true}, stepStartOverlap, 0},
		{"a ConfigMap that cannot be written does not hold it up for good", in(PhasePublishing, time.Hour, day, year), Spread{}, stepStartOverlap, 0},
		{"a daemon that was away still gives the whole overlap", in(PhasePublishing, 9*day, day, year), Spread{Published: true}, stepStartOverlap, 0},
		{"the old CA signs during the overlap", in(PhaseOverlapping, day, 3*day, year), Spread{}, stepWait, 2 * day},
		{"the next CA signs after it", in(PhaseOverlapping, 3*day, 3*day, year), Spread{}, stepSwitch, 0},
		{"an overlap never outlasts the CA", in(PhaseOverlapping, 0, year, 3*day), Spread{}, stepWait, 2 * day},
		{"a CA that has ended gets no overlap", in(PhaseOverlapping, 0, year, -day), Spread{}, stepSwitch, 0},
		{"a request changes the overlap", asked(in(PhaseOverlapping, day, year, 3*year)), Spread{}, stepSetOverlap, 0},
		{"the old CA stays while a pod serves its certificate", in(PhaseRetiring, year, 0, year), Spread{}, stepWait, lookAgain},
		{"even if another rotation is asked for", asked(in(PhaseRetiring, year, 0, year)), Spread{}, stepWait, lookAgain},
		{"it stays an hour for the other replicas", in(PhaseRetiring, 0, day, year), Spread{Served: true}, stepWait, time.Hour},
		{"but not for longer than a short overlap", in(PhaseRetiring, time.Minute, time.Minute, year), Spread{Served: true}, stepRetire, 0},
		{"nor when another rotation waits", asked(in(PhaseRetiring, 0, day, year)), Spread{Served: true}, stepRetire, 0},
	} {
		step, wait := test.progress.decide(test.spread, now)
		require.Equal(t, test.step, step, test.name)
		require.Equal(t, test.wait, wait, test.name)
	}
}
