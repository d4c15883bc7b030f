package store

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/platformd/platformd/bucket/internal/placement"
	"github.com/platformd/platformd/bucket/internal/topology"
)

// siteFinder gathers the nodes and volumes for package placement.
type siteFinder struct {
	rules    placement.Rules
	together time.Duration
	caches   caches
	memory   placement.Memory
}

func newSiteFinder(options *Options, caches caches) *siteFinder {
	pod := options.pod
	rules := placement.Rules{
		Affinity:    nodeaffinity.NewRequiredNodeAffinity(pod.NodeSelector, &corev1.Affinity{NodeAffinity: pod.NodeAffinity}),
		Tolerations: pod.Tolerations,
	}
	if options.spread == spreadRequired {
		rules.SpreadKey = cmp.Or(pod.TopologyKey, corev1.LabelHostname)
	}
	return &siteFinder{rules: rules, together: options.replaceAfter, caches: caches}
}

// find sets Site in each member's state.
func (f *siteFinder) find(seen *observation) {
	record, observed := seen.Record, seen.Observed
	in := placement.Input{
		Rules:    f.rules,
		Together: f.together,
		Record:   record,
		Observed: observed,
		Nodes:    f.caches.nodes.List(),
		Volumes:  map[string]*corev1.PersistentVolume{},
	}
	for _, m := range record.Members {
		in.Volumes[m.Name], _ = f.caches.volumes.Get("", m.Volume)
		if pod, set := seen.pods[m.Name], seen.statefulSets[m.Name]; pod != nil && set != nil {
			in.Rules.Tolerations = slices.Concat(in.Rules.Tolerations, placement.AddedTolerations(pod, set.Spec.Template))
		}
	}
	var sites map[string]topology.Site
	sites, f.memory = placement.Sites(in, f.memory)
	for _, m := range record.Members {
		observed.Of(m).Site = sites[m.Name]
	}
}
