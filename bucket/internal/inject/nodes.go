package inject

import (
	"reflect"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

const (
	mergeTag  = "!!merge"
	stringTag = "!!str"
)

func resolve(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// get follows keys, through aliases and merge keys. It returns nil for a value that is missing or null.
func get(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		node = lookUp(node, key)
	}
	if node == nil || node.Tag == "!!null" {
		return nil
	}
	return node
}

func lookUp(mapping *yaml.Node, key string) *yaml.Node {
	if at := valueIndex(mapping, key); at >= 0 {
		return resolve(mapping.Content[at])
	}
	for _, merged := range mergedInto(mapping) {
		if value := lookUp(merged, key); value != nil {
			return value
		}
	}
	return nil
}

// valueIndex returns where a mapping itself has the value of a key, or -1.
func valueIndex(mapping *yaml.Node, key string) int {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return -1
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		if resolve(mapping.Content[i]).Value == key {
			return i + 1
		}
	}
	return -1
}

// mergedInto returns the mappings of the merge key, the one that wins first.
func mergedInto(mapping *yaml.Node) []*yaml.Node {
	at := valueIndex(mapping, "<<")
	if at < 0 || mapping.Content[at-1].Tag != mergeTag {
		return nil
	}
	merged := resolve(mapping.Content[at])
	if merged.Kind == yaml.SequenceNode {
		return resolveAll(merged.Content)
	}
	return []*yaml.Node{merged}
}

func resolveAll(nodes []*yaml.Node) []*yaml.Node {
	resolved := make([]*yaml.Node, len(nodes))
	for i, node := range nodes {
		resolved[i] = resolve(node)
	}
	return resolved
}

// keys returns those of a mapping, with the merged ones.
func keys(mapping *yaml.Node) (names []string) {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Tag != mergeTag {
			names = append(names, resolve(mapping.Content[i]).Value)
		}
	}
	for _, merged := range mergedInto(mapping) {
		names = append(names, keys(merged)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// text returns a scalar's value, or "".
func text(node *yaml.Node, path ...string) string {
	if found := get(node, path...); found != nil {
		return found.Value
	}
	return ""
}

// items returns a list's items, or nil.
func items(node *yaml.Node, path ...string) []*yaml.Node {
	if found := get(node, path...); found != nil && found.Kind == yaml.SequenceNode {
		return resolveAll(found.Content)
	}
	return nil
}

func indexByName(list []*yaml.Node, name string) int {
	return slices.IndexFunc(list, func(item *yaml.Node) bool { return text(resolve(item), "name") == name })
}

// scalar returns a string, in quotes if any version of YAML would take it for something else.
func scalar(value string) *yaml.Node {
	node := new(yaml.Node)
	// Encode writes the string and parses it back, which fails or changes it for some, such as lines that start with a tab.
	if err := node.Encode(value); err != nil || node.Tag != stringTag || node.Value != value {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: stringTag, Style: yaml.DoubleQuotedStyle, Value: value}
	}
	return node
}

// sameValue compares what two nodes mean, however they are written.
func sameValue(a, b *yaml.Node) bool {
	if a == nil || b == nil {
		return a == b
	}
	var valueA, valueB any
	return a.Decode(&valueA) == nil && b.Decode(&valueB) == nil && reflect.DeepEqual(valueA, valueB)
}

func walk(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		walk(child, visit)
	}
}

// clone copies a node without its anchors and comments, which stay with the original.
func clone(node *yaml.Node) *yaml.Node {
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Alias: node.Alias}
	for _, child := range node.Content {
		copied.Content = append(copied.Content, clone(child))
	}
	return copied
}

// overwrite gives a node another value, and keeps its comments and its place.
func overwrite(node, with *yaml.Node) {
	replacement := *with
	replacement.HeadComment = node.HeadComment
	replacement.LineComment = node.LineComment
	replacement.FootComment = node.FootComment
	replacement.Line = node.Line
	*node = replacement
}

// edit makes a node safe to change. One that an anchor shares with other places is written out in each of them.
func (d *document) edit(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		overwrite(node, clone(node.Alias))
	}
	if node.Anchor != "" {
		walk(d.tree, func(other *yaml.Node) {
			if other.Alias == node {
				overwrite(other, clone(node))
			}
		})
	}
	return node
}

// editKey returns the value of a key, safe to change. One that is missing or null becomes an empty node of that kind.
func (d *document) editKey(mapping *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	if valueIndex(mapping, key) < 0 {
		value := &yaml.Node{Kind: kind}
		if merged := get(mapping, key); merged != nil {
			value = clone(merged)
		}
		mapping.Content = append(mapping.Content, scalar(key), value)
	}
	at := valueIndex(mapping, key)
	value := d.edit(mapping.Content[at])
	if value.Tag == "!!null" || value.Kind == yaml.SequenceNode && len(value.Content) == 0 {
		overwrite(value, &yaml.Node{Kind: kind})
		// The encoder writes the comment of a block only if the key has it.
		mapping.Content[at-1].LineComment += value.LineComment
		value.LineComment = ""
	}
	return value
}

// editPath follows keys and list indexes that exist, and returns a node that is safe to change.
func (d *document) editPath(path []string) *yaml.Node {
	node := d.tree.Content[0]
	for _, step := range path {
		if index, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode {
			node = d.edit(node.Content[index])
		} else {
			node = d.editKey(node, step, yaml.MappingNode)
		}
	}
	return node
}

// release writes out the aliases of a node and of all that is in it, so that it can be removed.
func (d *document) release(node *yaml.Node) {
	walk(node, func(inner *yaml.Node) {
		if inner.Anchor != "" {
			d.edit(inner)
		}
	})
}

// set gives a key a value, unless it has that already.
func (d *document) set(mapping *yaml.Node, key string, value *yaml.Node) {
	if !sameValue(get(mapping, key), value) {
		old := d.editKey(mapping, key, value.Kind)
		d.release(old)
		overwrite(old, value)
	}
}

// putNamed replaces the item of that name in the list under key, or else appends it. A nil item removes it.
func (d *document) putNamed(mapping *yaml.Node, key, name string, item *yaml.Node) {
	present := items(mapping, key)
	at := indexByName(present, name)
	if at < 0 && item == nil || at >= 0 && sameValue(present[at], item) {
		return
	}
	list := d.editKey(mapping, key, yaml.SequenceNode)
	if at < 0 {
		list.Content = append(list.Content, item)
		return
	}
	d.release(list.Content[at])
	if item != nil {
		overwrite(list.Content[at], item)
		return
	}
	list.Content = slices.Delete(list.Content, at, at+1)
	if own := valueIndex(mapping, key); len(list.Content) == 0 && len(mergedInto(mapping)) == 0 {
		mapping.Content = slices.Delete(mapping.Content, own-1, own+1)
	}
}

// prepend puts items at the start of the list under key.
func (d *document) prepend(mapping *yaml.Node, key string, added ...*yaml.Node) {
	if len(added) > 0 {
		list := d.editKey(mapping, key, yaml.SequenceNode)
		list.Content = slices.Concat(added, list.Content)
	}
}
