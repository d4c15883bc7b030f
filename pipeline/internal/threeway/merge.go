// Package threeway works out what an edit of a manifest should do to a live object, where a server-side apply falls
// short.
//
// An apply removes a dropped field only if no other manager owns it too, and it never removes a field that the manifest
// did not set, even if that makes the object invalid. This package merges the last manifest's fields, the new manifest
// and the live object, as `kubectl apply` does. It needs no schema, since managedFields show which lists have keys and
// which values are atomic. It makes no request.
package threeway

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Input is what Merge decides from.
type Input struct {
	// Live has its managedFields.
	Live, Desired *unstructured.Unstructured
	// Manager is the field manager that applies Desired.
	Manager string
	// Previous is what the last apply set. Without it, the fields that Manager still owns stand in.
	Previous FieldSet
	// Shape is the ShapeOf a dry run of the edit, if there has been one. Nobody owns what admission adds to an object, so
	// without it a list that has only such items looks atomic, and is replaced.
	Shape FieldSet
}

// Result is the object as the edit should leave it.
type Result struct {
	// Object shares values with the input, and must not be changed.
	Object map[string]any
	// NeedsPatch says that an apply would leave a dropped field behind.
	NeedsPatch bool

	desired map[string]any
	owners  ownership
}

// Merge sets the desired fields in the live object, and removes those that the manifest has dropped.
func Merge(in Input) Result {
	owners := ownershipOf(in.Manager, in.Live.GetManagedFields())
	owners.previous = union(owners.previous, in.Previous)
	owners.shape = union(owners.shape, union(in.Previous, in.Shape))
	result := Result{desired: in.Desired.Object, owners: owners}
	result.Object = result.mergeMap(in.Live.Object, in.Desired.Object, owners)
	return result
}

func (r *Result) merge(live, desired any, owners ownership) any {
	switch desired := desired.(type) {
	case map[string]any:
		// An empty map is owned as a whole even if it merges. If it is atomic, the apply empties it.
		if live, ok := live.(map[string]any); ok && (len(desired) == 0 || !owners.isAtomic()) {
			return r.mergeMap(live, desired, owners)
		}
	case []any:
		if live, ok := live.([]any); ok && len(owners.items()) > 0 {
			return r.mergeList(live, desired, owners.items())
		}
	}
	return desired
}

func (r *Result) mergeMap(live, desired map[string]any, owners ownership) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, desired)
	for name, value := range live {
		if wanted, ok := desired[name]; ok {
			merged[name] = r.merge(value, wanted, owners.field(name))
		} else if rest, stays := r.prune(value, owners.field(name)); stays {
			merged[name] = rest
		}
	}
	return merged
}

// mergeList has the manifest's items in the manifest's order. Each item of someone else stays behind the item that it
// followed, since order can matter, as it does among init containers.
func (r *Result) mergeList(live, desired []any, items ownedItems) []any {
	const start = -1
	counterparts := make([]any, len(desired))
	followers := map[int][]any{}
	last := start
	for _, item := range live {
		owners := items.ownersOf(item)
		switch i := items.find(item, desired); {
		case i >= 0:
			counterparts[i] = item
			last = i
		case owners.previous == nil:
			followers[last] = append(followers[last], item)
		default:
			r.noteRemoval(owners)
		}
	}
	merged := append([]any{}, followers[start]...)
	for i, wanted := range desired {
		merged = append(merged, r.merge(counterparts[i], wanted, items.ownersOf(counterparts[i])))
		merged = append(merged, followers[i]...)
	}
	return merged
}

// prune returns what stays of a value that the manifest does not have.
func (r *Result) prune(live any, owners ownership) (rest any, stays bool) {
	switch {
	case owners.previous == nil:
		return live, true
	case owners.delegated != nil && !owners.delegated.hasChildren():
		// A manifest drops replicas to leave them to an autoscaler. Removing them would scale the workload to one.
		return live, true
	case owners.others.hasChildren():
		// Others may have fields of their own inside, such as more labels.
		switch live := live.(type) {
		case map[string]any:
			if rest := r.mergeMap(live, nil, owners); len(rest) > 0 {
				return rest, true
			}
		case []any:
			if rest := r.mergeList(live, nil, owners.items()); len(rest) > 0 {
				return rest, true
			}
		}
	}
	r.noteRemoval(owners)
	return nil, false
}

func (r *Result) noteRemoval(owners ownership) {
	applyRemovesIt := owners.ours != nil && owners.others == nil && owners.patched == nil
	if !applyRemovesIt {
		r.NeedsPatch = true
	}
}
