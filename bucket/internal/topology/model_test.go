package topology_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

// The model test drives the real decisions against a simulated cluster that knows which volume holds which write.
//
//	model_test.go         the events, and the course of one history
//	model_safety_test.go  the invariants
//	model_daemon_test.go  gathering and acting, as bucket/store does them, and the operator
//	model_kube_test.go    claims, volumes, StatefulSets and pods
//	model_garage_test.go  layouts, writes and resyncing
//	model_node_test.go    nodes that die or are retired
//	model_shrink_test.go  the pause of writes, and the proof that one replica holds everything

var (
	histories = flag.Uint64("histories", 2000, "how many random histories the model test runs")
	firstSeed = flag.Uint64("seed", 1, "the seed of the model test's first history")
)

// event is something that happens to the store between two reconciles, or in the middle of one.
type event struct {
	name   string
	weight int
	// apply is given the objects of a random member.
	apply func(*simulation, *objects)
}

// To add a fault, add a row here. If it should lead to a new state, note that with reach and list it in mustReach.
var events = []event{
	{"a container is killed", 5, (*simulation).killContainer},
	{"a pod is deleted", 5, func(_ *simulation, o *objects) { o.deletePod() }},
	{"a claim and its pod are deleted", 5, (*simulation).deleteClaimAndPod},
	{"a claim is deleted under its pod", 1, (*simulation).deleteClaim},
	{"a volume is destroyed", 3, (*simulation).destroyVolume},
	{"a volume comes back empty", 2, (*simulation).wipeVolume},
	{"a volume grows", 1, (*simulation).growVolume},
	{"a resize stands still", 2, (*simulation).stallResize},
	{"a block goes bad", 2, (*simulation).corruptBlock},
	{"a database breaks", 2, (*simulation).breakMetadata},
	{"a process freezes", 3, (*simulation).freeze},
	{"a member's packets to the others are dropped", 3, (*simulation).mute},
	{"a node dies", 4, (*simulation).killNode},
	{"the dead nodes come back", 1, func(s *simulation, _ *objects) { s.reviveNodes() }},
	{"a node is retired", 2, (*simulation).retireNode},
	{"the placement changes", 1, func(s *simulation, _ *objects) { s.changePlacement() }},
	{"the operator replaces a member", 3, (*simulation).replaceMember},
	{"the namespace is deleted", 1, func(s *simulation, _ *objects) { s.deleteNamespace() }},
	{"the daemon restarts", 3, withFlags(func(*flags) {})},
	{"--store-replicas changes", 10, withFlags(func(f *flags) { f.replicas = 1 + topology.HighlyAvailable - f.replicas })},
	{"--store-class changes", 6, withFlags(func(f *flags) { f.class = map[string]string{"slow": "fast", "fast": "slow"}[f.class] })},
	{"--store-image changes", 2, withFlags(func(f *flags) { f.image++ })},
	{"the class is deleted or made again", 1, func(s *simulation, _ *objects) { s.classMissing = !s.classMissing }},
	{"the operator mends what the Module reports", 4, func(s *simulation, _ *objects) { s.operate() }},
}

// mustReach keeps the test from passing because nothing of interest happens in it.
var mustReach = []string{
	"Joining to Active", "Joining to CopyingMetadata", "Joining to Leaving", "CopyingMetadata to CopyingBlocks", "CopyingBlocks to Active",
	"Active to Draining", "Draining to Leaving", "Lost to Leaving", "Active to Joining",
	"Active to Lost", "Draining to Lost", "CopyingMetadata to Lost", "CopyingBlocks to Lost",
	"one replica becomes three", "a volume with data is released", "a write misses a replica", "a pod restarts for its configuration",
	"a dead node is skipped", "dead nodes are skipped with their data", "a staged layout is reverted",
	"a volume is bound again", "a rebuild is accepted", "a reset is accepted",
	"a stranded member is given up unasked", "a member is given up on request", "a member is given up by force", "a pod is deleted by force",
	"a member moves for its placement", "a member moves for its size", "a member moves on request", "a pod restarts for its volume",
	"a member with a broken database is given up", "a bad block is repaired",
	"three replicas become one", "a shrink is given up", "a write is refused in a pause", "the keeper lacked a write",
	"an observation goes stale", "the daemon is killed before it has acted",
}

func withFlags(change func(*flags)) func(*simulation, *objects) {
	return func(s *simulation, _ *objects) {
		change(&s.flags)
		s.restartDaemon()
	}
}

