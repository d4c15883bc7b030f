package catalog

import (
	"slices"

	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/v1alpha1"
)

// Remnants returns the buckets that Garage has left behind. It makes and deletes a bucket in several writes, so a kill
// can leave one that has no owner alias, and may still hold a name and room.
//
// One that has only been listed is returned too. Read it, and ask IsRemnant before deleting it.
func Remnants(in AllocationInput) []Entry {
	if !slices.ContainsFunc(in.Stored, Entry.mayBeRemnant) {
		return nil // This spares the usual case an allocation of all buckets.
	}
	allocations := Allocate(in)
	var remnants []Entry
	for _, e := range allocations.Retained {
		switch {
		case !e.mayBeRemnant():
		case slices.ContainsFunc(in.Buckets, e.isReportedBy):
		case len(e.Aliases) == 0 && isAnyBeingMade(in, allocations):
			// An owner alias may lead to it unlisted. Garage never frees such an alias once its bucket is deleted.
		default:
			remnants = append(remnants, e)
		}
	}
	return remnants
}

// IsRemnant reports whether a bucket that Remnants has returned is one, now that it has been read.
func (e Entry) IsRemnant() bool { return e.IsRead() && e.mayBeRemnant() }

func (e Entry) mayBeRemnant() bool {
	switch {
	case e.ownerAlias() != "" || e.IsDeleting() || e.Objects > 0:
		return false
	case len(e.Aliases) == 0 || !e.IsRead():
		return true
	default:
		// Our pair of quotas tells it from a bucket that was made by hand.
		return e.HasQuotas(e.Quota())
	}
}

// isAnyBeingMade reports whether a SystemBucket has no bucket, and Garage may have been asked for one.
func isAnyBeingMade(in AllocationInput, allocations Allocations) bool {
	isStored := map[string]bool{}
	for _, e := range in.Stored {
		isStored[e.ownerAlias()] = true
	}
	return slices.ContainsFunc(in.Buckets, func(b *v1alpha1.SystemBucket) bool {
		key := cache.MetaObjectToName(b)
		// The finalizer comes before the request, but the cache may not show it yet.
		mayHaveAsked := slices.Contains(b.Finalizers, v1alpha1.Finalizer) || !allocations.ByBucket[key].IsRefused()
		return mayHaveAsked && !isStored[OwnerAlias(key)]
	})
}
