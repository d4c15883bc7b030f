package topology_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

func TestWhatIsDoneWithAMembersObjects(t *testing.T) {
	type plan = topology.MemberPlan
	const leaving = "0:Leaving 0:Active"
	noSet := tt.With(0, func(state *topology.MemberState) { state.HasStatefulSet = false })
	noPod := tt.With(0, func(state *topology.MemberState) { state.Pod = nil })
	otherVolume := tt.With(0, func(state *topology.MemberState) { state.Claim.Spec.VolumeName = "pv-other" })
	unseen := func(s *tt.Store) { s.Record.Members[0].NodeID = "" }
	for name, test := range map[string]struct {
		store *tt.Store
		want  plan
	}{
		"a joiner gets a claim and a StatefulSet":             {tt.New("0:Joining", tt.Gone(0), unseen), plan{CreateClaim: true, Action: topology.CreateStatefulSet}},
		"a member that held data never gets a new claim":      {tt.New("0:Active", tt.Gone(0)), plan{}},
		"it gets a new StatefulSet":                           {tt.New("0:Active", noSet), plan{RetainVolume: true, Action: topology.CreateStatefulSet}},
		"a volume that is not the recorded one is not marked": {tt.New("0:Active", otherVolume, tt.Down(0)), plan{Action: topology.SyncServingLabel}},
		"a draining member keeps everything":                  {tt.New("0:Draining 0:CopyingBlocks"), plan{RetainVolume: true, Action: topology.SyncServingLabel}},
		"a leaving one loses its StatefulSet first":           {tt.New(leaving, tt.Running(0)), plan{Action: topology.DeleteStatefulSet}},
		"then its pod":          {tt.New(leaving, tt.Running(0), noSet), plan{Action: topology.DeletePod}},
		"then its claim":        {tt.New(leaving, tt.Running(0), noSet, noPod), plan{Action: topology.DeleteClaim}},
		"which is deleted once": {tt.New(leaving, tt.Running(0), noSet, noPod, tt.ClaimTerminating(0)), plan{}},
		"a lost one keeps a claim that has come back": {tt.New("0:Lost 1:Active 2:Active 0:CopyingBlocks", tt.Running(0), noSet, noPod), plan{}},
	} {
		t.Run(name, func(t *testing.T) {
			test.want.Member = test.store.Record.Members[0]
			require.Equal(t, test.want, actionsOf(t, test.store).Members[0])
		})
	}
}

func TestAVolumeIsReleasedOnlyWhenItsMemberIsOutOfTheRecord(t *testing.T) {
	last := tt.New("0:Leaving 1:Leaving 0:Lost 0:Leaving 0:Draining").Record
	last.Members[1].Volume = ""
	next := v1alpha1.Cluster{Members: last.Members[2:]}
	require.Equal(t, []string{"system-s3-0"}, topology.Names(topology.NewlyReleased(last, next)))
	require.True(t, topology.IsVolumeReleased(next, "system-s3-0"))
	for _, m := range next.Members {
		require.False(t, topology.IsVolumeReleased(next, m.Name), m.Phase)
	}
}
