package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/v1alpha1"
)

// A pod reads only ConfigMaps of its own namespace. So a consumer elsewhere applies an empty one that asks for a copy of
// a bucket's connection, and the daemon keeps it filled. It is the consumer's: the daemon neither makes nor deletes it.
const (
	// CopyLabel asks for a copy. Its value is the version of this format.
	CopyLabel   = "platformd.dev/connection-copy"
	CopyVersion = "v1"
	// CopyAccountsAnnotation lists ServiceAccounts of the copy's namespace. One of them must have a grant on the bucket.
	CopyAccountsAnnotation = "platformd.dev/service-accounts"

	// copySuffix differs from that of a bucket's own ConfigMap, so that the two never have one name.
	copySuffix = "-s3-copy"
	// maxCopyAccounts bounds the access reviews that one ConfigMap can cause.
	maxCopyAccounts = 16
)

// ConnectionFor returns the ConfigMap through which pods of a namespace reach a bucket.
func ConnectionFor(bucket cache.ObjectName, namespace string) (name string, isCopy bool) {
	if namespace == bucket.Namespace {
		return bucket.Name + v1alpha1.ConnectionSuffix, false
	}
	return bucket.Namespace + "." + bucket.Name + copySuffix, true
}

// CopyRequest is what a labelled ConfigMap asks for.
type CopyRequest struct {
	Bucket   cache.ObjectName
	Accounts []string
}

// ParseCopyRequest takes the bucket from the ConfigMap's name, so that a label alone cannot have one overwritten.
func ParseCopyRequest(configMap *corev1.ConfigMap) (CopyRequest, error) {
	if version := configMap.Labels[CopyLabel]; version != CopyVersion {
		return CopyRequest{}, fmt.Errorf("its label %s is %q, and this release knows only %s", CopyLabel, version, CopyVersion)
	}
	rest, hasSuffix := strings.CutSuffix(configMap.Name, copySuffix)
	namespace, name, _ := strings.Cut(rest, ".")
	if !hasSuffix || name == "" {
		return CopyRequest{}, fmt.Errorf("its name is not NAMESPACE.BUCKET%s", copySuffix)
	}
	accounts := strings.FieldsFunc(configMap.Annotations[CopyAccountsAnnotation], func(r rune) bool { return r == ',' || r == ' ' })
	isInvalid := func(account string) bool { return len(validation.IsDNS1123Subdomain(account)) > 0 }
	if len(accounts) == 0 || len(accounts) > maxCopyAccounts || slices.ContainsFunc(accounts, isInvalid) {
		return CopyRequest{}, fmt.Errorf("its annotation %s must list 1 to %d ServiceAccounts", CopyAccountsAnnotation, maxCopyAccounts)
	}
	return CopyRequest{Bucket: cache.NewObjectName(namespace, name), Accounts: accounts}, nil
}

// CopyData returns what a copy should hold, or nil if it is to be left as it is.
//
// Of a connection, only the bucket's name in S3 tells anything about the bucket. grantedName is that name if the bucket
// is ready and an account has a grant, and is empty otherwise. So without a grant a copy looks the same whether or not
// its bucket exists, and one that was filled once still gets each new CA.
func CopyData(current, connection map[string]string, grantedName string) map[string]string {
	name := grantedName
	if name == "" {
		name = current[v1alpha1.KeyBucket]
	}
	if name == "" {
		return nil
	}
	data := maps.Clone(connection)
	data[v1alpha1.KeyBucket] = name
	return data
}
