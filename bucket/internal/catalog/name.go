package catalog

import (
	"errors"
	"fmt"
	"strings"

	"github.com/platformd/platformd/bucket/internal/naming"
)

// checkName applies the rules of S3 and Garage that the CRD's schema cannot, since a derived name is not in the object.
func checkName(name string) error {
	if len(name) > 63 {
		return fmt.Errorf("has %d characters, and S3 allows 63", len(name))
	}
	if !naming.IsPublicAlias(name) {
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
