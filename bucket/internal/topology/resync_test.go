package topology_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

// poll is one reconcile of a proof.
type poll struct {
	// after is the time since the last one.
	after time.Duration
	// garage is what the calls return.
	garage topology.Evidence
	change tt.Change
	// fails is a call that gets an error.
	fails topology.Call
}

// runProof follows the proof of the store's last member, and returns the result and the calls of the last poll.
func runProof(store *tt.Store, polls ...poll) (topology.Progress, []topology.Call) {
	var step topology.ResyncStep
	var evidence topology.Evidence
	m := store.Record.Members[len(store.Record.Members)-1]
	for _, p := range polls {
		store.Observed.Now = store.Observed.Now.Add(p.after)
		if p.change != nil {
			p.change(store)
		}
		attempt := topology.ResumeAttempt(step.Attempt, store.Record, store.Observed, m)
		evidence = p.garage
		step = attempt.Next(store.Observed, &evidence)
		for step.Call != "" && step.Call != p.fails {
			evidence.Calls = append(evidence.Calls, step.Call)
			step = attempt.Next(store.Observed, &evidence)
		}
	}
	return step.Progress, evidence.Calls
}

type proofTest struct {
	polls  []poll
	proven bool
	// calls are those of the last poll.
	calls []topology.Call
}

func checkProofs(t *testing.T, members string, tests map[string]proofTest) {
	t.Helper()
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			progress, calls := runProof(tt.New(members), test.polls...)
			require.Equal(t, test.proven, progress.Proven)
			require.Equal(t, test.proven, progress.Detail == "")
			require.Equal(t, test.calls, calls)
		})
	}
}

func TestTheProofOfMetadata(t *testing.T) {
	rows := func(source, target int64, workers ...garage.Worker) poll {
		return poll{after: time.Second, garage: topology.Evidence{
			SourceRows: topology.TableRows{"object": source}, TargetRows: topology.TableRows{"object": target}, Workers: workers,
		}}
	}
	whole := rows(10, 10)
	changed := func(change tt.Change) poll { return poll{after: time.Second, garage: whole.garage, change: change} }
	restarted := changed(tt.With(0, func(state *topology.MemberState) { state.Pod.RunID += " 1" }))
	launch := []topology.Call{topology.CountSourceRows, topology.RepairSourceTables}
	waiting := []topology.Call{topology.CountSourceRows}
	syncing := []topology.Call{topology.CountSourceRows, topology.ListSourceWorkers}
	counted := []topology.Call{topology.CountSourceRows, topology.ListSourceWorkers, topology.CountTargetRows}
	checkProofs(t, "0:Draining 0:CopyingMetadata", map[string]proofTest{
		"equal counts prove nothing before a repair":       {[]poll{whole}, false, launch},
		"nor before its workers can have woken":            {[]poll{whole, {garage: whole.garage}}, false, waiting},
		"after that they do":                               {[]poll{whole, whole}, true, counted},
		"not while the older layout is in use":             {[]poll{whole, changed(tt.LayoutDraining)}, false, waiting},
		"not while a source is pushing":                    {[]poll{whole, rows(10, 10, garage.Worker{Name: "object sync", State: garage.WorkerBusy})}, false, syncing},
		"or has rows queued":                               {[]poll{whole, rows(10, 10, garage.Worker{Name: "object sync", QueueLength: 1})}, false, syncing},
		"other busy workers do not matter":                 {[]poll{whole, rows(10, 10, garage.Worker{Name: "object GC", State: garage.WorkerBusy})}, true, counted},
		"one row short is no proof":                        {[]poll{whole, rows(10, 9)}, false, counted},
		"and has the repair launched again":                {[]poll{whole, rows(10, 9), whole}, false, launch},
		"a steady writer does not keep the goal moving":    {[]poll{whole, rows(50, 10)}, true, counted},
		"dropped tombstones do not put it out of reach":    {[]poll{whole, rows(8, 8)}, true, counted},
		"a repair that failed to launch is not waited for": {[]poll{{fails: topology.RepairSourceTables}, whole}, false, launch},
		"a restart of a source voids the attempt":          {[]poll{whole, restarted}, false, launch},
		"so does a new layout":                             {[]poll{whole, changed(func(s *tt.Store) { s.Observed.Layout.Version++ })}, false, launch},
	})
}

