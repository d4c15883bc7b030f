package topology_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

// actionsOf fails if the store's record would change first.
func actionsOf(t *testing.T, store *tt.Store) topology.Actions {
	t.Helper()
	decision := topology.Decide(store.Input)
	require.Equal(t, store.Record, decision.Record)
	return decision.Actions
}

// layoutOf gives a store the layout that another list of members would have.
func layoutOf(members string) tt.Change {
	return func(s *tt.Store) { s.Observed.Layout.Roles = tt.New(members).Observed.Layout.Roles }
}

func grown(number int) tt.Change {
	return tt.With(number, func(state *topology.MemberState) {
		state.Claim = tt.BoundClaim(state.Claim.Name, state.Claim.Spec.VolumeName, 10<<30)
	})
}

func hasLayoutVersion(number int, version int64) tt.Change {
	return tt.With(number, func(state *topology.MemberState) { state.Node.LayoutVersion = version })
}

func TestTheNextLayout(t *testing.T) {
	const refilling = "0:Lost 1:Active 2:Active 0:CopyingMetadata"
	noCapacity := tt.With(3, func(state *topology.MemberState) { state.Claim.Status.Capacity = nil })
	for name, test := range map[string]struct {
		store *tt.Store
		// want lists the roles as NODE=ZONE/GIBIBYTES and the removals as -NODE. It is empty for no change.
		want string
	}{
		"an unchanged one is not applied again":       {tt.New(three), ""},
		"a new store gives each slot a zone":          {tt.New(three, layoutOf("0:Active")), "node-0=slot-0/5 node-1=slot-1/5 node-2=slot-2/5"},
		"a lost node is swapped in one version":       {tt.New(refilling, layoutOf(three)), "node-1=slot-1/5 node-2=slot-2/5 node-3=slot-0/5 -node-0"},
		"it is not removed before it has a successor": {tt.New("0:Lost 1:Active 2:Active", tt.NoClass, layoutOf(three)), ""},
		"nor while the successor's size is unknown":   {tt.New(refilling, layoutOf(three), noCapacity), ""},
		"a draining node keeps a role, with no data":  {tt.New("0:Draining 0:CopyingMetadata", layoutOf("0:Active")), "node-0=slot-0/0 node-1=slot-0/5"},
		"it keeps that while its pod runs":            {tt.New("0:Leaving 0:Active", tt.Running(0), layoutOf("0:Draining 0:Active")), ""},
		"and loses it afterwards":                     {tt.New("0:Lost 0:Active", layoutOf("0:Draining 0:Active"), notReady(1)), "node-1=slot-0/5 -node-0"},
		"none is applied while a member is down":      {tt.New(refilling, layoutOf(three), tt.Down(1)), ""},
		"nor while one does not see another":          {tt.New(refilling, layoutOf(three), tt.Blind(3, 2)), ""},
		"nor while one has an older version":          {tt.New(refilling, layoutOf(three), hasLayoutVersion(3, 0)), ""},
		"nor while one runs with another factor":      {tt.New(refilling, layoutOf(three), runsWithFactor(1, 1)), ""},
		"nor when the present one could not be read":  {tt.New(three, func(s *tt.Store) { s.Observed.Layout = nil }), ""},
		"the layout follows a volume that has grown":  {tt.New("0:Active", grown(0)), "node-0=slot-0/10"},
		"but not while data is moving":                {tt.New(refilling, grown(1)), ""},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			if change := actionsOf(t, test.store).Layout; change != nil {
				require.EqualValues(t, tt.LayoutVersion+1, change.Version)
				require.False(t, change.RevertStaged)
				for _, role := range change.Assign {
					got = append(got, fmt.Sprintf("%s=%s/%d", role.ID, role.Zone, role.Capacity>>30))
				}
				for _, id := range change.Remove {
					got = append(got, "-"+id)
				}
			}
			require.Equal(t, test.want, strings.Join(got, " "))
		})
	}
}

func notReady(number int) tt.Change {
	return tt.With(number, func(state *topology.MemberState) { state.Pod.Ready = false })
}

func TestWhatAKilledLeaderStagedIsDroppedFirst(t *testing.T) {
	store := tt.New("0:Active", grown(0), func(s *tt.Store) { s.Observed.Layout.Staged = true })
	require.Equal(t, &topology.LayoutChange{
		Version:      tt.LayoutVersion + 1,
		RevertStaged: true,
		Assign:       []garage.Role{{ID: "node-0", Zone: "slot-0", Capacity: 10 << 30, Tags: []string{"system-s3-0"}}},
	}, actionsOf(t, store).Layout)
}

