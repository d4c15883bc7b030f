package placement

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

const first = "system-s3-0"

type change func(*Input)

// cluster has members 0 to 2 on the nodes n0 to n2, with local volumes. The nodes lie in three zones in turn.
func cluster(nodes int, changes ...change) Input {
	store := tt.New("0:Active 1:Active 2:Active")
	in := Input{
		Rules:    Rules{SpreadKey: corev1.LabelHostname},
		Together: 30 * time.Minute,
		Record:   store.Record,
		Observed: store.Observed,
		Volumes:  map[string]*corev1.PersistentVolume{},
	}
	for i := range nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}}
		node.Labels = map[string]string{corev1.LabelHostname: node.Name, corev1.LabelTopologyZone: fmt.Sprint("z", i%3), "os": "linux"}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		in.Nodes = append(in.Nodes, node)
	}
	for i, m := range in.Record.Members {
		store.State(i).Pod.Host = in.Nodes[i].Name
		in.Volumes[m.Name] = volumeOn(corev1.LabelHostname, in.Nodes[i].Name)
	}
	for _, change := range changes {
		change(&in)
	}
	return in
}

func volumeOn(label, value string) *corev1.PersistentVolume {
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: label, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}}
	affinity := &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
	return &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{NodeAffinity: affinity}}
}

func zonal(in *Input)     { in.Volumes[first] = volumeOn(corev1.LabelTopologyZone, "z0") }
func networked(in *Input) { in.Volumes[first] = &corev1.PersistentVolume{} }

func silent(in *Input) { in.Observed.Members[first].Node = nil }

func down(ago time.Duration, numbers ...int) change {
	return func(in *Input) {
		for _, number := range numbers {
			in.Nodes[number].Status.Conditions[0].Status = corev1.ConditionUnknown
			in.Nodes[number].Status.Conditions[0].LastTransitionTime = metav1.NewTime(tt.Now.Add(-ago))
		}
	}
}

func deleted(names ...string) change {
	return func(in *Input) {
		in.Nodes = slices.DeleteFunc(in.Nodes, func(node *corev1.Node) bool { return slices.Contains(names, node.Name) })
	}
}

func cordoned(number int) change {
	return func(in *Input) { in.Nodes[number].Spec.Unschedulable = true }
}

func tainted(key string, effect corev1.TaintEffect) change {
	return func(in *Input) { in.Nodes[0].Spec.Taints = []corev1.Taint{{Key: key, Effect: effect}} }
}

func selecting(key, value string) change {
	return func(in *Input) {
		in.Rules.Affinity = nodeaffinity.NewRequiredNodeAffinity(map[string]string{key: value}, nil)
	}
}

func later(by time.Duration) change { return func(in *Input) { in.Observed.Now = tt.Now.Add(by) } }

func TestWhereAMemberCanRun(t *testing.T) {
	hourAgo := tt.Now.Add(-time.Hour)
	tolerant := func(in *Input) {
		in.Rules.Tolerations = []corev1.Toleration{{Key: "db", Operator: corev1.TolerationOpExists}}
	}
	dead := topology.Site{Obstacle: "node n0 is not ready", Since: hourAgo, Away: true, HostAway: true, HasFreeNode: true}
	deadWithNoneFree := dead
	deadWithNoneFree.HasFreeNode = false
	closed := func(text string, lasting, free bool) topology.Site {
		return topology.Site{Obstacle: "node n0 " + text, Since: tt.Now, Lasting: lasting, HasFreeNode: free}
	}
	for name, test := range map[string]struct {
		in   Input
		want topology.Site
	}{
		"on its own node":                         {cluster(4), topology.Site{}},
		"not if that is dead":                     {cluster(4, down(time.Hour, 0)), dead},
		"whatever else is wrong with it":          {cluster(4, down(time.Hour, 0), selecting(corev1.LabelHostname, "n3")), dead},
		"or gone":                                 {cluster(3, deleted("n0")), topology.Site{Obstacle: "its node is gone", Since: tt.Now, Away: true, HostAway: true}},
		"anywhere, with a networked volume":       {cluster(4, networked, down(time.Hour, 0)), topology.Site{HostAway: true}},
		"elsewhere in its volume's zone":          {cluster(4, zonal, down(time.Hour, 0)), topology.Site{HostAway: true}},
		"not beside a dead node and a closed one": {cluster(4, zonal, down(time.Hour, 0), cordoned(3)), deadWithNoneFree},
		"soon, if a node there is cordoned":       {cluster(4, zonal, cordoned(0), down(time.Hour, 3)), closed("is cordoned", false, false)},
		"not on a retired node":                   {cluster(4, tainted(v1alpha1.TaintRetire, corev1.TaintEffectNoSchedule)), closed("is being retired", true, true)},
		"nor under another taint":                 {cluster(3, tainted("db", corev1.TaintEffectNoExecute)), closed("has the taint db", false, false)},
		"unless it is tolerated":                  {cluster(3, tainted("db", corev1.TaintEffectNoExecute), tolerant), topology.Site{}},
		"or only a preference":                    {cluster(3, tainted("db", corev1.TaintEffectPreferNoSchedule)), topology.Site{}},
		"or pressure":                             {cluster(3, tainted(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule)), topology.Site{}},
		"not outside the node selector":           {cluster(4, selecting(corev1.LabelHostname, "n3")), closed("does not match the pods' node selector or affinity", true, true)},
		"nor in the domain of another slot":       {cluster(4, func(in *Input) { in.Rules.SpreadKey = "os" }), closed("has the same os as system-s3-2", true, false)},
		"with no spread, any node is free":        {cluster(3, cordoned(0), func(in *Input) { in.Rules.SpreadKey = "" }), closed("is cordoned", false, true)},
	} {
		sites, _ := Sites(test.in, Memory{})
		require.Equal(t, test.want, sites[first], name)
	}
}

