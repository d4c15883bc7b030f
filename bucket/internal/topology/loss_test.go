package topology_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

func TestOnlyALossThatCostsNoWriteIsMendedUnasked(t *testing.T) {
	for name, test := range map[string]struct {
		members string
		gone    []int
		mended  bool
	}{
		"one of three":                          {three, []int{0}, true},
		"two of three":                          {three, []int{0, 1}, false},
		"one, while another still lacks blocks": {"0:Active 1:CopyingBlocks 2:Active", []int{0}, false},
		"the one that is being filled":          {"0:Active 1:CopyingBlocks 2:Active", []int{1}, true},
		"the first, while one becomes three":    {"0:Active 1:CopyingBlocks 2:CopyingBlocks", []int{0}, false},
		"one, while another is being replaced":  {"0:Draining 1:Active 2:Active 0:CopyingBlocks", []int{1}, true},

		"a lone replica": {"0:Active", []int{0}, false},
		"the old volume of a lone replica that moves":       {"0:Draining 0:CopyingBlocks", []int{0}, false},
		"its new volume, which has the latest writes":       {"0:Draining 0:CopyingMetadata", []int{1}, false},
		"both members of one slot":                          {"0:Draining 1:Active 2:Active 0:CopyingBlocks", []int{0, 3}, true},
		"a new one, before either new one serves":           {"0:Active 1:CopyingMetadata 2:CopyingMetadata", []int{1}, true},
		"a new one, after both have begun to serve":         {"0:Active 1:CopyingBlocks 2:CopyingBlocks", []int{1}, false},
		"one, while another slot waits for its replacement": {"0:Active 1:Lost 2:Active 1:Joining", []int{0}, false},

		"one, after another slot lost the member that took its latest writes": {"0:Draining 1:Active 2:Active 0:Lost 0:CopyingMetadata", []int{1}, false},
		"one, once that slot is whole again":                                  {"0:Active 1:Active 2:Active 1:Lost", []int{0}, true},
		"the second new one, after the first":                                 {"0:Active 1:Lost 2:CopyingMetadata 1:CopyingMetadata", []int{2}, false},
		"a replacement, while another slot is refilled":                       {"0:Draining 1:Active 2:CopyingMetadata 0:CopyingMetadata", []int{3}, false},
	} {
		store := tt.New(test.members, tt.Gone(test.gone...))
		require.Equal(t, test.mended, topology.IsSurvivable(store.Record, topology.LostMembers(store.Record, store.Observed)), name)
		require.Equal(t, test.mended, topology.Decide(store.Input).Record.Members[test.gone[0]].Phase == v1alpha1.MemberLost, name)
	}
}

func TestWhatFollowsALoss(t *testing.T) {
	const replaced = "0:Lost 1:Active 2:Active 0:Joining"
	volumeDeleted := tt.With(0, func(state *topology.MemberState) { state.Claim.Status.Phase = corev1.ClaimLost })
	checkTransitions(t, map[string]transition{
		"a member that is only down is not lost":             unchanged(tt.New(three, tt.Down(0))),
		"one without a claim is replaced":                    {tt.New(three, tt.Gone(0)), replaced},
		"so is one whose volume was deleted":                 {tt.New(three, volumeDeleted), replaced},
		"with no class, its slot stays empty":                {tt.New(three, tt.Gone(0), tt.NoClass), "0:Lost 1:Active 2:Active"},
		"an empty volume under the claim is filled in place": {tt.New(three, tt.Wiped(0)), "0:Joining 1:Active 2:Active"},
		"unless its member was on its way out": {
			tt.New("0:Draining 1:Active 2:Active 0:CopyingBlocks", tt.Wiped(0)), "0:Lost 1:Active 2:Active 0:CopyingBlocks"},
		"or was filling, when the record must show that its slot lacks writes": {
			tt.New("0:Draining 1:Active 2:Active 0:CopyingBlocks", tt.Wiped(3)), "0:Draining 1:Active 2:Active 0:Lost 0:Joining"},
		"or has been filled, while the one that it replaces still drains": {
			tt.New("0:Draining 1:Active 2:Active 0:Active", tt.Wiped(3)), "0:Draining 1:Active 2:Active 0:Lost 0:Joining"},
		"or has a replacement already, which then is the slot's only holder": {
			tt.New(three+" 0:Joining", tt.Wiped(0), tt.NoClass), "0:Lost 1:Active 2:Active 0:CopyingMetadata"},
		"or another slot is filling, whose member may now have the only copy of a write": {
			tt.New("0:Active 1:CopyingMetadata 2:Active", tt.Wiped(2), tt.AcceptRebuild), "0:Active 1:CopyingMetadata 2:Lost 2:Joining"},
		"nothing is given up while a survivor is down":  unchanged(tt.New(three, tt.Gone(0), tt.Down(1))),
		"nor while a survivor's claim is being deleted": unchanged(tt.New(three, tt.Gone(0), tt.ClaimTerminating(2))),
		"no empty store starts in place of a lost one":  unchanged(tt.New("0:Active", tt.Gone(0))),
		"nor on a wiped volume":                         unchanged(tt.New("0:Active", tt.Wiped(0))),
		"a loss stops every other step":                 unchanged(tt.New("0:Draining 0:CopyingBlocks", tt.Proven(1), tt.Gone(0))),
		"a rebuild fills two slots from the third": {
			tt.New(three, tt.Gone(0, 1), tt.AcceptRebuild), "0:Lost 1:Lost 2:Active 0:Joining 1:Joining"},
		"a rebuild needs a whole copy":                  unchanged(tt.New("0:Active 1:CopyingBlocks 2:CopyingBlocks", tt.Gone(0), tt.AcceptRebuild)),
		"and needs it to be running":                    unchanged(tt.New(three, tt.Gone(0, 1), tt.Down(2), tt.AcceptRebuild)),
		"a reset gives up every member":                 {tt.New(three, tt.Gone(0, 1), tt.AcceptReset), "2:Leaving 0:Joining 1:Joining 2:Joining"},
		"a reset does nothing to a store that is whole": unchanged(tt.New(three, tt.AcceptReset)),
	})
}

func TestAnAcceptedLossDoesNotOutliveTheLoss(t *testing.T) {
	for name, test := range map[string]struct {
		store   *tt.Store
		cleared bool
	}{
		"a reset is cleared when the volumes are back": {tt.New(three, tt.AcceptReset), true},
		"so is a rebuild": {tt.New(three, tt.AcceptRebuild), true},
		"a rebuild that waits for its survivor is kept": {tt.New(three, tt.Gone(0, 1), tt.Down(2), tt.AcceptRebuild), false},
	} {
		require.Equal(t, test.cleared, topology.Decide(test.store.Input).ClearAcceptedLoss, name)
	}
}
