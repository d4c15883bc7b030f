package scheduler

import (
	"strings"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// graph has the edges among resources, by their index. An id that is not among them makes no edge.
type graph struct {
	// needs has, for each resource, those that it depends on or that contain it.
	needs [][]int
	// children has, for each resource, those that it owns.
	children [][]int
}

func graphOf(specs []v1alpha1.RecordSpec) graph {
	byID := map[string][]int{} // An id has two Records for a while after an edit has changed its object.
	var containers []int
	for i, spec := range specs {
		byID[spec.ID] = append(byID[spec.ID], i)
		if mayContainOthers(spec.Target.Kind) {
			containers = append(containers, i)
		}
	}
	g := graph{needs: make([][]int, len(specs)), children: make([][]int, len(specs))}
	for i, spec := range specs {
		for _, id := range spec.DependsOn {
			g.needs[i] = append(g.needs[i], byID[id]...)
		}
		for _, container := range containers {
			if contains(specs[container], spec) {
				g.needs[i] = append(g.needs[i], container)
			}
		}
		for _, id := range spec.Children {
			g.children[i] = append(g.children[i], byID[id]...)
		}
		for _, parent := range byID[spec.Parent] {
			g.children[parent] = append(g.children[parent], i)
		}
	}
	return g
}

func mayContainOthers(kind string) bool {
	return kind == "Namespace" || kind == "CustomResourceDefinition" || kind == "Secret"
}

// contains reports whether deleting a Namespace or a CRD could take an object along, or whether a Secret holds the
// kubeconfig by which the object is reached.
func contains(container, content v1alpha1.RecordSpec) bool {
	if container.Target.Kind == "Secret" {
		return container.KubeconfigSecret == "" && container.Target.Name == content.KubeconfigSecret
	}
	if container.KubeconfigSecret != content.KubeconfigSecret {
		return false // They are in different clusters.
	}
	if container.Target.Kind == "Namespace" {
		return container.Target.Name == content.Target.Namespace
	}
	_, group, _ := strings.Cut(container.Target.Name, ".") // A CRD is named PLURAL.GROUP.
	return group == content.Target.GroupVersionKind().Group
}
