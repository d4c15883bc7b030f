package topology_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

func TestTheCourseOfAShrink(t *testing.T) {
	one, begun := tt.WantReplicas(1), tt.Shrinking(time.Minute)
	longer := func(s *tt.Store) { s.Desired.ShrinkTimeout *= 2 }
	for name, test := range map[string]struct {
		store *tt.Store
		// want is "none", "shrinking", "one", or a part of the reason for giving up.
		want string
	}{
		"it begins in a healthy store":        {tt.New(three, one), "shrinking"},
		"not while a member is down":          {tt.New(three, one, tt.Down(2)), "none"},
		"not if a gateway cannot pause":       {tt.New(three, one, tt.CannotPause(2)), "none"},
		"not if the keeper could not restart": {tt.New(three, one, tt.Cordoned(0, 0)), "none"},
		"the others need not":                 {tt.New(three, one, tt.Retired(1, 2)), "shrinking"},
		"green health does not end it":        {tt.New(three, begun), "shrinking"},
		"the proof does":                      {tt.New(three, begun, tt.Proven(0)), "one"},
		"unless it was called off":            {tt.New(three, begun, tt.Proven(0), tt.WantReplicas(3)), "none"},
		"or the keeper is losing its claim":   {tt.New(three, begun, tt.Proven(0), tt.ClaimTerminating(0)), "would not have come back"},
		"time runs out":                       {tt.New(three, tt.Shrinking(tt.ShrinkTimeout+1)), "time ran out"},
		"a loss ends it at once":              {tt.New(three, begun, tt.Gone(1)), "was lost"},
		"so does a dead node":                 {tt.New(three, begun, tt.NodeDead(1, 0)), "was lost"},
		"it is not tried again unasked":       {tt.New(three, begun, tt.GaveUp), "time ran out"},
		"but with another timeout":            {tt.New(three, begun, tt.GaveUp, longer), "shrinking"},
	} {
		record := topology.Decide(test.store.Input).Record
		switch {
		case record.ReplicationFactor == 1:
			require.Equal(t, test.want, "one", name)
			require.Equal(t, "0:Active 1:Leaving 2:Leaving", tt.Phases(record), name)
			require.Nil(t, record.Shrink, name)
		case record.Shrink == nil:
			require.Equal(t, test.want, "none", name)
		case topology.IsShrinking(record):
			require.Equal(t, test.want, "shrinking", name)
		default:
			require.Contains(t, record.Shrink.GaveUp, test.want, name)
		}
	}
}

func TestWhenWritesGoOnAfterAShrink(t *testing.T) {
	const switched = "0:Active 1:Leaving 2:Leaving"
	paused := func(numbers ...int) tt.Change {
		return tt.Each(numbers, func(state *topology.MemberState) { state.Node.Paused = true })
	}
	others := func(s *tt.Store) {
		tt.All(tt.Running(1), tt.Running(2))(s)
		s.Record.ReplicationFactor, s.Desired.Replicas = 1, 1
	}

	during := actionsOf(t, tt.New(three, tt.Shrinking(0), paused(0, 1, 2), tt.LayoutDraining))
	require.Empty(t, during.Resume)
	require.Nil(t, during.SkipDeadNodes, "the round of the proof is cut short")

	require.Len(t, actionsOf(t, tt.New(three, tt.Shrinking(0), tt.GaveUp, paused(0, 2))).Resume, 2)

	beforeRestart := actionsOf(t, tt.New(switched, others, paused(0), runsWithFactor(0, 3), tt.Outdated(0)))
	require.Empty(t, beforeRestart.Resume)
	require.Equal(t, []string{"system-s3-0"}, topology.Names(beforeRestart.Restart))
	require.Equal(t, topology.LeaveAlone, beforeRestart.Members[1].Action, "reads need two replicas until then")

	afterRestart := actionsOf(t, tt.New(switched, others, paused(0)))
	require.Equal(t, []string{"system-s3-0"}, topology.Names(afterRestart.Resume))
	require.Equal(t, topology.DeleteStatefulSet, afterRestart.Members[1].Action)
}

// shrinkReconcile runs one reconcile's part of the proof, and returns its last step and its calls.
func shrinkReconcile(attempt topology.ShrinkAttempt, store *tt.Store, pause garage.Pause, keeper, other garage.TableSync) (topology.ShrinkAttempt, []topology.Call) {
	evidence := topology.Evidence{
		Pauses:     map[string]garage.Pause{"system-s3-0": {ID: "a"}, "system-s3-1": {ID: "b"}, "system-s3-2": pause},
		TableSyncs: map[string]garage.TableSync{"system-s3-0": keeper, "system-s3-1": other, "system-s3-2": other},
	}
	for {
		step := attempt.Next(store.Record, store.Observed, &evidence)
		if step.Call == "" {
			return step.Attempt, evidence.Calls
		}
		evidence.Calls = append(evidence.Calls, step.Call)
	}
}

func TestWhichRoundProvesTheKeepersTables(t *testing.T) {
	held := garage.Pause{ID: "c"}
	before := garage.TableSync{Rows: 9, Calls: 100, Failures: 4}
	after := garage.TableSync{Rows: 9, Calls: 200, Failures: 4}
	for name, test := range map[string]struct {
		pause         garage.Pause
		keeper, other garage.TableSync
		draining      bool
		proves        bool
	}{
		"one in which no call failed":       {pause: held, keeper: after, other: after, proves: true},
		"not one that is still under way":   {pause: held, keeper: after, other: after, draining: true},
		"nor one with a failed call":        {pause: held, keeper: after, other: garage.TableSync{Rows: 9, Calls: 200, Failures: 5}},
		"nor one without calls":             {pause: held, keeper: after, other: before},
		"nor one that leaves rows missing":  {pause: held, keeper: garage.TableSync{Rows: 8}, other: after},
		"nor one across a break of a pause": {pause: garage.Pause{ID: "d"}, keeper: after, other: after},
		"nor one beside a write":            {pause: garage.Pause{ID: "c", Writing: 1}, keeper: after, other: after},
	} {
		store := tt.New(three, tt.Shrinking(0))
		attempt, calls := shrinkReconcile(topology.ShrinkAttempt{}, store, held, before, before)
		require.Equal(t, []topology.Call{topology.PauseWrites, topology.ReadTableSyncs, topology.RenewLayout}, calls, name)

		store.Observed.Layout.Version++
		store.Observed.Layout.Draining = test.draining
		attempt, _ = shrinkReconcile(attempt, store, test.pause, test.keeper, test.other)
		_, calls = shrinkReconcile(attempt, store, test.pause, test.keeper, test.other)
		require.Equal(t, test.proves, calls[len(calls)-1] == topology.RepairBlocks, "%s: %v", name, calls)
	}
}

func TestNoRoundBeginsOnStaleDigests(t *testing.T) {
	_, calls := shrinkReconcile(topology.ShrinkAttempt{}, tt.New(three, tt.Shrinking(0)), garage.Pause{ID: "c"}, garage.TableSync{}, garage.TableSync{Backlog: 1})
	require.NotContains(t, calls, topology.RenewLayout)
}
