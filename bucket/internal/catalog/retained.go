package catalog

import (
	"cmp"
	"slices"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
)

// maxReportedRetained bounds the size of the Module's status.
const maxReportedRetained = 200

// UnreadRetained returns the retained buckets whose quotas are not known. While there are any, Total is too low.
func (a Allocations) UnreadRetained() []Entry {
	return slices.DeleteFunc(slices.Clone(a.Retained), Entry.IsRead)
}

// RetainedStatus returns the retained buckets as the Module's status lists them.
func (a Allocations) RetainedStatus() []storev1.RetainedBucket {
	var retained []storev1.RetainedBucket
	for _, e := range a.Retained[:min(len(a.Retained), maxReportedRetained)] {
		retained = append(retained, storev1.RetainedBucket{
			BucketName: cmp.Or(e.Name(), e.ownerAlias()),
			BucketID:   e.ID.String(),
			QuotaBytes: e.Quota(),
			UsedBytes:  e.Bytes,
			Deleting:   e.IsDeleting(),
		})
	}
	return retained
}

func (a Allocations) isRetained(id accesskey.BucketID) bool {
	return slices.ContainsFunc(a.Retained, func(e Entry) bool { return e.ID == id })
}
