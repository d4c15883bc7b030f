// Package storageclass chooses the StorageClass of the store's new claims. It does no I/O.
package storageclass

import (
	"fmt"
	"slices"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// Choose returns the class for new claims, or a message that says why there is none. Without the flag a store stays in
// the class that it has: a new default for the cluster must not move its data.
func Choose(flag string, record v1alpha1.Cluster, classes []*storagev1.StorageClass) (name, problem string) {
	name = flag
	if name == "" {
		name = classInUse(record)
	}
	if name == "" {
		return clusterDefault(classes)
	}
	if !slices.ContainsFunc(classes, func(class *storagev1.StorageClass) bool { return class.Name == name }) {
		return "", fmt.Sprintf("StorageClass %q does not exist. Create it, or name another with --store-class.", name)
	}
	return name, ""
}

// classInUse is that of the newest member with data, so that a move to another class goes on if the flag is removed.
func classInUse(record v1alpha1.Cluster) string {
	members := topology.Filter(record.Members, topology.HasRole)
	if len(members) == 0 {
		return ""
	}
	return members[len(members)-1].StorageClass
}

func clusterDefault(classes []*storagev1.StorageClass) (name, problem string) {
	var chosen *storagev1.StorageClass
	for _, class := range classes {
		if isDefault(class) && (chosen == nil || takesPrecedence(class, chosen)) {
			chosen = class
		}
	}
	if chosen == nil {
		return "", "The cluster has no default StorageClass. Mark one as the default, or name one with --store-class."
	}
	return chosen.Name, ""
}

func isDefault(class *storagev1.StorageClass) bool {
	return class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
		class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
}

// takesPrecedence follows Kubernetes, which of several defaults takes the newest, and then the first by name.
func takesPrecedence(a, b *storagev1.StorageClass) bool {
	if a.CreationTimestamp.Equal(&b.CreationTimestamp) {
		return a.Name < b.Name
	}
	return a.CreationTimestamp.After(b.CreationTimestamp.Time)
}
