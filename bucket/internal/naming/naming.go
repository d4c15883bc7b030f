// Package naming has the rules for names that the controller and the gateway share: which alias is a bucket's public
// name, and how a bucket treats an object name that starts with a slash.
//
// In version 1, the buckets of release 0.1.0, leading slashes are dropped: "/x" is stored as "x". Nothing says which
// of the two a program wrote, so such a bucket keeps that rule. In version 2 every name is stored as it is.
package naming

import (
	"fmt"
	"slices"
	"strings"

	"github.com/platformd/platformd/shared/accesskey"
)

// Version is the latest rule.
const Version = 2

// ExactAlias is the alias in Garage that marks a bucket as version 2. It is added before the bucket's public name,
// so whoever sees the name and not this alias has a bucket of version 1.
func ExactAlias(id accesskey.BucketID) string {
	return fmt.Sprintf("names.v2.%.20x", id[:])
}

// IsExact reports whether a bucket with these aliases stores every name as it is.
func IsExact(id accesskey.BucketID, aliases []string) bool {
	return slices.Contains(aliases, ExactAlias(id))
}

// IsPublicAlias reports whether an alias in Garage is a bucket's name in S3. The aliases in which platformd keeps its
// own records hold a dot, which such a name cannot.
func IsPublicAlias(alias string) bool { return !strings.Contains(alias, ".") }

// InVersion1 returns the name under which a bucket of version 1 stores an object.
func InVersion1(name string) string {
	if trimmed := strings.TrimLeft(name, "/"); trimmed != "" {
		return trimmed
	}
	// Release 0.1.0 could not store a name that is all slashes, so there is no older object to find.
	return name
}