func TestWhenDeadNodesAreSkipped(t *testing.T) {
	const oneLost = "0:Lost 1:Active 2:Active 0:CopyingMetadata"
	const twoLost = "0:Lost 1:Lost 2:Active 0:CopyingMetadata 1:CopyingMetadata"
	peers := func(peer topology.Peer, ids ...string) tt.Change {
		return func(s *tt.Store) {
			for _, id := range ids {
				s.Observed.Of(s.Observed.Layout.Source).Node.Peers[id] = peer
			}
		}
	}
	dead := func(ids ...string) tt.Change { return peers(topology.Peer{Draining: true}, ids...) }
	awaited := func(id string) tt.Change {
		return func(s *tt.Store) { s.Observed.Layout.Unacknowledged = []string{id} }
	}
	keepingData := &topology.SkipDeadNodes{Version: tt.LayoutVersion}
	withoutData := &topology.SkipDeadNodes{Version: tt.LayoutVersion, AllowMissingData: true}
	for name, test := range map[string]struct {
		store *tt.Store
		want  *topology.SkipDeadNodes
	}{
		"one dead node is skipped, but the data is still awaited": {tt.New(oneLost, tt.LayoutDraining, dead("node-0")), keepingData},
		"two can only be skipped with their data":                 {tt.New(twoLost, tt.LayoutDraining, dead("node-0", "node-1")), withoutData},
		"a dead node that stored nothing does not count as a second": {
			tt.New(oneLost, tt.LayoutDraining, dead("node-0"), peers(topology.Peer{}, "long-gone")), keepingData},
		"but is skipped, since Garage waits for it too": {tt.New(oneLost, tt.LayoutDraining, awaited("node-0")), keepingData},
		"one that left long ago is not waited for":      {tt.New(oneLost, tt.LayoutDraining, peers(topology.Peer{}, "long-gone")), nil},
		"a node that is handing over its data is awaited": {
			tt.New("0:Draining 0:CopyingMetadata", tt.LayoutDraining, awaited("node-0")), nil},
		"a drained node that has left has no data to wait for": {tt.New(three, tt.LayoutDraining), withoutData},
		"nothing is skipped when Garage waits for nothing":     {tt.New(oneLost, dead("node-0")), nil},
		"a member that is merely down is never skipped":        {tt.New(oneLost, tt.LayoutDraining, dead("node-0", "node-2"), tt.Down(2)), nil},
		"nor is a node that the layout has yet to drop":        {tt.New(oneLost, tt.LayoutDraining, dead("node-0"), layoutOf(three)), nil},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, actionsOf(t, test.store).SkipDeadNodes) })
	}
}

func TestWhereTheLayoutIsRead(t *testing.T) {
	newer := hasLayoutVersion(1, tt.LayoutVersion+1)
	for name, test := range map[string]struct {
		store *tt.Store
		want  string
	}{
		"from the first, if all agree":              {tt.New(three), "system-s3-0"},
		"from the one with the newest":              {tt.New(three, newer), "system-s3-1"},
		"not from another node on a member's claim": {tt.New(three, newer, tt.Wiped(1)), "system-s3-0"},
		"not from one with the old factor":          {tt.New(three, runsWithFactor(0, 1)), "system-s3-1"},
		"not from a joiner":                         {tt.New("0:Active 0:Joining", tt.Down(0)), ""},
	} {
		source, found := topology.LayoutSource(test.store.Record, test.store.Observed)
		require.Equal(t, test.want, source.Name, name)
		require.Equal(t, test.want != "", found, name)
	}
}

func TestWhichNodesAreConnected(t *testing.T) {
	const moving = "0:Draining 0:CopyingMetadata"
	apart := tt.All(tt.Blind(0, 1), tt.Blind(1, 0))
	inService := tt.With(1, func(state *topology.MemberState) { state.Pod.InService = true })
	for name, test := range map[string]struct {
		store *tt.Store
		want  []string
	}{
		"each direction is dialled by itself":            {tt.New(three, tt.Blind(2, 0)), []string{"node-2>node-0"}},
		"a member with a new role meets the others":      {tt.New(moving, apart), []string{"node-0>node-1", "node-1>node-0"}},
		"not while clients could reach it with no data":  {tt.New(moving, apart, inService), nil},
		"not with another factor, on which Garage exits": {tt.New(three, apart, runsWithFactor(0, 1)), nil},
		"not with an empty node on a member's claim":     {tt.New(moving, apart, tt.Wiped(1)), nil},
	} {
		var got []string
		for _, connection := range actionsOf(t, test.store).Connect {
			for _, peer := range connection.To {
				got = append(got, connection.From.NodeID+">"+peer.NodeID)
			}
		}
		require.Equal(t, test.want, got, name)
	}
}
