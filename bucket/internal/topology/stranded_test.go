package topology_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

func evicted(number int, ago time.Duration) tt.Change {
	return tt.All(tt.Down(number), tt.With(number, func(state *topology.MemberState) {
		state.Pod.Host, state.Pod.Created = "", tt.Now.Add(-ago)
	}))
}

func TestWhatKeepsAStrandedMemberFromBeingReplaced(t *testing.T) {
	dead := tt.NodeDead(0, tt.ReplaceAfter)
	amongMany := tt.With(0, func(state *topology.MemberState) { state.Site.AmongMany = true })
	noFreeNode := tt.With(0, func(state *topology.MemberState) { state.Site.HasFreeNode = false })
	for name, test := range map[string]struct {
		store *tt.Store
		want  topology.Hindrance
	}{
		"nothing, once the time is up":  {tt.New(three, dead), topology.NoHindrance},
		"a moment less":                 {tt.New(three, tt.NodeDead(0, tt.ReplaceAfter-1)), topology.TooEarly},
		"the flag":                      {tt.New(three, dead, neverReplace), topology.TurnedOff},
		"having no peers":               {tt.New("0:Active", dead), topology.OnlyCopy},
		"many dead nodes":               {tt.New(three, dead, amongMany), topology.ManyNodesAway},
		"another member that is down":   {tt.New(three, dead, tt.Down(1)), topology.OthersNotWhole},
		"or is losing its claim":        {tt.New(three, dead, tt.ClaimTerminating(1)), topology.OthersNotWhole},
		"or is being refilled":          {tt.New("0:Active 1:Lost 2:Active 1:CopyingBlocks", dead), topology.OthersNotWhole},
		"not one that only moves":       {tt.New("0:Active 1:Draining 2:Active 1:CopyingBlocks", dead), topology.NoHindrance},
		"no free node":                  {tt.New(three, dead, noFreeNode), topology.NoFreeNode},
		"no class":                      {tt.New(three, dead, tt.NoClass), topology.NoClass},
		"nothing, long after a drain":   {tt.New(three, tt.Cordoned(0, time.Hour), evicted(0, time.Hour)), topology.NoHindrance},
		"a drain long after the cordon": {tt.New(three, tt.Cordoned(0, time.Hour), evicted(0, time.Minute)), topology.TooEarly},
	} {
		m := test.store.Record.Members[0]
		require.True(t, test.store.Observed.IsStranded(m), name)
		require.Equal(t, test.want, topology.HindranceTo(test.store.Input, m), name)
		isGivenUp := topology.IsLost(topology.Decide(test.store.Input).Record.Members[0])
		require.Equal(t, test.want == topology.NoHindrance, isGivenUp, name)
	}
}

func TestWhenAMemberThatIsDownIsGivenUp(t *testing.T) {
	const replaced = "0:Lost 1:Active 2:Active 0:Joining"
	giveUp := func(numbers ...int) tt.Change {
		return tt.All(tt.Down(numbers...), tt.Asked(topology.GiveUpRequested, numbers...))
	}
	longAgo := tt.With(3, func(state *topology.MemberState) { state.Site.Since = tt.Now.Add(-time.Hour) })
	bindsAtOnce := func(s *tt.Store) { s.Desired.ClassBindsAtOnce = true }
	broken := tt.All(tt.Down(0), tt.With(0, func(state *topology.MemberState) { state.MetadataBroken = true }))
	checkTransitions(t, map[string]transition{
		"never, if its volume can follow it":     unchanged(tt.New(three, tt.Down(0))),
		"nor for a restart on a cordoned node":   unchanged(tt.New(three, tt.Cordoned(0, time.Hour), tt.Down(0))),
		"nor if it was only asked to move":       unchanged(tt.New(three, tt.Down(0), tt.Asked(topology.MoveRequested, 0))),
		"at once, on request":                    {tt.New(three, giveUp(0)), replaced},
		"but not without a quorum":               unchanged(tt.New(three, giveUp(0), tt.Down(1))),
		"nor two together":                       unchanged(tt.New(three, giveUp(0, 1))),
		"until the loss is accepted":             {tt.New(three, giveUp(0, 1), tt.AcceptRebuild), "0:Lost 1:Lost 2:Active 0:Joining 1:Joining"},
		"a joiner on a dead node makes way":      {tt.New(replaced, tt.NodeDead(3, time.Hour)), "0:Lost 1:Active 2:Active 0:Leaving 0:Joining"},
		"not one that a class put out of reach":  unchanged(tt.New(replaced, tt.Retired(3), evicted(3, time.Hour), longAgo, bindsAtOnce)),
		"which the scheduler would not do again": {tt.New(replaced, tt.Retired(3), evicted(3, time.Hour), longAgo), "0:Lost 1:Active 2:Active 0:Leaving 0:Joining"},
		"a joiner with broken metadata leaves":   {tt.New("0:Joining", broken), "0:Leaving 0:Joining"},
		"broken metadata is left on its volume":  {tt.New(three, broken), replaced},
		"and stops a lone replica where it is":   unchanged(tt.New("0:Active", broken)),
	})
}