func TestTheProofOfBlocks(t *testing.T) {
	repairDone := garage.Worker{Name: "Block repair worker", State: garage.WorkerDone}
	seen := func(attempts int64, workers ...garage.Worker) poll {
		return poll{after: 2 * time.Second, garage: topology.Evidence{Counts: garage.ResyncCounts{Blocks: 20, Attempts: attempts}, Workers: workers}}
	}
	start := seen(10)
	idle := seen(30, repairDone)
	fetching := seen(30, repairDone, garage.Worker{Name: "Block resync worker #1", State: garage.WorkerBusy})
	repairing := seen(30, garage.Worker{Name: "Block repair worker", State: garage.WorkerIdle})
	missing := idle
	missing.garage.MissingBlocks = 2
	missing.garage.AffectedObject = "photo.jpg"

	launch := []topology.Call{topology.SpeedUpResync, topology.ReadResyncCounts, topology.RepairBlocks}
	waiting := []topology.Call{topology.SpeedUpResync, topology.ListTargetWorkers}
	counted := slices.Concat(waiting, []topology.Call{topology.ReadResyncCounts})
	retried := slices.Concat(counted, []topology.Call{topology.FindMissingBlocks, topology.RetryMissingBlocks})
	finished := slices.Concat(counted, []topology.Call{topology.FindMissingBlocks, topology.RestoreResyncSpeed})
	const members = "0:Draining 0:CopyingBlocks"
	checkProofs(t, members, map[string]proofTest{
		"idle workers prove nothing before a repair":       {[]poll{idle}, false, launch},
		"nor when they are seen idle only once":            {[]poll{start, idle}, false, waiting},
		"twice, with every block tried, they do":           {[]poll{start, idle, idle}, true, finished},
		"not while the repair is queueing blocks":          {[]poll{start, repairing, repairing}, false, waiting},
		"not while a worker fetches":                       {[]poll{start, fetching, fetching}, false, waiting},
		"work in between starts the wait again":            {[]poll{start, idle, fetching, idle}, false, waiting},
		"so does a poll that failed":                       {[]poll{start, idle, {fails: topology.ListTargetWorkers}, idle}, false, waiting},
		"a slow first fetch looks idle, and is caught":     {[]poll{start, idle, seen(29, repairDone)}, false, counted},
		"and has the repair launched again":                {[]poll{start, idle, seen(29, repairDone), idle}, false, launch},
		"a block that an object needs is retried":          {[]poll{start, idle, missing}, false, retried},
		"and the retry is given time":                      {[]poll{start, idle, missing, idle}, false, waiting},
		"a repair that Garage forgot is launched again":    {[]poll{start, seen(30), idle}, false, launch},
		"one that has yet to show is not":                  {[]poll{start, {}, idle}, false, waiting},
		"a repair that failed to launch is not waited for": {[]poll{{fails: topology.RepairBlocks}, idle}, false, launch},
	})

	progress, _ := runProof(tt.New(members), start, idle, missing)
	require.Regexp(t, "could not fetch 2 blocks.* photo.jpg", progress.Detail)
}

func TestNoProofIsTriedBeforeTheLayoutIsInEffect(t *testing.T) {
	for name, test := range map[string]struct {
		change tt.Change
		want   int
	}{
		"it is": {tt.All(), 1},
		"a node with no role has no blocks to miss":    {layoutOf("0:Active"), 0},
		"a source that is down has no rows to compare": {tt.Down(0), 0},
	} {
		store := tt.New("0:Draining 0:CopyingBlocks", test.change)
		require.Len(t, topology.MembersToProve(store.Record, store.Observed), test.want, name)
	}
}

func TestWhenAMemberHasTriedEveryBlock(t *testing.T) {
	const goal = 30
	for name, test := range map[string]struct {
		counts garage.ResyncCounts
		want   bool
	}{
		"the worker looks idle while its first fetch is slow": {garage.ResyncCounts{Attempts: 10}, false},
		"one block is left":                      {garage.ResyncCounts{Attempts: 29}, false},
		"all were tried":                         {garage.ResyncCounts{Attempts: 30}, true},
		"the last was skipped, as it had failed": {garage.ResyncCounts{Attempts: 29, Failing: 1}, true},
	} {
		require.Equal(t, test.want, topology.HasTriedEveryBlock(test.counts, goal), name)
	}
}
