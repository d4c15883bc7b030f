package inject

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/internal/catalog"
)

// CopyManifest returns the ConfigMap that asks for a copy of a bucket's connection. It has no data, so applying it again
// takes none away. namespace may be empty.
func CopyManifest(name, namespace string, accounts []string) string {
	if namespace != "" {
		namespace = fmt.Sprintf("\n  namespace: %q", namespace)
	}
	return fmt.Sprintf(`# A pod reads only ConfigMaps of its own namespace. platformd keeps this one filled with the bucket's connection.
apiVersion: v1
kind: ConfigMap
metadata:
  name: %q%s
  labels: {%s: %s}
  annotations: {%s: %q}
`, name, namespace, catalog.CopyLabel, catalog.CopyVersion, catalog.CopyAccountsAnnotation, joinAccounts(accounts))
}

func joinAccounts(accounts []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(accounts))), ",")
}

// withCopies adds the accounts to the copies that the manifest has, and appends the copies that it lacks.
func withCopies(documents []*document, copies map[cache.ObjectName][]string) []*document {
	missing := maps.Clone(copies)
	for _, d := range documents {
		for _, object := range d.objects() {
			name := cache.NewObjectName(text(object.node, "metadata", "namespace"), text(object.node, "metadata", "name"))
			listed := text(object.node, "metadata", "annotations", catalog.CopyAccountsAnnotation)
			if text(object.node, "kind") != "ConfigMap" || copies[name] == nil || listed == "" {
				continue
			}
			annotations := d.editPath(append(object.path, "metadata", "annotations"))
			d.set(annotations, catalog.CopyAccountsAnnotation, scalar(joinAccounts(append(strings.Split(listed, ","), copies[name]...))))
			delete(missing, name)
		}
	}
	byName := func(a, b cache.ObjectName) int { return strings.Compare(a.String(), b.String()) }
	for _, name := range slices.SortedFunc(maps.Keys(missing), byName) {
		documents = append(documents, &document{separator: separator, source: CopyManifest(name.Name, name.Namespace, missing[name])})
	}
	return documents
}
