package topology_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

func TestWhichMembersRestartNext(t *testing.T) {
	all := tt.Outdated(0, 1, 2)
	pending := tt.With(1, func(state *topology.MemberState) { state.Pod.Pending = true })
	crashing := tt.With(1, func(state *topology.MemberState) { state.Pod.Problem = "it keeps exiting" })
	noPod := tt.With(1, func(state *topology.MemberState) { state.Pod = nil })
	unretained := tt.With(1, func(state *topology.MemberState) { state.VolumeRetained = false })
	for name, test := range map[string]struct {
		store *tt.Store
		want  string
	}{
		"none, while nothing has changed":                       {tt.New(three), ""},
		"one at a time":                                         {tt.New(three, all), "system-s3-0"},
		"the next waits for the last to stay ready":             {tt.New(three, tt.Outdated(1, 2), readyFor(0, tt.Settle-1)), ""},
		"and then goes":                                         {tt.New(three, tt.Outdated(1, 2), readyFor(0, tt.Settle)), "system-s3-1"},
		"none while another is down":                            {tt.New(three, all, tt.Down(2)), ""},
		"none while data is moving":                             {tt.New("0:Draining 0:CopyingBlocks", tt.Outdated(0, 1)), ""},
		"a pod that never started takes its correction at once": {tt.New(three, all, tt.Down(1), pending), "system-s3-1"},
		"so does one that keeps exiting":                        {tt.New(three, all, tt.Down(1), crashing), "system-s3-1"},
		"and a StatefulSet that has no pod":                     {tt.New(three, all, tt.Down(1), noPod), "system-s3-1"},
		"and a joiner, which serves nobody":                     {tt.New("0:Active 0:Joining", tt.Outdated(0, 1), unretained, inClass("old", 0)), "system-s3-1"},
		"and the first replica, whose old factor holds the new two up": {
			tt.New("0:Active 1:CopyingMetadata 2:CopyingMetadata", tt.Outdated(0), runsWithFactor(0, 1)), "system-s3-0"},
	} {
		require.Equal(t, test.want, strings.Join(topology.Names(actionsOf(t, test.store).Restart), " "), name)
	}
}
