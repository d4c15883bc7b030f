package storestatus

import (
	"testing"
	"time"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

func TestPlacementReady(t *testing.T) {
	dead := tt.NodeDead(1, time.Minute)
	site := func(change func(*topology.Site)) tt.Change {
		return tt.With(1, func(state *topology.MemberState) { change(&state.Site) })
	}
	const lost = "False/NodeLost: system-s3-1 cannot run: node a is not ready, and its volume cannot follow it. "
	checkCondition(t, v1alpha1.ConditionPlacementReady, map[string]conditionTest{
		"all is well":          {inputOf(three), "True/Placed: Every member"},
		"a cordon is no fault": {inputOf(three, tt.Cordoned(1, 0)), "True/Placed: The volume of system-s3-1 cannot follow it, and node a is cordoned"},
		"a retired node": {inputOf(three+" 1:Joining", tt.Retired(1)),
			"False/Relocating: .*node a is being retired. The data moves to a new member: system-s3-3 is ready to join"},
		"a request":          {inputOf(three, tt.Asked(topology.MoveRequested, 2)), "False/Replacing: system-s3-2 is to be replaced, as asked: it begins when"},
		"a dead node":        {inputOf(three, dead), lost + "It is replaced when that has lasted 30m0s, or at once by `platformd bucket store replace system-s3-1`"},
		"one of many":        {inputOf(three, dead, site(func(s *topology.Site) { s.AmongMany = true })), lost + "Many nodes went away at once"},
		"with no other free": {inputOf(three, dead, site(func(s *topology.Site) { s.HasFreeNode = false })), lost + "No node is free"},
		"with another down":  {inputOf(three, dead, tt.Down(2)), lost + "It is not replaced until the other two"},
		"of a lone replica":  {inputOf("0:Active", tt.NodeDead(0, 0)), "False/NodeLost: .*only copy of the data"},
		"under a networked volume": {inputOf(three, tt.Down(1), site(func(s *topology.Site) { s.HostAway = true })),
			"False/NodeLost: system-s3-1 is on node host-system-s3-1, .*out-of-service"},
		"given up without a quorum": {inputOf(three, tt.Down(1, 2), tt.Asked(topology.GiveUpRequested, 1)), "False/NodeLost: system-s3-1 was given up"},
	})
}
