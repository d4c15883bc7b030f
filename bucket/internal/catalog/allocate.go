package catalog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
)

const bytesPerObject = 64 << 10

// ObjectQuota returns how many objects a bucket of this size may hold.
func ObjectQuota(size int64) int64 { return size / bytesPerObject }

// Allocation is what one SystemBucket gets.
type Allocation struct {
	// Quota is the size to enforce. It never falls.
	Quota int64
	// Reason and Message say why the SystemBucket is refused altogether, if it is.
	Reason, Message string
	// TooLarge says why the quota is less than the size that was asked for.
	TooLarge error
}

// IsRefused reports whether the SystemBucket may not use a bucket.
func (a Allocation) IsRefused() bool { return a.Reason != "" }

func (a Allocation) refused(reason, format string, args ...any) Allocation {
	a.Reason = reason
	a.Message = fmt.Sprintf(format, args...)
	return a
}

func (a Allocation) tooLargeMessage(size string) string {
	return fmt.Sprintf("The size %s is refused: %v.", size, a.TooLarge)
}

// Allocations is how names and room are shared out.
type Allocations struct {
	ByBucket map[cache.ObjectName]Allocation
	// Total is the sum of all quotas, those of retained buckets included.
	Total int64
	// Unconfirmed is the part of Total that belongs to SystemBuckets whose quota has not been read from Garage yet.
	Unconfirmed int64
	// Retained lists the buckets that no SystemBucket owns, by name.
	Retained []Entry
}

// AllocationInput is all that the allocations depend on.
type AllocationInput struct {
	Buckets []*v1alpha1.SystemBucket
	Stored  []Entry
	// Listed is false while Stored may lack buckets that Garage has.
	Listed bool
	// IsAllowed reports whether a namespace may hold buckets.
	IsAllowed func(namespace string) bool
	// Fits returns why the store cannot hold quotas of this sum, or nil.
	Fits func(total int64) error
}

// Allocate gives every SystemBucket what it has already, and then what it asks for beyond that, the oldest first. One
// that is refused adds nothing to the total, since the growth of a volume cannot be undone.
func Allocate(in AllocationInput) Allocations {
	buckets := slices.SortedFunc(slices.Values(in.Buckets), olderFirst)
	a := newAllocator(in)
	for _, b := range buckets {
		a.keepExisting(b)
	}
	a.retainUnowned()
	for _, b := range buckets {
		key := cache.MetaObjectToName(b)
		if held := a.ByBucket[key]; b.DeletionTimestamp == nil && !held.IsRefused() {
			a.ByBucket[key] = a.admit(b, held)
		}
	}
	return a.Allocations
}

func olderFirst(a, b *v1alpha1.SystemBucket) int {
	return cmp.Or(
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	)
}

// allocator is the state of one call of Allocate.
type allocator struct {
	Allocations
	in AllocationInput
	// unowned holds the buckets that no SystemBucket has been matched with yet, by owner alias.
	unowned map[string]Entry
	// nameHolders says who has each name in S3. The zero value stands for a retained bucket.
	nameHolders map[string]cache.ObjectName
	// named holds the SystemBuckets whose bucket has its name already. They keep it even if Garage shows that name twice.
	named map[cache.ObjectName]bool
}

func newAllocator(in AllocationInput) *allocator {
	a := &allocator{
		Allocations: Allocations{ByBucket: map[cache.ObjectName]Allocation{}},
		in:          in,
		unowned:     map[string]Entry{},
		nameHolders: map[string]cache.ObjectName{},
		named:       map[cache.ObjectName]bool{},
	}
	for _, e := range in.Stored {
		// A bucket that was made by hand has no owner alias.
		a.unowned[cmp.Or(e.ownerAlias(), e.ID.String())] = e
		a.nameHolders[e.Name()] = cache.ObjectName{}
	}
	return a
}

// keepExisting matches a SystemBucket with its bucket, and gives it the name and the quota that it holds.
func (a *allocator) keepExisting(b *v1alpha1.SystemBucket) {
	key := cache.MetaObjectToName(b)
	alias := OwnerAlias(key)
	own, found := a.unowned[alias]
	if found && !own.canBeNamed(b.BucketName()) && !own.IsDeleting() {
		a.ByBucket[key] = Allocation{}.refused(v1alpha1.ReasonNameMismatch, "An earlier SystemBucket of this name left its data in bucket %s. "+
			"Make this one again with that bucketName, or delete the data with `platformd bucket purge %[1]s`.", own.Name())
		return
	}
	delete(a.unowned, alias)
	if found && own.Name() == b.BucketName() {
		a.nameHolders[b.BucketName()] = key
		a.named[key] = true
	}

	var held Allocation
	// Until Garage has been listed, the bucket may exist without being found.
	if found || !a.in.Listed {
		held.Quota = heldQuota(b, own)
	}
	a.ByBucket[key] = held
	a.Total = saturatingAdd(a.Total, held.Quota)
	if !own.IsRead() {
		a.Unconfirmed = saturatingAdd(a.Unconfirmed, held.Quota)
	}
}

