package topology_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

const three = "0:Active 1:Active 2:Active"

// transition is a store, and the members that its record should have after one decision.
type transition struct {
	store *tt.Store
	want  string
}

func unchanged(store *tt.Store) transition { return transition{store, tt.Phases(store.Record)} }

func checkTransitions(t *testing.T, tests map[string]transition) {
	t.Helper()
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			before := *test.store.Record.DeepCopy()
			decision := topology.Decide(test.store.Input)
			require.Equal(t, test.want, tt.Phases(decision.Record))
			require.Equal(t, before, test.store.Record, "the input was changed")
			if !topology.SameRecord(before, decision.Record) {
				require.Zero(t, decision.Actions, "a record is acted on before it is stored")
			}
		})
	}
}

func TestHowAStoreIsCreated(t *testing.T) {
	const joining = "0:Joining 1:Joining 2:Joining"
	ofThree := func(s *tt.Store) {
		s.Record.ReplicationFactor = 3
		s.Desired.Replicas = 3
	}
	notRetained := func(state *topology.MemberState) { state.VolumeRetained = false }
	checkTransitions(t, map[string]transition{
		"a new store gets one member":                             {tt.New(""), "0:Joining"},
		"or three":                                                {tt.New("", tt.WantReplicas(3)), joining},
		"none is added without a class":                           unchanged(tt.New("", tt.NoClass)),
		"the first members have nothing to copy":                  {tt.New(joining, ofThree), three},
		"none joins before all run":                               unchanged(tt.New(joining, ofThree, tt.Down(2))),
		"none joins before every volume would outlive its claim":  unchanged(tt.New(joining, ofThree, tt.With(1, notRetained))),
		"none joins while a slot has no member":                   {tt.New("0:Joining 1:Joining", ofThree), joining},
		"another number of replicas starts an empty store afresh": {tt.New("0:Joining", tt.WantReplicas(3)), "0:Leaving " + joining},
		"another class replaces a member that holds nothing":      {tt.New("0:Joining", tt.WantClass("fast")), "0:Leaving 0:Joining"},
		"a class that has vanished drops no joiner":               {tt.New("0:Joining", tt.NoClass), "0:Active"},
	})
}

func TestHowAMemberIsReplaced(t *testing.T) {
	onlyClaim := tt.With(0, func(state *topology.MemberState) { state.Claim = &corev1.PersistentVolumeClaim{} })
	onlyPod := tt.With(0, func(state *topology.MemberState) { state.Pod = &topology.Pod{} })
	onlySet := tt.With(0, func(state *topology.MemberState) { state.HasStatefulSet = true })
	notInService := tt.With(1, func(state *topology.MemberState) { state.Pod.InService = false })
	checkTransitions(t, map[string]transition{
		"a joiner drains only the member of its slot":       {tt.New(three+" 1:Joining", inClass("old", 1)), "0:Active 1:Draining 2:Active 1:CopyingMetadata"},
		"it waits while any member is down":                 unchanged(tt.New(three+" 1:Joining", inClass("old", 1), tt.Down(0))),
		"the replacement of a lost member must copy":        {tt.New("0:Lost 1:Active 2:Active 0:Joining"), "0:Lost 1:Active 2:Active 0:CopyingMetadata"},
		"green health does not end the copying of metadata": unchanged(tt.New("0:Draining 0:CopyingMetadata")),
		"nor that of blocks":                                unchanged(tt.New("0:Draining 0:CopyingBlocks")),
		"proven metadata releases nothing yet":              {tt.New("0:Draining 0:CopyingMetadata", tt.Proven(1)), "0:Draining 0:CopyingBlocks"},
		"proven blocks let the old member leave":            {tt.New("0:Draining 0:CopyingBlocks", tt.Proven(1)), "0:Leaving 0:Active"},
		"it stays while clients have nowhere else to go":    unchanged(tt.New("0:Draining 0:Active", notInService)),
		"a lost member stays listed while its slot fills":   unchanged(tt.New("0:Lost 1:Active 2:Active 0:CopyingBlocks")),
		"and leaves when its slot is whole":                 {tt.New("0:Lost 1:Active 2:Active 0:Active"), "0:Leaving 1:Active 2:Active 0:Active"},
		"a leaving member stays listed with its claim":      unchanged(tt.New("0:Leaving 0:Active", onlyClaim)),
		"or its pod":                          unchanged(tt.New("0:Leaving 0:Active", onlyPod)),
		"or its StatefulSet":                  unchanged(tt.New("0:Leaving 0:Active", onlySet)),
		"and is forgotten once they are gone": {tt.New("0:Leaving 0:Active"), "0:Active"},
	})
}

func TestWhichVolumeAndNodeAreRecorded(t *testing.T) {
	otherVolume := tt.With(0, func(state *topology.MemberState) { state.Claim.Spec.VolumeName = "pv-other" })
	unbound := tt.With(0, func(state *topology.MemberState) { state.Claim.Spec.VolumeName = "" })
	for name, test := range map[string]struct {
		store        *tt.Store
		volume, node string
	}{
		"a joiner takes whatever it is given":                    {tt.New("0:Joining", otherVolume, tt.Wiped(0)), "pv-other", "node-0-new"},
		"a joiner that is down has no id to join with":           {tt.New("0:Joining", tt.Down(0)), "pv-0", ""},
		"a restored volume with the same node is adopted":        {tt.New("0:Active", otherVolume), "pv-other", "node-0"},
		"an empty volume does not replace the one with the data": {tt.New("0:Active", otherVolume, tt.Wiped(0)), "pv-0", "node-0"},
		"nor does one whose node has not shown itself":           {tt.New("0:Active", otherVolume, tt.Down(0)), "pv-0", "node-0"},
		"an unbound claim erases no name":                        {tt.New("0:Active", unbound), "pv-0", "node-0"},
	} {
		m := topology.Decide(test.store.Input).Record.Members[0]
		require.Equal(t, test.volume, m.Volume, name)
		require.Equal(t, test.node, m.NodeID, name)
	}
}

func TestANameIsNeverUsedTwice(t *testing.T) {
	store := tt.New("0:Leaving", tt.WantClass("fast"))
	record := topology.Decide(store.Input).Record
	require.Equal(t, []v1alpha1.Member{{Name: "system-s3-1", Phase: v1alpha1.MemberJoining, StorageClass: "fast"}}, record.Members)
	require.EqualValues(t, 2, record.NextIndex)
}

func TestAHealthyStoreIsLeftAlone(t *testing.T) {
	store := tt.New(three)
	decision := topology.Decide(store.Input)
	require.True(t, topology.SameRecord(store.Record, decision.Record))
	decision.Members = nil
	require.Zero(t, decision.Actions)
}

func TestWhenAStoreIsIdle(t *testing.T) {
	require.True(t, topology.IsIdle(tt.New(three).Input))
	for name, store := range map[string]*tt.Store{
		"a restart is due":                 tt.New(three, tt.Outdated(1)),
		"a pod has only just become ready": tt.New(three, readyFor(1, time.Second)),
		"a member is filling":              tt.New("0:Draining 0:CopyingBlocks"),
		"an older layout is in use":        tt.New(three, tt.LayoutDraining),
	} {
		require.False(t, topology.IsIdle(store.Input), name)
	}
}

func readyFor(number int, duration time.Duration) tt.Change {
	return tt.With(number, func(state *topology.MemberState) { state.Pod.ReadySince = tt.Now.Add(-duration) })
}

func runsWithFactor(number int, factor int32) tt.Change {
	return tt.With(number, func(state *topology.MemberState) { state.Pod.Factor = factor })
}
