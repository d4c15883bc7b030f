package storestatus

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/capacity"
	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/status"
)

const three = "0:Active 1:Active 2:Active"

func inputOf(members string, changes ...tt.Change) Input {
	return Input{Input: tt.New(members, changes...).Input, RPCPort: 3901}
}

func failing(in Input) Input {
	in.ActionError = errors.New("create claim system-s3-0: exceeded quota\nand another error")
	return in
}

// conditionTest wants a regular expression that matches "Status/Reason: message" from its start.
type conditionTest struct {
	in   Input
	want string
}

func checkCondition(t *testing.T, kind string, tests map[string]conditionTest) {
	t.Helper()
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			c := meta.FindStatusCondition(Conditions(test.in), kind)
			require.Regexp(t, "^"+test.want, fmt.Sprintf("%s/%s: %s", c.Status, c.Reason, c.Message))
		})
	}
}

func noQuorum(numbers ...int) tt.Change {
	return tt.Each(numbers, func(state *topology.MemberState) { state.Node.HasQuorum = false })
}

var cannotPull = tt.With(0, func(state *topology.MemberState) { state.Pod.Problem = "no such image" })

func TestStorageReady(t *testing.T) {
	firstLayout := func(s *tt.Store) { s.Observed.Layout.Version = 0 }
	checkCondition(t, v1alpha1.ConditionStorageReady, map[string]conditionTest{
		"a healthy store serves":                           {inputOf(three), "True/Serving"},
		"so does one with a loss that it can mend":         {inputOf(three, tt.Gone(0)), "True/Serving"},
		"and one whose class was deleted":                  {inputOf(three, tt.NoClass), "True/Serving"},
		"and one in which an action failed":                {failing(inputOf(three)), "True/Serving"},
		"a store without members is being created":         {inputOf(""), "False/Starting: The store is being created.$"},
		"one with a joiner is starting":                    {inputOf("0:Joining"), "False/Starting: .*system-s3-0 is ready to join.$"},
		"nodes that await their first layout lost nothing": {inputOf(three, noQuorum(0, 1, 2), firstLayout), "False/Starting"},
		"a new store needs a class":                        {inputOf("", tt.NoClass), "False/NoStorageClass: There is no class.$"},
		"an outage is not blamed on the class":             {inputOf("0:Active", tt.Down(0), tt.NoClass), "False/NoQuorum"},
		"a pod that cannot run is named before the quorum": {inputOf("0:Active", tt.Down(0), cannotPull), "False/PodCannotRun: .*cannot run: no such image.$"},
		"so is one that could not be created": {
			failing(inputOf("0:Joining", tt.Gone(0))), "False/PodCannotRun: .* The daemon could not create claim system-s3-0: exceeded quota.$"},
		"but not one that has yet to be":     {inputOf("0:Joining", tt.Gone(0)), "False/Starting"},
		"two of three are down":              {inputOf(three, tt.Down(0, 1), noQuorum(2)), "False/NoQuorum: .*system-s3-2 has no quorum.$"},
		"all run, and do not see each other": {inputOf(three, noQuorum(0, 1, 2), tt.Blind(0, 1)), "False/NoQuorum"},
		"a lone replica's claim is gone": {
			inputOf("0:Active", tt.Gone(0)), "False/StoreLost: .*claim system-s3-0 of volume pv-0 is gone.* again, or run .*store reset"},
		"its volume is empty":                             {inputOf("0:Active", tt.Wiped(0)), "False/StoreLost: .*no longer holds the data that was on volume pv-0"},
		"two of three are lost, though one still answers": {inputOf(three, tt.Gone(0, 1)), "False/StoreLost: .*--from-survivors"},
	})
}

