package scheduler

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhatBlocksAResource(t *testing.T) {
	for name, test := range map[string]struct {
		dependencies []Dependency
		want         *Blocker
	}{
		"nothing, without dependencies": {},
		"nothing, once all are ready":   {dependencies: []Dependency{{"a", Ready}, {"b", Ready}}},
		"the first that is pending": {
			[]Dependency{{"a", Ready}, {"b", Pending}, {"c", Pending}},
			&Blocker{v1alpha1.RecordPending, v1alpha1.ReasonDependencyPending, "it waits for b"},
		},
		"one that has failed, although others are pending": {
			[]Dependency{{"a", Pending}, {"b", Failed}, {"c", Pending}},
			&Blocker{v1alpha1.RecordPending, v1alpha1.ReasonDependencyFailed, "it depends on b, which has failed"},
		},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, BlockerOf(test.dependencies)) })
	}
}

func TestWhichChangeWakesADependent(t *testing.T) {
	for name, test := range map[string]struct {
		seen        Outcome
		readsObject bool
		change      Change
		want        bool
	}{
		"one that waits wakes when the dependency is ready": {Pending, false, Change{IsReady: true}, true},
		"and when it fails":                          {Pending, false, Change{FailedChanged: true}, true},
		"and when it gets a new try":                 {Failed, false, Change{FailedChanged: true}, true},
		"but not for every change on the way":        {Pending, true, Change{ObjectChanged: true}, false},
		"one that has read values follows them":      {Ready, true, Change{IsReady: true, ObjectChanged: true}, true},
		"but not a reconcile that found nothing new": {Ready, true, Change{IsReady: true}, false},
		"one that only had to wait is done with it":  {Ready, false, Change{FailedChanged: true, ObjectChanged: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, test.want, InterestIn(test.seen, test.readsObject).IsMetBy(test.change))
		})
	}
}

func TestWhichCycleIsReported(t *testing.T) {
	for name, test := range map[string]struct {
		specs []spec
		want  string
	}{
		"a diamond is none":               {[]spec{dependent("a", "b", "c"), dependent("b", "d"), dependent("c", "d"), {ID: "d"}}, ""},
		"a resource may wait for itself":  {[]spec{dependent("a", "a")}, "a a"},
		"what leads into it is not part":  {[]spec{dependent("a", "b"), dependent("b", "c"), dependent("c", "b")}, "b c b"},
		"a parent may not need its child": {[]spec{dependent("a", "b"), {ID: "b", Parent: "a"}}, "a b a"},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, strings.Join(FindCycle(test.specs), " ")) })
	}
}
