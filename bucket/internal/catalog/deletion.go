package catalog

import (
	"maps"
	"slices"
	"strings"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/bucket/v1alpha1"
)

// Deletion is what becomes of the data of a deleted SystemBucket.
type Deletion string

const (
	// Postpone waits for a node that may not have heard of the bucket yet.
	Postpone Deletion = "Postpone"
	// Release only removes the finalizer: the SystemBucket has no bucket.
	Release Deletion = "Release"
	// Retain revokes every key and keeps the data.
	Retain Deletion = "Retain"
	// Delete marks the bucket for deletion, empties it and deletes it.
	Delete Deletion = "Delete"
)

// DecideDeletion takes the bucket that has b's owner alias, or nil if Garage says that there is none.
func DecideDeletion(b *v1alpha1.SystemBucket, own *Entry, storeCaughtUp bool) Deletion {
	switch {
	case own == nil && !storeCaughtUp:
		return Postpone
	case own == nil:
		return Release
	case !own.canBeNamed(b.BucketName()):
		// This is the retained data of an earlier SystemBucket, which b was refused with NameMismatch.
		return Release
	case b.Annotations[v1alpha1.RetainAnnotation] == "true" && !own.IsDeleting():
		return Retain
	default:
		return Delete
	}
}

// PurgeRequests returns those of the Module's annotations that `platformd bucket purge` has written.
func PurgeRequests(annotations map[string]string) map[string]string {
	requests := maps.Clone(annotations)
	maps.DeleteFunc(requests, func(name, _ string) bool { return !strings.HasPrefix(name, storev1.PurgePrefix) })
	return requests
}

// ToPurge returns the buckets to delete that no finalizer will: the retained ones that an operator has asked for, and
// those whose deletion began and whose SystemBucket has gone.
func ToPurge(in AllocationInput, requests map[string]string) []Entry {
	allocations := Allocate(in)
	var purge []Entry
	for _, e := range in.Stored {
		id := e.ID.String()
		requested := requests[storev1.PurgeAnnotation(id)] == id && allocations.isRetained(e.ID)
		abandoned := e.IsDeleting() && !isBeingFinalized(e, in.Buckets)
		if requested || abandoned {
			purge = append(purge, e)
		}
	}
	return purge
}

// isBeingFinalized reports whether a SystemBucket's own deletion takes care of the bucket.
func isBeingFinalized(e Entry, buckets []*v1alpha1.SystemBucket) bool {
	return slices.ContainsFunc(buckets, func(b *v1alpha1.SystemBucket) bool {
		finalizing := b.DeletionTimestamp != nil && slices.Contains(b.Finalizers, v1alpha1.Finalizer)
		return finalizing && e.IsOwnedBy(b)
	})
}