func TestReplicationReady(t *testing.T) {
	restarted := tt.With(1, func(state *topology.MemberState) {
		state.Pod.LastTermination = &corev1.ContainerStateTerminated{ExitCode: 2, FinishedAt: metav1.NewTime(tt.Now)}
	})
	checkCondition(t, v1alpha1.ConditionReplicationReady, map[string]conditionTest{
		"three healthy replicas":                            {inputOf(three), "True/Replicated: Every replica holds a whole copy.$"},
		"a restart that is over is told":                    {inputOf(three, restarted), "True/Replicated: .* system-s3-1 was last restarted at 2026-01-02T03:04:05Z: it exited"},
		"it waits while nothing serves":                     {inputOf("0:Active", tt.Down(0)), "False/WaitingForStorage"},
		"a replica is down":                                 {inputOf(three, tt.Down(1)), "False/ReplicaMissing: [^;]*system-s3-1 is starting"},
		"one still serves on a claim that is being deleted": {inputOf(three, tt.ClaimTerminating(1)), "False/ReplicaMissing: .*being deleted"},
		"the replacement of a lost one has yet to join":     {inputOf("0:Lost 1:Active 2:Active 0:Joining"), "False/ReplicaMissing: .*system-s3-3 is ready to join"},
		"there is no class to replace it in":                {inputOf("0:Lost 1:Active 2:Active", tt.NoClass), "False/ReplicaMissing: .*cannot be replaced. There is no class.$"},
		"two do not see each other":                         {inputOf(three, tt.Blind(0, 1)), "False/ReplicaMissing: .*port 3901"},
		"a joiner beside a whole copy is not missing":       {inputOf("0:Active 0:Joining"), "True/Replicated"},
		"nor are the joiners of new slots":                  {inputOf("0:Active 1:Joining 2:Joining"), "True/Replicated"},
		"a replica is being filled":                         {inputOf("0:Lost 1:Active 2:Active 0:CopyingBlocks"), "False/Filling: .*system-s3-3"},
	})
}

func TestMigrationReady(t *testing.T) {
	checkCondition(t, v1alpha1.ConditionMigrationReady, map[string]conditionTest{
		"nothing is asked for":                        {inputOf(three), "True/Settled"},
		"three become one":                            {inputOf(three, tt.Shrinking(0)), "False/RemovingReplicas: .*writes are refused until 2026-01-02T03:14:05Z at the latest, while system-s3-0 "},
		"that waits for a node":                       {inputOf(three, tt.WantReplicas(1), tt.Cordoned(0, 0)), "False/RemovingReplicas: .*system-s3-0 has to restart and node a is cordoned"},
		"that was given up":                           {inputOf(three, tt.Shrinking(0), tt.GaveUp), "False/GaveUp: .*time ran out. The store keeps all three and takes writes. Change --store-shrink-timeout"},
		"a volume does not grow":                      {inputOf(three, tt.NeedsCure(0, topology.CureByMoving)), "False/MovingToLargerVolumes: "},
		"three cannot become one with an old gateway": {inputOf(three, tt.WantReplicas(1), tt.CannotPause(0)), "False/Refused: Three replicas cannot become one"},
		"nothing moves without a class":               {inputOf(three, tt.NoClass), "False/Refused: .*There is no class.$"},
		"more replicas wait to begin":                 {inputOf("0:Active", tt.WantReplicas(3)), "False/AddingReplicas: .*it begins when"},
		"a move names its members":                    {inputOf("0:Draining 0:CopyingBlocks", tt.WantClass("fast")), "False/ChangingStorageClass: .*fast: system-s3-0 is handing over"},
		"a rollout names those to come":               {inputOf(three, tt.Outdated(1, 2)), "False/RollingOut: .*: system-s3-1, system-s3-2.$"},
	})
}

