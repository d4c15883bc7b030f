package scheduler

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestTeardownEndsEvenWithACycle(t *testing.T) {
	first := RemovedBefore([]v1alpha1.RecordSpec{{ID: "a", DependsOn: []string{"b"}}, {ID: "b", DependsOn: []string{"a", "b"}}})
	require.Len(t, slices.Concat(first...), 1)
}

type spec = v1alpha1.RecordSpec

func dependent(id string, on ...string) spec { return spec{ID: id, DependsOn: on} }

func object(apiVersion, kind, namespace, name, kubeconfigSecret string) spec {
	return spec{ID: name, KubeconfigSecret: kubeconfigSecret, Target: v1alpha1.Target{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}}
}

func TestWhatMustBeGoneFirst(t *testing.T) {
	namespace := object("v1", "Namespace", "", "team", "")
	crd := object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "things.test.example", "")
	for name, test := range map[string]struct {
		first, second spec
		// want says that second must be gone before first.
		want bool
	}{
		"a dependent goes before what it depends on":     {spec{ID: "a"}, dependent("b", "a"), true},
		"a child goes before the parent that it names":   {spec{ID: "a"}, spec{ID: "b", Parent: "a"}, true},
		"and before the parent that names it":            {spec{ID: "a", Children: []string{"b"}}, spec{ID: "b"}, true},
		"siblings go side by side":                       {dependent("a", "gone"), dependent("b", "gone"), false},
		"a Namespace goes after its contents":            {namespace, object("v1", "ConfigMap", "team", "b", ""), true},
		"but not after those of another":                 {namespace, object("v1", "ConfigMap", "other", "b", ""), false},
		"nor after those of its namesake elsewhere":      {namespace, object("v1", "ConfigMap", "team", "b", "remote"), false},
		"a CRD goes after the objects of its group":      {crd, object("test.example/v1", "Thing", "team", "b", ""), true},
		"but not after others":                           {crd, object("other.example/v1", "Thing", "team", "b", ""), false},
		"a kubeconfig goes after what is reached by it":  {object("v1", "Secret", "team", "remote", ""), object("v1", "ConfigMap", "team", "b", "remote"), true},
		"a Secret of that name elsewhere is not the one": {object("v1", "Secret", "team", "remote", "other"), object("v1", "ConfigMap", "team", "b", "remote"), false},
	} {
		t.Run(name, func(t *testing.T) {
			specs := []spec{test.first, test.second}
			before := RemovedBefore(specs)
			require.Equal(t, test.want, slices.Equal(before[0], []int{1}))
			require.Empty(t, before[1])
			require.Equal(t, test.want, slices.Equal(RemovalOrder(specs), []int{1, 0}))
		})
	}
	require.Equal(t, &Blocker{v1alpha1.RecordRemoving, v1alpha1.ReasonDependencyPending, "b is removed first"}, RemovalBlocker("b"))
}

func TestAnyGraphIsTornDownAndOneWithoutACycleInOrder(t *testing.T) {
	graphs := map[bool]int{}
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		specs := make([]spec, 1+random.IntN(7))
		for i := range specs {
			specs[i].ID = strconv.Itoa(i)
			for range random.IntN(3) {
				specs[i].DependsOn = append(specs[i].DependsOn, strconv.Itoa(random.IntN(10)))
			}
		}
		hasCycle := FindCycle(specs) != nil
		graphs[hasCycle]++
		order := RemovalOrder(specs)
		require.Len(t, order, len(specs), "seed %d: %v", seed, specs)
		for i, before := range RemovedBefore(specs) {
			for _, j := range before {
				require.Less(t, slices.Index(order, j), slices.Index(order, i), "a deadlock, with seed %d", seed)
			}
			for j, other := range specs {
				if !hasCycle && slices.Contains(other.DependsOn, specs[i].ID) {
					require.Contains(t, before, j, "an edge is lost, with seed %d", seed)
				}
			}
		}
	}
	require.Len(t, graphs, 2, "graphs with and without a cycle")
}

func TestWhatIsKeptAndForHowLong(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	keeping := func(s spec, d time.Duration) spec {
		s.Keep = &metav1.Duration{Duration: d}
		return s
	}
	recorded := func(d time.Duration) spec {
		return keeping(spec{ID: "a", KeptUntil: &metav1.Time{Time: now.Add(d)}}, time.Hour)
	}
	for name, test := range map[string]struct {
		specs      []spec
		neverReady []bool
		// want has 0 for a resource that is removed.
		want []time.Duration
	}{
		"what it depends on stays with it":            {specs: []spec{keeping(dependent("a", "b"), time.Hour), {ID: "b"}}, want: []time.Duration{time.Hour, time.Hour}},
		"what depends on it does not":                 {specs: []spec{keeping(spec{ID: "a"}, time.Hour), dependent("b", "a")}, want: []time.Duration{time.Hour, 0}},
		"its children stay, with what they need":      {specs: []spec{keeping(spec{ID: "a"}, time.Hour), {ID: "b", Parent: "a", DependsOn: []string{"c"}}, {ID: "c"}}, want: []time.Duration{time.Hour, time.Hour, time.Hour}},
		"its parent does not":                         {specs: []spec{keeping(spec{ID: "a", Parent: "b"}, time.Hour), {ID: "b"}}, want: []time.Duration{time.Hour, 0}},
		"the longest time wins, also in a cycle":      {specs: []spec{keeping(dependent("a", "b"), time.Hour), keeping(dependent("b", "a"), time.Minute)}, want: []time.Duration{time.Hour, time.Hour}},
		"one that was never ready keeps nothing":      {specs: []spec{keeping(dependent("a", "b"), time.Hour), {ID: "b"}}, neverReady: []bool{true, false}, want: []time.Duration{0, 0}},
		"a restart does not start the time again":     {specs: []spec{recorded(time.Minute)}, want: []time.Duration{time.Minute}},
		"nor bring back one whose time is up":         {specs: []spec{recorded(0)}, want: []time.Duration{0}},
		"the time is rounded up to what can be saved": {specs: []spec{keeping(spec{ID: "a"}, time.Millisecond)}, want: []time.Duration{time.Second}},
	} {
		t.Run(name, func(t *testing.T) {
			neverReady := make([]bool, len(test.specs))
			copy(neverReady, test.neverReady)
			got := make([]time.Duration, len(test.specs))
			for i, until := range KeptUntil(KeepInput{Specs: test.specs, NeverReady: neverReady, Now: now}) {
				if !until.IsZero() {
					got[i] = until.Sub(now)
				}
			}
			require.Equal(t, test.want, got)
		})
	}
}
