package topology_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

func TestWhoServes(t *testing.T) {
	noQuorum := tt.With(0, func(state *topology.MemberState) { state.Node.HasQuorum = false })
	inService := func(number int, in bool) tt.Change {
		return tt.With(number, func(state *topology.MemberState) { state.Pod.InService = in })
	}
	caughtUp := tt.With(1, func(state *topology.MemberState) { state.CaughtUp = true })
	for name, test := range map[string]struct {
		store        *tt.Store
		presentAdmin string
		gateways     int
		admin        string
		caughtUp     bool
	}{
		"a lone replica has nobody to catch up with":           {tt.New("0:Active"), "", 1, "system-s3-0", true},
		"the one that has been ready longest is the admin":     {tt.New(three, readyFor(1, 2*time.Hour), caughtUp), "", 3, "system-s3-1", true},
		"the present admin stays while it serves":              {tt.New(three, readyFor(1, 2*time.Hour), caughtUp), "system-s3-2", 3, "system-s3-2", false},
		"and is replaced when it is down":                      {tt.New(three, tt.Down(0)), "system-s3-0", 2, "system-s3-1", false},
		"one that lacks only blocks serves":                    {tt.New("0:Draining 0:CopyingBlocks"), "", 2, "system-s3-0", false},
		"one that lacks metadata does not, whatever its label": {tt.New("0:Draining 0:CopyingMetadata", inService(1, true)), "", 1, "system-s3-0", false},
		"nor one without a quorum":                             {store: tt.New("0:Active", noQuorum)},
		"nor one that is not ready":                            {store: tt.New("0:Active", notReady(0))},
		"nor one that is out of the Service":                   {store: tt.New("0:Active", inService(0, false))},
		"nor an empty node on a member's claim":                {store: tt.New("0:Active", tt.Wiped(0))},
	} {
		serving := topology.WhoServes(test.store.Record, test.store.Observed, test.presentAdmin)
		require.Len(t, serving.Gateways, test.gateways, name)
		require.Equal(t, test.admin, serving.Admin.Name, name)
		require.Equal(t, test.caughtUp, serving.CaughtUp, name)
	}
}

func TestTheDisruptionBudget(t *testing.T) {
	_, needed := topology.MinAvailable(tt.New("0:Draining 0:CopyingBlocks").Record)
	require.False(t, needed, "a budget for one replica would block every drain")
	for name, test := range map[string]struct {
		members string
		want    int
	}{
		"a drain may take one of three":                 {three, 2},
		"and none of the two that remain":               {"0:Lost 1:Active 2:Active 0:CopyingMetadata", 2},
		"two pods of one slot do not make room for two": {"0:Draining 1:Active 2:Active 0:CopyingBlocks", 3},
	} {
		pods, needed := topology.MinAvailable(tt.New(test.members).Record)
		require.True(t, needed, name)
		require.Equal(t, test.want, pods, name)
	}
}
