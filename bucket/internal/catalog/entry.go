package catalog

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/naming"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
)

// A bucket's aliases in Garage are a stored format. Ours hold a dot, which the name of a SystemBucket's bucket cannot.
const (
	ownerPrefix    = "owner.v1."
	deletingPrefix = "deleting.v1."
)

// OwnerAlias says which SystemBucket a bucket belongs to. A bucket is created with it.
func OwnerAlias(key cache.ObjectName) string {
	return fmt.Sprintf("%s%.20x", ownerPrefix, sha256.Sum256([]byte(key.String())))
}

// DeletingAlias is added when a deletion begins, after which the bucket is never used again.
func DeletingAlias(id accesskey.BucketID) string {
	return fmt.Sprintf("%s%.20x", deletingPrefix, id[:])
}

// Entry is a bucket in Garage, as the controller last saw it.
type Entry struct {
	garage.Bucket
	// ReadAt is zero for a bucket that has only been listed. Then only its id and aliases are known.
	ReadAt time.Time
}

// IsRead reports whether the bucket's quotas, keys and usage are known.
func (e Entry) IsRead() bool { return !e.ReadAt.IsZero() }

// Quota returns the byte quota, or 0 if the bucket has none or has not been read.
func (e Entry) Quota() int64 { return ptr.Deref(e.Quotas.MaxSize, 0) }

// Name returns the bucket's name in S3, or "" if it has none yet.
func (e Entry) Name() string { return e.firstAlias(naming.IsPublicAlias) }

// IsDeleting reports whether the bucket is marked for deletion.
func (e Entry) IsDeleting() bool {
	return slices.ContainsFunc(e.Aliases, func(alias string) bool { return strings.HasPrefix(alias, deletingPrefix) })
}

// IsOwnedBy reports whether the bucket was made for a SystemBucket of b's namespace and name, and has b's bucket name
// or none yet.
func (e Entry) IsOwnedBy(b *v1alpha1.SystemBucket) bool {
	return e.canBeNamed(b.BucketName()) && e.ownerAlias() == OwnerAlias(cache.MetaObjectToName(b))
}

// HasQuotas reports whether both quotas are those of a bucket of this size.
func (e Entry) HasQuotas(size int64) bool {
	return e.Quota() == size && ptr.Equal(e.Quotas.MaxObjects, new(ObjectQuota(size)))
}

// Allows reports whether a key has exactly these permissions on the bucket.
func (e Entry) Allows(keyID string, permissions garage.Permissions) bool {
	return slices.ContainsFunc(e.Keys, func(key garage.BucketKey) bool { return key.ID == keyID && key.Permissions == permissions })
}

// KeysToDeny returns the ids of the keys that have other permissions than the wanted ones. A key that is not in wanted
// should have none.
func (e Entry) KeysToDeny(wanted map[string]garage.Permissions) []string {
	var ids []string
	for _, key := range e.Keys {
		if key.Permissions != wanted[key.ID] {
			ids = append(ids, key.ID)
		}
	}
	return ids
}

// isReportedBy reports whether b's status describes this bucket.
func (e Entry) isReportedBy(b *v1alpha1.SystemBucket) bool { return e.ID.String() == b.Status.BucketID }

// canBeNamed reports whether the bucket has this name or none yet. A bucket is never renamed.
func (e Entry) canBeNamed(name string) bool { return e.Name() == "" || e.Name() == name }

func (e Entry) ownerAlias() string {
	return e.firstAlias(func(alias string) bool { return strings.HasPrefix(alias, ownerPrefix) })
}

func (e Entry) firstAlias(match func(string) bool) string {
	if i := slices.IndexFunc(e.Aliases, match); i >= 0 {
		return e.Aliases[i]
	}
	return ""
}
