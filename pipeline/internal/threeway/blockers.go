package threeway

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Path leads to a value of a Result's object. An index of a list is written as a number.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// Suspects returns the values, none of them in the manifest, that may be why the API server called the Result's object
// invalid. A value is suspect if the server says that it excludes or duplicates one of the manifest's, or if it is what
// remains of a field that the manifest has dropped. One that merely disagrees with the manifest, such as a request above
// its limit, is not: that is for a person to settle. The innermost values come first, since they take the least along.
func (r Result) Suspects(causes []metav1.StatusCause) []Path {
	found := map[string]Path{}
	for _, cause := range causes {
		for _, suspect := range r.suspectsOf(cause) {
			found[suspect.path.String()] = suspect.path
		}
	}
	var paths []Path
	for _, name := range slices.Sorted(maps.Keys(found)) {
		paths = append(paths, found[name])
	}
	slices.SortStableFunc(paths, func(a, b Path) int { return cmp.Compare(len(b), len(a)) })
	return paths
}

// Blockers returns suspects without which the object is valid, sparing each that can stay. It returns none if removing
// suspects does not help.
func Blockers(suspects []Path, isValidWithout func([]Path) (bool, error)) ([]Path, error) {
	// Mostly one is enough. Removing all at once may break the object in another way.
	for _, suspect := range suspects {
		isValid, err := isValidWithout([]Path{suspect})
		if err != nil {
			return nil, err
		}
		if isValid {
			return []Path{suspect}, nil
		}
	}
	if len(suspects) < 2 {
		return nil, nil
	}
	if isValid, err := isValidWithout(suspects); err != nil || !isValid {
		return nil, err
	}
	blockers := suspects
	for i := len(suspects) - 1; i >= 0; i-- {
		fewer := slices.Delete(slices.Clone(blockers), i, i+1)
		isValid, err := isValidWithout(fewer)
		if err != nil {
			return nil, err
		}
		if isValid {
			blockers = fewer
		}
	}
	return blockers, nil
}

// exclusion matches the ways in which Kubernetes and common CRDs say that two fields do not go together.
var exclusion = regexp.MustCompile(`(?i)(may|must|can|should) ?not (be )?(both )?(specif|set|used)|only (be )?(allowed|used|set|specified|valid)|` +
	`more than (1|one)|(only|exactly|at most) one|mutually exclusive`)

func (r Result) suspectsOf(cause metav1.StatusCause) []node {
	trail, isWhole := r.follow(cause.Field)
	last := trail[len(trail)-1]
	isExclusion := cause.Type == metav1.CauseTypeForbidden || exclusion.MatchString(cause.Message)
	isClash := cause.Type == metav1.CauseTypeFieldValueDuplicate || cause.Type == metav1.CauseTypeFieldValueRequired
	firstForeign := slices.IndexFunc(trail, node.isForeign)

	switch {
	case last.isRestOfDroppedMap():
		return trail[firstForeign:]
	case isClash:
		return clashingItems(trail, isWhole, cause.Field[strings.LastIndex(cause.Field, ".")+1:])
	case !isExclusion || !isWhole:
		return nil
	case firstForeign < 0 && len(trail) > 1:
		// The server has named the manifest's side of the pair, or the value that holds both.
		return append(trail[len(trail)-2].foreignFields(), last.foreignFields()...)
	case firstForeign == len(trail)-1, firstForeign >= 0 && trail[len(trail)-2].isRestOfDroppedMap():
		return []node{last}
	}
	return nil
}

// clashingItems returns the items of others that have the same value in a field as one of the manifest's items: two
// ports named http, or two with no name.
func clashingItems(trail []node, isWhole bool, field string) []node {
	if isWhole {
		trail = trail[:len(trail)-1] // It ends at the field, and not at the item.
	}
	if len(trail) < 2 {
		return nil
	}
	list := trail[len(trail)-2]
	items, _ := list.merged.([]any)
	desired, _ := list.desired.([]any)
	valueIn := func(item any) any {
		fields, _ := item.(map[string]any)
		return fields[field]
	}
	var clashing []node
	for i, item := range items {
		sharesValue := func(wanted any) bool { return reflect.DeepEqual(valueIn(wanted), valueIn(item)) }
		if child, _ := list.child(strconv.Itoa(i)); child.isForeign() && slices.ContainsFunc(desired, sharesValue) {
			clashing = append(clashing, child)
		}
	}
	return clashing
}

// node is one value of the merged object, beside the manifest's value in that place.
type node struct {
	path            Path
	merged, desired any
	owners          ownership
}

func (n node) isForeign() bool { return n.desired == nil }

// isRestOfDroppedMap reports whether the value is what others own of a map or struct that the manifest has dropped, such
// as the defaults of a probe. The rest of a dropped list is no such fragment: its items are whole, and someone else's.
func (n node) isRestOfDroppedMap() bool {
	_, isMap := n.merged.(map[string]any)
	return isMap && n.isForeign() && n.owners.previous != nil
}

// follow returns the nodes from the root to a field that is written as in "spec.ports[0].name", as far as they exist.
func (r Result) follow(field string) (trail []node, isWhole bool) {
	trail = []node{{merged: r.Object, desired: r.desired, owners: r.owners}}
	for _, step := range strings.FieldsFunc(field, func(c rune) bool { return strings.ContainsRune(".[]", c) }) {
		next, exists := trail[len(trail)-1].child(step)
		if !exists {
			return trail, false
		}
		trail = append(trail, next)
	}
	return trail, true
}

func (n node) child(step string) (child node, exists bool) {
	child.path = append(slices.Clone(n.path), step)
	switch merged := n.merged.(type) {
	case map[string]any:
		desired, _ := n.desired.(map[string]any)
		child.merged, exists = merged[step]
		child.desired = desired[step]
		child.owners = n.owners.field(step)
	case []any:
		i, err := strconv.Atoi(step)
		if err != nil || i < 0 || i >= len(merged) {
			return child, false
		}
		items := n.owners.items()
		desired, _ := n.desired.([]any)
		child.merged, exists = merged[i], true
		child.owners = items.ownersOf(child.merged)
		if at := items.find(child.merged, desired); at >= 0 {
			child.desired = desired[at]
		}
	}
	return child, exists
}

// foreignFields leaves out what belongs to the server or to the object's controller.
func (n node) foreignFields() []node {
	fields, _ := n.merged.(map[string]any)
	var foreign []node
	for name := range fields {
		child, _ := n.child(name)
		if child.isForeign() && child.path[0] != "metadata" && child.path[0] != "status" {
			foreign = append(foreign, child)
		}
	}
	return foreign
}

// Without returns the Result's object less some of its values.
func (r Result) Without(paths []Path) map[string]any {
	return without(r.Object, paths).(map[string]any)
}

func without(value any, paths []Path) any {
	if len(paths) == 0 {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		rest := map[string]any{}
		for name, field := range value {
			if inner, isRemoved := descend(paths, name); !isRemoved {
				rest[name] = without(field, inner)
			}
		}
		return rest
	case []any:
		rest := []any{}
		for i, item := range value {
			if inner, isRemoved := descend(paths, strconv.Itoa(i)); !isRemoved {
				rest = append(rest, without(item, inner))
			}
		}
		return rest
	}
	return value
}

// descend returns the paths that go on after a step, and whether one ends there.
func descend(paths []Path, step string) (inner []Path, endsHere bool) {
	for _, path := range paths {
		switch {
		case path[0] != step:
		case len(path) == 1:
			return nil, true
		default:
			inner = append(inner, path[1:])
		}
	}
	return inner, false
}
