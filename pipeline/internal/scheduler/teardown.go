package scheduler

import (
	"slices"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// RemovedBefore returns, for each resource, the indexes of those that must be gone before it: its dependents, contents and
// children. An edge that would close a cycle is dropped, so teardown always ends.
func RemovedBefore(specs []v1alpha1.RecordSpec) [][]int {
	g := graphOf(specs)
	before := g.children
	for dependent, needs := range g.needs {
		for _, needed := range needs {
			before[needed] = append(before[needed], dependent)
		}
	}
	breakCycles(before)
	return before
}

// breakCycles walks the graph depth first, and drops each edge that leads back into the current path.
func breakCycles(edges [][]int) {
	visited := make([]bool, len(edges))
	onPath := make([]bool, len(edges))
	var visit func(int)
	visit = func(i int) {
		if visited[i] {
			return
		}
		visited[i] = true
		onPath[i] = true
		edges[i] = slices.DeleteFunc(edges[i], func(next int) bool { return onPath[next] })
		for _, next := range edges[i] {
			visit(next)
		}
		onPath[i] = false
	}
	for i := range edges {
		visit(i)
	}
}

// RemovalOrder returns the indexes of the resources, each after those that must be gone before it.
func RemovalOrder(specs []v1alpha1.RecordSpec) []int {
	before := RemovedBefore(specs)
	visited := make([]bool, len(specs))
	var order []int
	var visit func(int)
	visit = func(i int) {
		if visited[i] {
			return
		}
		visited[i] = true
		for _, earlier := range before[i] {
			visit(earlier)
		}
		order = append(order, i)
	}
	for i := range specs {
		visit(i)
	}
	return order
}

// RemovalBlocker is the Blocker of a resource whose removal waits for that of the resource with this id.
func RemovalBlocker(id string) *Blocker {
	return &Blocker{v1alpha1.RecordRemoving, v1alpha1.ReasonDependencyPending, id + " is removed first"}
}