func TestCapacityReady(t *testing.T) {
	of := func(growths ...capacity.ClaimGrowth) Input {
		in := inputOf(three)
		in.Growths = growths
		return in
	}
	decided := func(action growth.Action, reason growth.Reason) capacity.ClaimGrowth {
		return capacity.ClaimGrowth{Claim: tt.BoundClaim("c", "pv", 5<<30), Decision: growth.Decision{Action: action, Reason: reason, Message: "why", To: 10 << 30}}
	}
	enough := decided(growth.Wait, growth.BelowThreshold)
	due := decided(growth.Grow, growth.BelowWantedSize)
	refused := due
	refused.Refusal = &capacity.Refusal{Cause: errors.New("exceeded quota")}
	resizing := decided(growth.Wait, growth.Resizing)
	resizing.Claim.Spec.Resources.Requests[corev1.ResourceStorage] = *growth.Quantity(10 << 30)
	checkCondition(t, v1alpha1.ConditionCapacityReady, map[string]conditionTest{
		"the volumes are large enough":     {of(enough), "True/Sufficient"},
		"a host disk is no fault":          {of(decided(growth.Refuse, growth.ForeignFilesystem)), "True/Sufficient"},
		"nor is a joiner's unbound claim":  {of(enough, decided(growth.Wait, growth.Unbound)), "True/Sufficient"},
		"no claim is bound":                {of(decided(growth.Wait, growth.Unbound)), "False/WaitingForStorage"},
		"a growth is due":                  {of(due), "False/Growing: Claim c is about to grow to 10Gi.$"},
		"a resize is under way":            {of(resizing), "False/Growing: Claim c: why.$"},
		"a refusal comes before a growth":  {of(due, refused), "False/CannotGrow: Claim c: exceeded quota. Claim c is about"},
		"the limit is named by its flag":   {of(decided(growth.Refuse, growth.CeilingReached)), "False/CannotGrow: .*80% full.*--store-max-size"},
		"the class cannot expand":          {of(decided(growth.Refuse, growth.NotExpandable)), "False/CannotGrow: Claim c: why.$"},
		"a person has lowered the request": {of(decided(growth.Wait, growth.RequestLowered)), "False/CannotGrow"},
	})
}

func TestReadyRepeatsTheCause(t *testing.T) {
	ofThree := inputOf(three)
	ofThree.Growths = []capacity.ClaimGrowth{{Claim: tt.BoundClaim("c", "pv", 1)}}
	for want, conditions := range map[string][]metav1.Condition{
		"Ready":                       Conditions(ofThree),
		v1alpha1.ReasonForeignRecord:  {ForeignRecord(errors.New("newer"))},
		v1alpha1.ReasonStoreLost:      Conditions(inputOf(three, tt.Gone(0, 1), tt.WantReplicas(1))),
		v1alpha1.ReasonAddingReplicas: Conditions(inputOf("0:Active 1:CopyingBlocks 2:CopyingBlocks")),
		v1alpha1.ReasonReplicaMissing: Conditions(inputOf(three, tt.Down(0))),
	} {
		var module v1alpha1.Module
		SetConditions(&module, conditions...)
		require.Equal(t, want, meta.FindStatusCondition(module.Status.Conditions, v1alpha1.ConditionReady).Reason)
	}
}

func TestWhichChangesAreEvents(t *testing.T) {
	const kind = v1alpha1.ConditionStorageReady
	serving := []metav1.Condition{status.True(kind, v1alpha1.ReasonServing, "up")}
	starting := []metav1.Condition{status.False(kind, v1alpha1.ReasonStarting, "soon")}
	down := []metav1.Condition{status.False(kind, v1alpha1.ReasonNoQuorum, "down"), status.False(v1alpha1.ConditionReady, v1alpha1.ReasonNoQuorum, "down")}
	warning := []Event{{corev1.EventTypeWarning, v1alpha1.ReasonNoQuorum, "down"}}
	for name, test := range map[string]struct {
		before, after []metav1.Condition
		want          []Event
	}{
		"an outage warns once, not again for Ready": {serving, down, warning},
		"also when it is the first status":          {nil, down, warning},
		"but not while it lasts":                    {down, down, nil},
		"its end is told":                           {down, serving, []Event{{corev1.EventTypeNormal, v1alpha1.ReasonServing, "up"}}},
		"a first status that is true is not":        {nil, serving, nil},
		"nor is what passes by itself":              {serving, starting, nil},
	} {
		require.Equal(t, test.want, Events(test.before, test.after), name)
	}
}
