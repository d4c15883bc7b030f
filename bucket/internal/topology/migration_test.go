package topology_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

func inClass(class string, numbers ...int) tt.Change {
	return func(s *tt.Store) {
		for _, number := range numbers {
			s.Record.Members[number].StorageClass = class
		}
	}
}

func TestWhenAMigrationBegins(t *testing.T) {
	const adding = "0:Active 1:Joining 2:Joining"
	fast := tt.WantClass("fast")
	checkTransitions(t, map[string]transition{
		"one replica becomes three":                 {tt.New("0:Active", tt.WantReplicas(3)), adding},
		"both new ones get their roles together":    {tt.New(adding, tt.WantReplicas(3)), "0:Active 1:CopyingMetadata 2:CopyingMetadata"},
		"a dropped one is added again":              {tt.New("0:Active 1:Joining", tt.WantReplicas(3)), adding},
		"it can be called off before that":          {tt.New(adding), "0:Active 1:Leaving 2:Leaving"},
		"but not after":                             unchanged(tt.New("0:Active 1:CopyingMetadata 2:CopyingMetadata", tt.WantReplicas(1))),
		"three become one only after a proof":       unchanged(tt.New(three, tt.WantReplicas(1))),
		"more replicas come before another class":   {tt.New("0:Active", tt.WantReplicas(3), fast), adding},
		"another class moves one member at a time":  {tt.New(three, fast), three + " 0:Joining"},
		"and skips those that have moved":           {tt.New(three, fast, inClass("fast", 0)), three + " 1:Joining"},
		"a move can be called off before it copies": {tt.New("0:Active 0:Joining", inClass("fast", 1)), "0:Active 0:Leaving"},
		"one that copies is finished first":         unchanged(tt.New("0:Draining 0:CopyingBlocks", inClass("fast", 1))),
		"none begins while a member is down":        unchanged(tt.New(three, fast, tt.Down(2))),
		"nor while two do not see each other":       unchanged(tt.New(three, fast, tt.Blind(1, 2))),
		"nor while an older layout is in use":       unchanged(tt.New(three, fast, tt.LayoutDraining)),
		"nor during a rollout":                      unchanged(tt.New(three, fast, tt.Outdated(2))),
		"nor without a class":                       unchanged(tt.New("0:Active", tt.WantReplicas(3), tt.NoClass)),
	})
}

func TestTheFactorRisesOnlyWhenTheNewReplicasJoin(t *testing.T) {
	waiting := tt.New("0:Active 1:Joining 2:Joining", tt.WantReplicas(3), tt.Down(2))
	record := topology.Decide(waiting.Input).Record
	require.EqualValues(t, 1, topology.FactorFor(record, record.Members[0]))
	require.EqualValues(t, 3, topology.FactorFor(record, record.Members[1]))

	record = topology.Decide(tt.New("0:Active 1:Joining 2:Joining", tt.WantReplicas(3)).Input).Record
	require.EqualValues(t, 3, topology.FactorFor(record, record.Members[0]))
}

func TestWhichMigrationIsReported(t *testing.T) {
	for name, test := range map[string]struct {
		store *tt.Store
		want  topology.Migration
	}{
		"a store that is as the flags ask has none":      {tt.New(three), topology.NoMigration},
		"nor has one without data":                       {tt.New("0:Joining", tt.NoClass), topology.NoMigration},
		"fewer replicas are refused by an old gateway":   {tt.New(three, tt.WantReplicas(1), tt.CannotPause(1)), topology.RefusedFewerReplicas},
		"unless it is about to be replaced":              {tt.New(three, tt.WantReplicas(1), tt.CannotPause(1), tt.Outdated(1)), topology.RemovingReplicas},
		"fewer replicas count before they begin":         {tt.New(three, tt.WantReplicas(1)), topology.RemovingReplicas},
		"and until the two have left":                    {tt.New("0:Active 1:Leaving 2:Leaving"), topology.RemovingReplicas},
		"an attempt that was given up stays on show":     {tt.New(three, tt.Shrinking(0), tt.GaveUp), topology.ShrinkGivenUp},
		"a volume that does not grow is left":            {tt.New(three, tt.NeedsCure(1, topology.CureByMoving)), topology.Enlarging},
		"one that grows on a restart is rolled out":      {tt.New(three, tt.NeedsCure(1, topology.CureByRestart)), topology.RollingOut},
		"a missing class blocks more replicas":           {tt.New("0:Active", tt.WantReplicas(3), tt.NoClass), topology.RefusedNoClass},
		"more replicas count before they begin":          {tt.New("0:Active", tt.WantReplicas(3)), topology.AddingReplicas},
		"and while both fill":                            {tt.New("0:Active 1:CopyingBlocks 2:CopyingMetadata"), topology.AddingReplicas},
		"refilling one member is no migration":           {tt.New("0:Lost 1:Active 2:Active 0:CopyingBlocks", inClass("old", 0)), topology.NoMigration},
		"a class changes until the last member has left": {tt.New("0:Leaving 0:Active", inClass("old", 0)), topology.ChangingClass},
		"a new configuration is rolled out":              {tt.New(three, tt.Outdated(1)), topology.RollingOut},
	} {
		require.Equal(t, test.want, topology.CurrentMigration(test.store.Input), name)
	}
}