// heldQuota is what a SystemBucket has been given already. own is its bucket in Garage.
//
// Neither source can raise it alone: Garage's quota may have been changed by hand, and the status by whoever may write
// it. Until the bucket has been read there is only the status, so that counts as unconfirmed and no volume grows for it.
func heldQuota(b *v1alpha1.SystemBucket, own Entry) int64 {
	reported := max(b.Status.QuotaBytes, 0)
	switch {
	case !own.IsRead():
		return reported
	case own.isReportedBy(b):
		return min(reported, own.Quota())
	case own.IsDeleting():
		return 0
	default:
		// The bucket is being adopted, as after a restore from a backup.
		return own.Quota()
	}
}

// retainUnowned counts the buckets that are left over. They keep their names and their room.
func (a *allocator) retainUnowned() {
	for _, e := range a.unowned {
		a.Retained = append(a.Retained, e)
		a.Total = saturatingAdd(a.Total, e.Quota())
	}
	slices.SortFunc(a.Retained, func(x, y Entry) int {
		return cmp.Or(cmp.Compare(x.Name(), y.Name()), bytes.Compare(x.ID[:], y.ID[:]))
	})
}

// admit applies the rules that can refuse a SystemBucket, and then gives it its name and its size.
func (a *allocator) admit(b *v1alpha1.SystemBucket, held Allocation) Allocation {
	key := cache.MetaObjectToName(b)
	name := b.BucketName()
	if !a.in.IsAllowed(b.Namespace) {
		return held.refused(v1alpha1.ReasonNamespaceNotAllowed, "No keys are issued while the namespace lacks its label. "+
			"The data is kept unless this SystemBucket is deleted. "+
			"Run `kubectl label namespace %s %s`.", b.Namespace, v1alpha1.NamespaceSelector)
	}
	if err := checkName(name); err != nil {
		return held.refused(v1alpha1.ReasonInvalidName, "The bucket name %q %v. Make the SystemBucket again with another spec.bucketName.", name, err)
	}
	if holder, taken := a.nameHolders[name]; taken && !a.named[key] {
		return held.refused(v1alpha1.ReasonNameTaken, "The bucket name %s belongs to %s.", name, describeHolder(holder, name))
	}
	raised := a.raiseQuota(held, b.Spec.Size)
	if !raised.IsRefused() {
		a.nameHolders[name] = key
	}
	return raised
}

func describeHolder(holder cache.ObjectName, name string) string {
	if holder == (cache.ObjectName{}) {
		return "a retained bucket; choose another bucketName, or delete that data with `platformd bucket purge " + name + "`"
	}
	return "SystemBucket " + holder.String() + "; make this one again with another spec.bucketName"
}

// raiseQuota takes an allocation up to size if the store has room for that.
func (a *allocator) raiseQuota(held Allocation, size string) Allocation {
	wanted := parseSize(size)
	switch {
	case wanted == 0:
		return held.refused(v1alpha1.ReasonInvalidSize, "The size %q holds nothing. Set spec.size to a size such as 1Gi.", size)
	case wanted <= held.Quota:
		return held
	case wanted == math.MaxInt64:
		return refuseSize(held, size, v1alpha1.ReasonInvalidSize, errors.New("it is beyond what 64 bits can count; lower spec.size"))
	}
	total := saturatingAdd(a.Total, wanted-held.Quota)
	if err := a.in.Fits(total); err != nil {
		return refuseSize(held, size, v1alpha1.ReasonSizeRefused, err)
	}
	a.Total = total
	return Allocation{Quota: wanted}
}

// refuseSize leaves a bucket working with the quota that it has. Only one that has none is refused altogether.
func refuseSize(held Allocation, size, reason string, cause error) Allocation {
	held.TooLarge = cause
	if held.Quota != 0 {
		return held
	}
	return held.refused(reason, "%s", held.tooLargeMessage(size))
}

// parseSize returns 0 for a size that does not parse, and math.MaxInt64 for one beyond that.
func parseSize(size string) int64 {
	quantity, err := resource.ParseQuantity(size)
	if err != nil {
		return 0
	}
	return growth.Bytes(quantity)
}

func saturatingAdd(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
