package catalog

import "github.com/platformd/platformd/bucket/v1alpha1"

// Reading a bucket costs Garage 25 ms of CPU, and Allocate takes time in proportion to all buckets. These predicates say
// how little a reconcile may gather. In each, own is the bucket that has b's owner alias, or nil.

// CanTrustStatus reports whether b's bucket need not be read. A new leader then leaves it to the usage poller, so that
// changes do not wait behind a reading of every bucket.
func CanTrustStatus(b *v1alpha1.SystemBucket, own *Entry) bool {
	return own != nil && b.Usable() && own.isReportedBy(b) && b.Status.ObservedGeneration == b.Generation
}

// CanAllocateAlone reports whether b has its name and its size already, so that no other bucket matters to it. Without
// this shortcut, a leader's start would take quadratic time.
func CanAllocateAlone(b *v1alpha1.SystemBucket, own *Entry) bool {
	return CanTrustStatus(b, own) && own.Name() == b.BucketName() && parseSize(b.Spec.Size) <= heldQuota(b, *own)
}

// RaisesQuota reports whether an allocation gives b more than it holds. That may be acted on only once every retained
// bucket has been read.
func RaisesQuota(b *v1alpha1.SystemBucket, own *Entry, allocation Allocation) bool {
	if own == nil {
		return allocation.Quota > 0
	}
	return allocation.Quota > heldQuota(b, *own)
}
