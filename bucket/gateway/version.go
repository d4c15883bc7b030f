package gateway

import (
	"context"
	"regexp"
	"slices"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/s3error"
)

// Garage gives each write a version id but keeps only the last, and ignores the id in a request. So a client that
// deletes or copies the version which it once wrote would hit whatever has replaced it.

var versionID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// versionCheck decides whether a request that names a version of an object may go on.
type versionCheck func(key, version string, stored []garage.ObjectVersion) error

// namesVersion is false for "null" too, which is S3's id for an object that has no versions.
func namesVersion(version string) bool { return version != "" && version != "null" }

// requireVersion asks Garage only if the request names a version.
func (t *translator) requireVersion(ctx context.Context, x *exchange, key, version string, check versionCheck) error {
	if !namesVersion(version) {
		return nil
	}
	if !versionID.MatchString(version) {
		return s3error.InvalidArgument("%.80q is not a version id of this store. Leave it out: the store keeps no older versions.", version)
	}
	stored, err := t.garage.ObjectVersions(ctx, x.caller.Bucket, key)
	if err != nil {
		return err
	}
	return check(key, version, stored)
}

func checkCopiedVersion(key, version string, stored []garage.ObjectVersion) error {
	if currentVersion(stored) != version {
		return s3error.NoSuchVersion("The version %s of %q has been replaced, and the store keeps no older versions.", version, key)
	}
	return nil
}

func checkDeletedVersion(key, version string, stored []garage.ObjectVersion) error {
	current := currentVersion(stored)
	switch {
	case current != "" && current != version:
		return s3error.NoSuchVersion("The version %s of %q has been replaced, and the store keeps no older versions. Nothing was deleted.", version, key)
	case slices.ContainsFunc(stored, func(v garage.ObjectVersion) bool { return v.Uploading }):
		return s3error.Conflict("A newer version of %q is being uploaded, and would be deleted too. Finish or abort that upload first.", key)
	}
	return nil
}

// currentVersion returns the id of what a GET would give, or "" if there is no such object.
func currentVersion(stored []garage.ObjectVersion) string {
	for _, v := range slices.Backward(stored) {
		switch {
		case v.Uploading || v.Aborted:
			continue
		case v.DeleteMarker:
			return ""
		default:
			return v.ID
		}
	}
	return ""
}
