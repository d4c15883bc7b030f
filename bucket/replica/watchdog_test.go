package replica

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhenGarageCountsAsFrozen(t *testing.T) {
	times := func(n int, c check) []check { return slices.Repeat([]check{c}, n) }
	answering := check{answered: true, activity: asleep}
	busy, idle, halted := check{activity: working}, check{activity: asleep}, check{activity: stopped}
	for name, test := range map[string]struct {
		checks []check
		frozen bool
	}{
		"one that answers is left alone, though it has nothing to do": {times(1000, answering), false},
		"one that starts slowly or is overloaded is never killed":     {times(1000, busy), false},
		"one that is stopped is killed soon":                          {times(3, halted), true},
		"one that is stopped for a moment is not":                     {slices.Concat(times(2, halted), times(1, idle), times(2, halted)), false},
		"one that is deadlocked is killed later":                      {times(30, idle), true},
		"one that waits for less than that is not":                    {times(29, idle), false},
		"any work starts the count again":                             {slices.Concat(times(29, idle), times(1, busy), times(29, idle)), false},
		"so does any answer":                                          {slices.Concat(times(2, halted), times(1, answering), times(2, halted)), false},
	} {
		var silent failedChecks
		frozen := false
		for _, c := range test.checks {
			silent = silent.after(c)
			frozen = frozen || silent.frozenError() != nil
		}
		require.Equal(t, test.frozen, frozen, name)
	}
}

func TestWhatAProcessIsDoing(t *testing.T) {
	last := processSample{cpuTicks: 7}
	for name, test := range map[string]struct {
		sample processSample
		want   activity
	}{
		"all threads sleep":                           {processSample{[]string{"S", "S"}, 7}, asleep},
		"they sleep now, but have run since":          {processSample{[]string{"S", "S"}, 8}, working},
		"one waits for the CPU":                       {processSample{[]string{"S", "R"}, 7}, working},
		"one waits for the disk":                      {processSample{[]string{"S", "D"}, 7}, working},
		"it was stopped while one waits for the disk": {processSample{[]string{"D", "T"}, 8}, stopped},
		"a debugger holds it":                         {processSample{[]string{"t", "t"}, 7}, stopped},
		"nothing is known":                            {processSample{nil, 7}, working},
	} {
		require.Equal(t, test.want, test.sample.activitySince(last), name)
	}
}
