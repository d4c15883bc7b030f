package scheduler

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// FindCycle returns the ids along the first cycle of dependencies or parents, with its first id again at the end, or nil.
// Both kinds of edge say that one resource outlasts another.
func FindCycle(specs []v1alpha1.RecordSpec) []string {
	outlastedBy := map[string][]string{}
	for _, spec := range specs {
		outlastedBy[spec.ID] = slices.Clone(spec.DependsOn)
		if spec.Parent != "" {
			outlastedBy[spec.ID] = append(outlastedBy[spec.ID], spec.Parent)
		}
	}
	acyclic := sets.New[string]()
	var visit func(path []string, id string) []string
	visit = func(path []string, id string) []string {
		if acyclic.Has(id) {
			return nil
		}
		if at := slices.Index(path, id); at >= 0 {
			return append(path[at:], id)
		}
		for _, next := range outlastedBy[id] {
			if cycle := visit(append(path, id), next); cycle != nil {
				return cycle
			}
		}
		acyclic.Insert(id)
		return nil
	}
	for _, spec := range specs {
		if cycle := visit(nil, spec.ID); cycle != nil {
			return cycle
		}
	}
	return nil
}