func TestAPodThatNoKubeletEndsIsDeletedByForce(t *testing.T) {
	terminating := func(overdue time.Duration, hostAway bool) tt.Change {
		return tt.All(tt.Running(0), tt.With(0, func(state *topology.MemberState) {
			state.HasStatefulSet, state.Site.HostAway = false, hostAway
			state.Pod.Terminating, state.Pod.EndsBy = true, tt.Now.Add(-overdue)
		}))
	}
	const replaced = "0:Lost 1:Active 2:Active 0:CopyingBlocks"
	isolated := tt.With(0, func(state *topology.MemberState) { state.Pod.Isolated = true })
	for name, test := range map[string]struct {
		store *tt.Store
		want  topology.MemberAction
	}{
		"a live kubelet is waited for":          {tt.New(replaced, terminating(time.Second, false)), topology.DeletePod},
		"but not for ever":                      {tt.New(replaced, terminating(time.Hour, false)), topology.ForceDeletePod},
		"a dead one is not":                     {tt.New(replaced, terminating(-time.Second, true)), topology.ForceDeletePod},
		"a member that stays is never forced":   {tt.New(three, terminating(time.Hour, true)), topology.CreateStatefulSet},
		"one that was cut off gets another pod": {tt.New(three, tt.Down(0), isolated), topology.DeletePod},
	} {
		require.Equal(t, test.want, actionsOf(t, test.store).Members[0].Action, name)
	}
}

func TestARequestIsClearedOnceItsMemberHasStopped(t *testing.T) {
	store := tt.New("0:Lost 1:Active 2:Active 0:CopyingBlocks")
	store.Observed.Requested = []string{"system-s3-0", "system-s3-1", "system-s3-9"}
	require.Equal(t, []string{"system-s3-0", "system-s3-9"}, actionsOf(t, store).ClearRequests)
}

func TestWhatTheCommandMakesOfAMember(t *testing.T) {
	const zero, one, two = "system-s3-0", "system-s3-1", "system-s3-2"
	for name, test := range map[string]struct {
		members string
		ready   []string
		want    topology.Replacement
	}{
		"there is none":             {"", nil, topology.ReplacementUnknownMember},
		"it has been given up":      {"0:Lost 1:Active 2:Active", []string{one, two}, topology.ReplacementUnderWay},
		"it runs":                   {three, []string{zero, one, two}, topology.ReplacementMoves},
		"it holds nothing":          {"0:Joining", nil, topology.ReplacementMoves},
		"it alone is down":          {three, []string{one, two}, topology.ReplacementGivesUp},
		"another is down too":       {three, []string{two}, topology.ReplacementLacksQuorum},
		"another is being refilled": {"0:Active 1:Active 2:Lost 2:CopyingMetadata", []string{one}, topology.ReplacementLosesWrites},
		"it is the only one":        {"0:Active", nil, topology.ReplacementLosesWrites},
	} {
		require.Equal(t, test.want, topology.DecideReplacement(tt.New(test.members).Record, zero, test.ready), name)
	}
}
