package bucket

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/loop"
)

const (
	bytesPerObject = 64 << 10
	maxRetained    = 200
)

// allotment shares names and room out among the buckets.
type allotment struct {
	grants map[loop.Key]grant
	// total is the sum of all quotas, those of retained buckets included.
	total int64
	// unconfirmed is the part of total that belongs to buckets whose quota has not been read from Garage yet.
	unconfirmed int64
	retained    []entry
}

// grant is what one SystemBucket gets.
type grant struct {
	// quota is the size to enforce. It never falls.
	quota int64
	// reason and message say why the bucket is refused altogether, if it is.
	reason, message string
	// tooLarge says why the quota is less than the size that was asked for.
	tooLarge error
}

// allotInput is all that an allotment depends on.
type allotInput struct {
	buckets []*v1alpha1.SystemBucket
	stored  []entry
	// listed is false while stored may lack buckets that Garage has.
	listed  bool
	allowed func(namespace string) bool
	fits    func(total int64) error
}

// allot gives every bucket what it has already, and then what it asks for beyond that, the oldest first. One that is
// refused adds nothing to the total, since growth cannot be undone.
func allot(in allotInput) allotment {
	buckets := slices.SortedFunc(slices.Values(in.buckets), func(a, b *v1alpha1.SystemBucket) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	unclaimed := map[string]entry{} // by owner alias
	holders := map[string]string{}  // by name in S3
	for _, e := range in.stored {
		unclaimed[cmp.Or(e.names().owner(), e.ID.String())] = e
		holders[e.names().public()] = "a retained bucket; choose another bucketName, or delete that data with `platformd bucket purge " + e.names().public() + "`"
	}

	a := allotment{grants: map[loop.Key]grant{}}
	owners := map[loop.Key]bool{}
	for _, b := range buckets {
		key := cache.MetaObjectToName(b)
		owner := ownerAlias(key)
		own, found := unclaimed[owner]
		g := grant{quota: heldQuota(b, own, found || !in.listed)}
		switch {
		case found && !own.names().fit(b.BucketName()) && !own.names().deleting():
			g = grant{reason: v1alpha1.ReasonNameMismatch, message: fmt.Sprintf("An earlier SystemBucket of this name left its data in bucket %s. "+
				"Make this one again with that bucketName, or delete the data with `platformd bucket purge %[1]s`.", own.names().public())}
		case found:
			delete(unclaimed, owner)
			if own.names().public() == b.BucketName() {
				owners[key], holders[b.BucketName()] = true, holder(key)
			}
		}
		a.grants[key] = g
		a.total = saturatingAdd(a.total, g.quota)
		if !own.read() {
			a.unconfirmed = saturatingAdd(a.unconfirmed, g.quota)
		}
	}
	for _, e := range unclaimed {
		a.retained, a.total = append(a.retained, e), saturatingAdd(a.total, e.quota())
	}
	slices.SortFunc(a.retained, func(x, y entry) int {
		return cmp.Or(cmp.Compare(x.names().public(), y.names().public()), bytes.Compare(x.ID[:], y.ID[:]))
	})

	for _, b := range buckets {
		key := cache.MetaObjectToName(b)
		g := a.grants[key]
		if b.DeletionTimestamp != nil || g.reason != "" {
			continue
		}
		switch nameErr, taken := checkName(b), holders[b.BucketName()]; {
		case !in.allowed(b.Namespace):
			g.reason, g.message = v1alpha1.ReasonNamespaceNotAllowed, fmt.Sprintf("No keys are issued while the namespace lacks its label. "+
				"The data is kept unless this SystemBucket is deleted. "+
				"Run `kubectl label namespace %s %s`.", b.Namespace, v1alpha1.NamespaceSelector)
		case nameErr != nil:
			g.reason, g.message = v1alpha1.ReasonInvalidName, fmt.Sprintf("The bucket name %q %v. Make the SystemBucket again with another spec.bucketName.", b.BucketName(), nameErr)
		case taken != "" && !owners[key]:
			g.reason, g.message = v1alpha1.ReasonNameTaken, fmt.Sprintf("The bucket name %s belongs to %s.", b.BucketName(), taken)
		default:
			if g = a.raise(g, b.Spec.Size, in.fits); g.reason == "" {
				holders[b.BucketName()] = holder(key)
			}
		}
		a.grants[key] = g
	}
	return a
}

// heldQuota is what a SystemBucket has been granted already. own is its bucket in Garage, if that exists.
//
// Neither source can raise it alone: Garage's quota may have been changed by hand, and the status by whoever may write
// it. Until the bucket has been read there is only the status, on which nothing may be done that cannot be undone.
func heldQuota(b *v1alpha1.SystemBucket, own entry, exists bool) int64 {
	reported := max(b.Status.QuotaBytes, 0)
	switch {
	case !exists:
		return 0
	case !own.read():
		return reported
	case own.ID.String() == b.Status.BucketID:
		return min(reported, own.quota())
	case own.names().deleting():
		return 0
	}
	// The bucket is being adopted, as after a restore from a backup.
	return own.quota()
}

func holder(key loop.Key) string {
	return "SystemBucket " + key.String() + "; make this one again with another spec.bucketName"
}

// raise takes a grant up to size if the store has room for that.
func (a *allotment) raise(g grant, size string, fits func(int64) error) grant {
	quantity, err := resource.ParseQuantity(size)
	wanted, reason := growth.Bytes(quantity), v1alpha1.ReasonInvalidSize
	switch {
	case err != nil || wanted == 0:
		return grant{quota: g.quota, reason: reason, message: fmt.Sprintf("The size %q holds nothing. Set spec.size to a size such as 1Gi.", size)}
	case wanted <= g.quota:
		return g
	case wanted == math.MaxInt64:
		g.tooLarge = errors.New("it is beyond what 64 bits can count; lower spec.size")
	default:
		total := saturatingAdd(a.total, wanted-g.quota)
		if g.tooLarge, reason = fits(total), v1alpha1.ReasonSizeRefused; g.tooLarge == nil {
			a.total, g.quota = total, wanted
		}
	}
	if g.quota == 0 {
		g.reason, g.message = reason, g.sizeMessage(size)
	}
	return g
}

func (g grant) sizeMessage(size string) string {
	return fmt.Sprintf("The size %s is refused: %v.", size, g.tooLarge)
}

func saturatingAdd(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// checkName applies the rules of S3 and Garage that the CRD's schema cannot, since a derived name is not in the object.
func checkName(b *v1alpha1.SystemBucket) error {
	name := b.BucketName()
	if len(name) > 63 {
		return fmt.Errorf("has %d characters, and S3 allows 63", len(name))
	}
	if strings.Contains(name, ".") {
		return errors.New("has a dot")
	}
	for _, prefix := range []string{"xn--", "sthree-", "amzn-s3-demo-"} {
		if strings.HasPrefix(name, prefix) {
			return fmt.Errorf("starts with %s, which S3 reserves", prefix)
		}
	}
	// SDKs send requests for most of these to other hosts.
	for _, suffix := range []string{"-s3alias", "--ol-s3", "--op-s3", "--x-s3", "--xa-s3", "--table-s3"} {
		if strings.HasSuffix(name, suffix) {
			return fmt.Errorf("ends with %s, which S3 reserves", suffix)
		}
	}
	return nil
}
