package storestatus

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/status"
)

func placementCondition(in topology.Input) metav1.Condition {
	const kind = v1alpha1.ConditionPlacementReady
	members := topology.Filter(in.Record.Members, topology.ShouldRun)
	if lost := describeEach(members, func(m v1alpha1.Member) string { return describeLostNode(in, m) }); lost != "" {
		return status.False(kind, v1alpha1.ReasonNodeLost, lost)
	}
	if asked := topology.Filter(members, in.MovesFor(topology.MovesOnRequest)); len(asked) > 0 {
		return status.False(kind, v1alpha1.ReasonReplacing,
			fmt.Sprintf("%s is to be replaced, as asked: %s", strings.Join(topology.Names(asked), ", "), describeMigration(in)))
	}
	describeTie := func(m v1alpha1.Member) string {
		if site := in.Observed.Of(m).Site; site.IsTied() {
			return fmt.Sprintf("The volume of %s cannot follow it, and %s.", m.Name, site.Obstacle)
		}
		return ""
	}
	ties := describeEach(members, describeTie)
	switch {
	case slices.ContainsFunc(members, in.MovesFor(topology.MovesForPlacement)):
		return status.False(kind, v1alpha1.ReasonRelocating, ties+" The data moves to a new member: "+describeMigration(in))
	case ties != "":
		return status.True(kind, v1alpha1.ReasonPlaced, ties+" It is not restarted while that lasts.")
	}
	return status.True(kind, v1alpha1.ReasonPlaced, "Every member can run where its volume is.")
}

// describeEach leaves out the members of which describe says nothing.
func describeEach(members []v1alpha1.Member, describe func(v1alpha1.Member) string) string {
	var sentences []string
	for _, m := range members {
		if sentence := describe(m); sentence != "" {
			sentences = append(sentences, sentence)
		}
	}
	return strings.Join(sentences, " ")
}

// describeLostNode says nothing of a member that runs, or will by itself.
func describeLostNode(in topology.Input, m v1alpha1.Member) string {
	state := in.Observed.Of(m)
	replace := "`platformd bucket store replace " + m.Name + "`"
	switch {
	case in.Observed.IsGivenUp(m):
		return m.Name + " was given up, and is replaced once all other members answer."
	case in.Observed.IsStranded(m):
		return fmt.Sprintf("%s cannot run: %s, and its volume cannot follow it. %s", m.Name, state.Site.Obstacle, describeHindrance(in, m, replace))
	case state.Site.HostAway && state.Node == nil:
		return fmt.Sprintf("%s is on node %s, which is gone or not ready. Its volume can follow it once that node is deleted, "+
			"or has the taint node.kubernetes.io/out-of-service. Otherwise run %s.", m.Name, state.Pod.Host, replace)
	}
	return ""
}

func describeHindrance(in topology.Input, m v1alpha1.Member, replace string) string {
	switch topology.HindranceTo(in, m) {
	case topology.OnlyCopy:
		return "It has the only copy of the data, so bring that node back, or uncordon it."
	case topology.TurnedOff:
		return "--store-replace-after is 0, so only " + replace + " replaces it."
	case topology.ManyNodesAway:
		return "Many nodes went away at once, so only " + replace + " replaces it."
	case topology.OthersNotWhole:
		return "It is not replaced until the other two replicas are healthy and filled."
	case topology.NoFreeNode:
		return "No node is free for a replacement; add one."
	case topology.VolumeOutOfReach:
		return "Its class made the volume there. Use one with volumeBindingMode WaitForFirstConsumer, or try again with " + replace + "."
	case topology.NoClass:
		return "A replacement could get no volume. " + in.Desired.ClassProblem
	}
	return fmt.Sprintf("It is replaced when that has lasted %s, or at once by %s.", in.Desired.ReplaceAfter, replace)
}
