package topology_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

func neverReplace(s *tt.Store) { s.Desired.ReplaceAfter = 0 }

func TestWhenAMemberMovesToANewVolume(t *testing.T) {
	asked := tt.Asked(topology.MoveRequested, 2)
	stuck := tt.NeedsCure(1, topology.CureByMoving)
	resizing := tt.With(1, func(state *topology.MemberState) { state.Claim.Status.Capacity = nil })
	checkTransitions(t, map[string]transition{
		"at once, if its node is retired":             {tt.New(three, tt.Retired(1)), three + " 1:Joining"},
		"a lone one too":                              {tt.New("0:Active", tt.Retired(0)), "0:Active 0:Joining"},
		"one at a time":                               {tt.New(three, tt.Retired(0, 1, 2)), three + " 0:Joining"},
		"although it never took the new placement":    {tt.New(three, tt.Retired(0, 1, 2), tt.Outdated(0, 1, 2)), three + " 0:Joining"},
		"not for a short cordon":                      unchanged(tt.New(three, tt.Cordoned(1, tt.ReplaceAfter-1))),
		"but for a long one":                          {tt.New(three, tt.Cordoned(1, tt.ReplaceAfter)), three + " 1:Joining"},
		"unless that is turned off":                   unchanged(tt.New(three, tt.Cordoned(1, 24*time.Hour), neverReplace)),
		"if its resize stands still":                  {tt.New(three, stuck), three + " 1:Joining"},
		"not if a restart will end that":              unchanged(tt.New(three, tt.NeedsCure(1, topology.CureByRestart))),
		"on request, before any other":                {tt.New(three, asked, stuck, tt.Retired(0)), three + " 2:Joining"},
		"also if it was given up and has come back":   {tt.New(three, tt.Asked(topology.GiveUpRequested, 2)), three + " 2:Joining"},
		"before a lone one restarts for two more":     {tt.New("0:Active", tt.Retired(0), tt.WantReplicas(3)), "0:Active 0:Joining"},
		"for which two that have begun make way":      {tt.New("0:Active 1:Joining 2:Joining", tt.Retired(0), tt.WantReplicas(3)), "0:Active 1:Leaving 2:Leaving"},
		"the move ends if the cause does":             {tt.New(three + " 1:Joining"), three + " 1:Leaving"},
		"not because a new leader waits anew":         unchanged(tt.New(three+" 1:Joining", tt.Cordoned(1, 0), tt.Down(3))),
		"or a new pod does":                           unchanged(tt.New(three+" 1:Joining", resizing, tt.Down(3))),
		"a joiner may wait for a node":                unchanged(tt.New(three+" 1:Joining", stuck, tt.Down(3))),
		"but not in the way of a rollout":             {tt.New(three+" 1:Joining", stuck, tt.Down(3), tt.Outdated(0)), three + " 1:Leaving"},
		"nor of the refill of a lost replica":         {tt.New(three+" 1:Joining", stuck, tt.Down(3), tt.Gone(0)), "0:Lost 1:Active 2:Active 1:Leaving 0:Joining"},
		"nor of fewer replicas":                       {tt.New(three+" 2:Joining", tt.Retired(2), tt.Down(3), tt.WantReplicas(1)), three + " 2:Leaving"},
		"which may have to wait for it":               unchanged(tt.New(three+" 0:Joining", tt.Retired(0), tt.Down(3), tt.WantReplicas(1))),
		"nor of more":                                 {tt.New("0:Active 0:Joining", tt.NeedsCure(0, topology.CureByMoving), tt.Down(1), tt.WantReplicas(3)), "0:Active 0:Leaving"},
		"nor of a more pressing move":                 {tt.New(three+" 1:Joining", stuck, tt.Down(3), asked), three + " 1:Leaving"},
		"a joiner that is to be replaced just leaves": {tt.New("0:Lost 1:Active 2:Active 0:Joining", tt.Asked(topology.MoveRequested, 3)), "0:Lost 1:Active 2:Active 0:Leaving 0:Joining"},
	})
}

func TestNoPodIsRestartedThatCouldNotComeBack(t *testing.T) {
	pending := tt.With(0, func(state *topology.MemberState) { state.Pod.Pending = true })
	grows := func(number int) tt.Change { return tt.NeedsCure(number, topology.CureByRestart) }
	for name, test := range map[string]struct {
		store *tt.Store
		want  string
	}{
		"a tied member is passed over":             {tt.New(three, tt.Outdated(0, 1, 2), tt.Cordoned(0, 0)), "system-s3-1"},
		"even if it is not running":                {tt.New(three, tt.Outdated(0), tt.Cordoned(0, 0), tt.Down(0), pending), ""},
		"filesystems are grown one at a time":      {tt.New(three, grows(1), grows(2)), "system-s3-1"},
		"and only while the other replicas are up": {tt.New(three, grows(1), tt.Down(2)), ""},
		"and not on a node that takes no new pod":  {tt.New(three, grows(1), tt.Cordoned(1, 0)), ""},
	} {
		require.Equal(t, test.want, strings.Join(topology.Names(actionsOf(t, test.store).Restart), " "), name)
	}
}
