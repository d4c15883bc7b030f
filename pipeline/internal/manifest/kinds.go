package manifest

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// IsSecret reports whether objects of this kind hold values that must never be stored or shown.
func IsSecret(kind schema.GroupVersionKind) bool { return kind.Group == "" && kind.Kind == "Secret" }

// IsClaim reports whether an object is a PersistentVolumeClaim.
func IsClaim(object *Object) bool { return isKind(object, "", "PersistentVolumeClaim") }

// ExpiresWhenDone reports whether an object is a Job that its TTL will remove.
func ExpiresWhenDone(object *Object) bool {
	_, hasTTL, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "ttlSecondsAfterFinished")
	return hasTTL && isKind(object, "batch", "Job")
}

func isKind(object *Object, group, kind string) bool {
	return object.GroupVersionKind().GroupKind() == schema.GroupKind{Group: group, Kind: kind}
}

// StringAt returns the string at a path, or "".
func StringAt(object map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(object, path...)
	return value
}
