package inject

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// object is a Kubernetes object in a document. path leads to it from the document's root.
type object struct {
	node *yaml.Node
	path []string
}

func (o object) String() string {
	return strings.TrimSpace(text(o.node, "kind") + " " + cmp.Or(text(o.node, "metadata", "name"), text(o.node, "metadata", "generateName")))
}

// objects returns the document's object, or the items of a List.
func (d *document) objects() []object {
	if d.tree == nil {
		return nil
	}
	return objectsIn(object{node: d.tree.Content[0]})
}

func objectsIn(o object) (objects []object) {
	if !strings.HasSuffix(text(o.node, "kind"), "List") || get(o.node, "items") == nil {
		return []object{o}
	}
	for i, item := range items(o.node, "items") {
		objects = append(objects, objectsIn(object{item, extend(o.path, "items", strconv.Itoa(i))})...)
	}
	return objects
}

// podSpecs returns the paths of an object's pod specs. Any kind counts that has a template with spec.containers, which
// covers custom workloads too. Lists are not searched: they hold other things, such as the manifests of a Run.
func (o object) podSpecs() [][]string {
	if text(o.node, "kind") == "Pod" && text(o.node, "apiVersion") == "v1" && get(o.node, "spec", "containers") != nil {
		return [][]string{extend(o.path, "spec")}
	}
	return templatesIn(o.node, o.path)
}

func templatesIn(mapping *yaml.Node, path []string) (paths [][]string) {
	for _, key := range keys(mapping) {
		value := get(mapping, key)
		switch {
		case key == "status" || key == "metadata":
		case strings.HasSuffix(strings.ToLower(key), "template") && get(value, "spec", "containers") != nil:
			paths = append(paths, extend(path, key, "spec"))
		default:
			paths = append(paths, templatesIn(value, extend(path, key))...)
		}
	}
	return paths
}

func extend(path []string, steps ...string) []string { return slices.Concat(path, steps) }
