package threeway

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// FieldSet is a tree of fields, as the fieldsV1 of a managedFields entry has it. A nil set has no field, and an empty
// one is a leaf.
type FieldSet map[string]FieldSet

// The elements of a FieldSet.
const (
	fieldPrefix = "f:" // a field of a struct, or a key of a map
	keyPrefix   = "k:" // an item of a list, by the JSON of its key fields
	valuePrefix = "v:" // an item of a list, by its JSON
	self        = "."  // the parent itself
)

// hasChildren reports whether the set names anything inside its value.
func (s FieldSet) hasChildren() bool {
	_, hasSelf := s[self]
	return len(s) > 1 || len(s) == 1 && !hasSelf
}

func union(a, b FieldSet) FieldSet {
	if a == nil {
		return b
	}
	both := maps.Clone(a)
	for element, child := range b {
		both[element] = union(a[element], child)
	}
	return both
}

// AppliedBy returns the fields that a manager owns through server-side apply.
func AppliedBy(manager string, entries []metav1.ManagedFieldsEntry) FieldSet {
	return ownershipOf(manager, entries).ours
}

// ShapeOf returns the fields that any manager owns.
func ShapeOf(entries []metav1.ManagedFieldsEntry) FieldSet {
	return ownershipOf("", entries).shape
}

const (
	storedVersion = "v1:"
	// maxStoredBytes leaves room, within etcd's limit, for the manifest in the same Record.
	maxStoredBytes = 128 << 10
)

// Encode gives the stored form of a set. It is "" for a set that is empty or too large to store.
func (s FieldSet) Encode() string {
	text, _ := json.Marshal(s) // Maps with string keys always encode.
	if len(s) == 0 || len(text) > maxStoredBytes {
		return ""
	}
	return storedVersion + string(text)
}

// Decode reads what Encode gave.
func Decode(stored string) (FieldSet, error) {
	if stored == "" {
		return nil, nil
	}
	var set FieldSet
	text, known := strings.CutPrefix(stored, storedVersion)
	if !known || json.Unmarshal([]byte(text), &set) != nil {
		return nil, fmt.Errorf("the format of %.10q is not known; upgrade platformd, or remove the field", stored)
	}
	return set, nil
}

// ownership says who has a part in one value of an object.
type ownership struct {
	// previous is what the last manifest set, and ours the part of it that nobody has taken since.
	previous, ours FieldSet
	// others is what other managers own, and delegated the part of it that came through a subresource, such as scale.
	others, delegated FieldSet
	// patched is what our own patches own, with the defaults that they caused. An apply removes none of it.
	patched FieldSet
	// shape is all that is known to have an owner, now or after the edit. It shows which values merge.
	shape FieldSet
}

func ownershipOf(manager string, entries []metav1.ManagedFieldsEntry) ownership {
	var o ownership
	for _, entry := range entries {
		var set FieldSet
		if entry.FieldsV1 == nil || json.NewDecoder(entry.FieldsV1.GetRawReader()).Decode(&set) != nil {
			continue
		}
		o.shape = union(o.shape, set)
		switch {
		case entry.Subresource != "":
			o.others = union(o.others, set)
			o.delegated = union(o.delegated, set)
		case entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply:
			o.ours = set
		case entry.Manager == manager:
			o.patched = union(o.patched, set)
		default:
			o.others = union(o.others, set)
		}
	}
	o.previous = o.ours
	return o
}

func (o ownership) child(element string) ownership {
	return ownership{
		previous:  o.previous[element],
		ours:      o.ours[element],
		others:    o.others[element],
		delegated: o.delegated[element],
		patched:   o.patched[element],
		shape:     o.shape[element],
	}
}

func (o ownership) field(name string) ownership { return o.child(fieldPrefix + name) }

// isAtomic reports whether the value is owned only as a whole, so that an apply replaces it.
func (o ownership) isAtomic() bool {
	return o.shape != nil && !o.shape.hasChildren()
}

// listItem is an item of a list that some manager owns.
type listItem struct {
	ownership
	// key has the fields that identify the item. It is nil in a list of plain values, and then value does.
	key   map[string]any
	value any
}

// ownedItems is empty for a list that is owned only as a whole.
type ownedItems []listItem

func (o ownership) items() ownedItems {
	var items ownedItems
	for _, element := range slices.Sorted(maps.Keys(o.shape)) {
		item := listItem{ownership: o.child(element)}
		if text, ok := strings.CutPrefix(element, keyPrefix); ok && utiljson.Unmarshal([]byte(text), &item.key) == nil {
			items = append(items, item)
		} else if text, ok := strings.CutPrefix(element, valuePrefix); ok && utiljson.Unmarshal([]byte(text), &item.value) == nil {
			items = append(items, item)
		}
	}
	return items
}

// ownersOf finds who has a part in an item of the live list.
func (items ownedItems) ownersOf(live any) ownership {
	for _, item := range items {
		identity := item.value
		if item.key != nil {
			identity = item.key
		}
		if items.same(live, identity) {
			return item.ownership
		}
	}
	return ownership{}
}

// find returns the index of the manifest's item that stands for a live one, or -1.
func (items ownedItems) find(live any, desired []any) int {
	return slices.IndexFunc(desired, func(wanted any) bool { return items.same(live, wanted) })
}

// same compares two items by their keys. A key field that the manifest leaves to its default matches any value, except
// a port's protocol, since a list may well have one port for both TCP and UDP.
func (items ownedItems) same(live, desired any) bool {
	if len(items) == 0 || items[0].key == nil {
		return reflect.DeepEqual(live, desired)
	}
	liveFields, _ := live.(map[string]any)
	desiredFields, _ := desired.(map[string]any)
	for name := range items[0].key {
		want, isSet := desiredFields[name]
		switch found := liveFields[name]; {
		case isSet && !reflect.DeepEqual(found, want):
			return false
		case !isSet && name == "protocol" && (found == "UDP" || found == "SCTP"):
			return false
		}
	}
	return true
}