// siteAfter returns the first member's site after a series of looks at the cluster.
func siteAfter(looks ...Input) topology.Site {
	var sites map[string]topology.Site
	var memory Memory
	for _, in := range looks {
		sites, memory = Sites(in, memory)
	}
	return sites[first]
}

func TestWhenManyNodesHaveGoneAtOnce(t *testing.T) {
	for name, test := range map[string]struct {
		looks []Input
		want  bool
	}{
		"one is never many":                        {[]Input{cluster(4, down(0, 0))}, false},
		"two of six are":                           {[]Input{cluster(6, down(0, 0), down(time.Minute, 5))}, true},
		"but not if one died long before":          {[]Input{cluster(6, down(0, 0), down(time.Hour, 5))}, false},
		"or was drained first":                     {[]Input{cluster(6, down(0, 0, 5), cordoned(5))}, false},
		"two of thirty are not":                    {[]Input{cluster(30, down(0, 0, 5))}, false},
		"three of thirty are":                      {[]Input{cluster(30, down(0, 0, 5, 6))}, true},
		"deleted nodes count":                      {[]Input{cluster(6), cluster(6, deleted("n0", "n5"))}, true},
		"for as long as the member waits":          {[]Input{cluster(6), cluster(6, deleted("n0", "n5")), cluster(6, deleted("n0", "n5"), later(24*time.Hour))}, true},
		"unless they come back":                    {[]Input{cluster(6), cluster(6, deleted("n0", "n5")), cluster(6, deleted("n0"))}, false},
		"also if a closed one is left in the zone": {[]Input{cluster(6, zonal, cordoned(3)), cluster(6, zonal, cordoned(3), deleted("n0", "n5"), silent)}, true},
		"a scale-down does not count":              {[]Input{cluster(6, cordoned(5)), cluster(6, deleted("n0", "n5"))}, false},
	} {
		site := siteAfter(test.looks...)
		require.True(t, site.IsTied(), name)
		require.Equal(t, test.want, site.AmongMany, name)
	}
}

func TestSinceWhenAMemberHasWaited(t *testing.T) {
	next := later(time.Minute)
	for name, test := range map[string]struct {
		looks []Input
		want  time.Duration
	}{
		"a cordon counts from when it was first seen": {[]Input{cluster(4, cordoned(0)), cluster(4, cordoned(0), next)}, 0},
		"and anew after a break":                      {[]Input{cluster(4, cordoned(0)), cluster(4), cluster(4, cordoned(0), next)}, time.Minute},
		"deleting a dead node does not start it anew": {[]Input{cluster(4, down(time.Hour, 0)), cluster(4, deleted("n0"), next)}, -time.Hour},
		"the reboot of a cordoned node does":          {[]Input{cluster(4, cordoned(0)), cluster(4, cordoned(0), down(-time.Minute, 0), next)}, time.Minute},
	} {
		require.Equal(t, tt.Now.Add(test.want), siteAfter(test.looks...).Since, name)
	}
}

func TestWhichTolerationsAdmissionHasAdded(t *testing.T) {
	own, added := corev1.Toleration{Key: "own"}, corev1.Toleration{Key: "pool"}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{own, added}}}
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{own}}}
	require.Equal(t, []corev1.Toleration{added}, AddedTolerations(pod, template))
}