// simulation is one history.
type simulation struct {
	random *rand.Rand
	now    time.Time
	// faulty is set while events happen and the cluster is slow. Otherwise all that can make progress does.
	faulty bool
	// eventChance is the percentage of opportunities at which an event happens.
	eventChance int

	kubernetes
	daemon
	truth

	reached map[string]int
	// trace is nil unless the history is run again to be shown.
	trace   *strings.Builder
	failure string
}

func TestNoHistoryLosesAWriteOrFailsToSettle(t *testing.T) {
	type result struct {
		failure string
		reached map[string]int
	}
	results := make([]result, *histories)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range *histories {
		group.Go(func() error {
			results[i].failure, results[i].reached = runHistory(*firstSeed+i, nil)
			return nil
		})
	}
	require.NoError(t, group.Wait())

	reached := map[string]int{}
	for i, result := range results {
		if result.failure != "" {
			seed := *firstSeed + uint64(i)
			var trace strings.Builder
			runHistory(seed, &trace)
			t.Fatalf("%s\nseed %d: %s\nRepeat it with -run %s -seed %[2]d -histories 1", &trace, seed, result.failure, t.Name())
		}
		for state, count := range result.reached {
			reached[state] += count
		}
	}
	t.Log(reached)
	if *histories >= 1000 {
		for _, state := range mustReach {
			require.Positive(t, reached[state], "no history reached: %s", state)
		}
	}
}

// runHistory returns the first invariant that was broken, or nothing, and how often each state was reached.
func runHistory(seed uint64, trace *strings.Builder) (failure string, reached map[string]int) {
	const faultySteps = 35
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), now: tt.Now, reached: map[string]int{}, trace: trace}
	s.record = topology.NewestRecord(nil, "")
	s.flags = flags{replicas: topology.HighlyAvailable, class: "slow", shrinkTimeout: modelShrinkTimeout}
	if s.chance(35) {
		s.flags.replicas = 1
	}
	// Few events let a change get far before the next one hits it. Many make them overlap.
	s.eventChance = 5 + s.random.IntN(25)
	if s.chance(90) {
		s.settle()
	}

	s.logf("FAULTS BEGIN")
	s.faulty = true
	// A shrink takes many calm steps, and needs writes before it that the keeper has missed.
	shrinkAt := s.random.IntN(3 * faultySteps / 2)
	for step := 0; step < faultySteps && s.failure == ""; step++ {
		s.clientWrites()
		if step == shrinkAt {
			withFlags(func(f *flags) { f.replicas = 1 })(s, nil)
		}
		s.maybeEvent(s.eventChance)
		if slices.ContainsFunc(s.record.Members, topology.IsFilling) {
			s.maybeEvent(s.eventChance) // Most of the dangerous histories have a fault while data is moving.
		}
		s.tick()
		s.reconcile()
	}

	s.logf("FAULTS END")
	s.faulty = false
	s.classMissing = false
	s.settle()
	s.checkNothingIsLost()
	s.checkTakesWrites()
	return s.failure, s.reached
}

// settle runs without faults until the store is as the flags ask. The operator does only what the docs tell them to.
func (s *simulation) settle() {
	const maxSteps = 250
	for range maxSteps {
		s.operate()
		s.tick()
		if atRest := s.reconcile(); atRest || s.failure != "" {
			return
		}
	}
	s.failf("the store does not come to rest")
}

// tick lets Kubernetes and Garage work for a while.
func (s *simulation) tick() {
	s.now = s.now.Add(tt.Settle / 2)
	s.runKubernetes()
	s.runGarage()
}

func (s *simulation) maybeEvent(percent int) (happened bool) {
	if !s.faulty || len(s.record.Members) == 0 || !s.chance(percent) {
		return false
	}
	total := 0
	for _, e := range events {
		total += e.weight
	}
	pick := s.random.IntN(total)
	for _, e := range events {
		pick -= e.weight
		if pick < 0 {
			target := s.objectsOf(s.record.Members[s.random.IntN(len(s.record.Members))])
			s.logf("EVENT %s (%s)", e.name, target.name)
			e.apply(s, target)
			break
		}
	}
	return true
}

func (s *simulation) chance(percent int) bool { return s.random.IntN(100) < percent }

// progresses reports whether some background work gets done in this tick.
func (s *simulation) progresses(percent int) bool { return !s.faulty || s.chance(percent) }

func (s *simulation) reach(state string) {
	s.reached[state]++
	if s.trace != nil {
		s.logf("%s", state)
	}
}

func (s *simulation) logf(format string, args ...any) {
	if s.trace != nil && s.failure == "" {
		fmt.Fprintf(s.trace, format+"\n", args...)
	}
}

func (s *simulation) failf(format string, args ...any) {
	if s.failure == "" {
		s.failure = fmt.Sprintf(format, args...)
	}
}
