package topology

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

// OpenRecord returns a stored record in the format of this build, or says why the store must be left alone. The daemon
// and the commands pass every record through it, whether it was on the Module or on a claim or volume.
//
// This is where an older format is upgraded; format 1 is the only one so far. To add one, raise v1alpha1.ClusterFormat
// and convert here. The record is already decoded into today's struct, so the old fields must stay in it. The reconciler
// stores a record that differs from the one it read before it acts on it.
//
// A new format must survive a rollback. An older daemon leaves the store alone, but its report of that rewrites the Module's
// status: the format number stays, and fields that it does not know are dropped. The copies on claims and volumes stay whole.
func OpenRecord(stored v1alpha1.Cluster, namespace string) (v1alpha1.Cluster, error) {
	if stored.Format > v1alpha1.ClusterFormat {
		return stored, fmt.Errorf("the store's record has format %d and this build knows %d; run a newer platformd", stored.Format, v1alpha1.ClusterFormat)
	}
	if stored.Namespace != namespace {
		return stored, fmt.Errorf("the store belongs to namespace %s and this daemon runs in %s; install platformd in %[1]s", stored.Namespace, namespace)
	}
	return stored, nil
}

// NewestRecord returns the copy with the highest revision, or the record of a new store if there is none.
func NewestRecord(copies []v1alpha1.Cluster, namespace string) v1alpha1.Cluster {
	newest := v1alpha1.Cluster{Format: v1alpha1.ClusterFormat, Namespace: namespace}
	for _, record := range copies {
		if record.Revision > newest.Revision {
			newest = record
		}
	}
	return newest
}

// SameRecord reports whether two records would be stored alike.
func SameRecord(a, b v1alpha1.Cluster) bool { return equality.Semantic.DeepEqual(a, b) }

// PhaseChanges returns the members of next that are new or in another phase than in last.
func PhaseChanges(last, next v1alpha1.Cluster) []v1alpha1.Member {
	return Filter(next.Members, func(m v1alpha1.Member) bool {
		return !slices.ContainsFunc(last.Members, func(old v1alpha1.Member) bool { return old.Name == m.Name && old.Phase == m.Phase })
	})
}

// HasData reports whether any member may hold objects.
func HasData(record v1alpha1.Cluster) bool { return slices.ContainsFunc(record.Members, HasRole) }
