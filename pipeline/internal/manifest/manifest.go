// Package manifest reads YAML documents, and turns an object into the forms that are applied, stored and compared. It does
// no I/O.
package manifest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/platformd/platformd/pipeline/internal/digest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// Object is a Kubernetes object of any kind.
type Object = unstructured.Unstructured

// MaxBytes leaves room, within etcd's limit, for the Record around a manifest.
const MaxBytes = 1 << 20

// Manifest is an object that is ready to be applied.
type Manifest struct {
	// Object is nil for a Secret whose values this process does not have.
	Object *Object
	// Stored goes into the Record. It holds no Secret's values.
	Stored *Object
	// Digest changes when the object must be applied again. It is never taken over a Secret's values, which could be
	// guessed from it.
	Digest string
}

// New keeps object, which the caller must not use again, and drops from it what only a server may set.
func New(object *Object) (Manifest, error) {
	dropNulls(object.Object)
	delete(object.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	for _, field := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedStringMap(object.Object, "metadata", field); err != nil {
			return Manifest{}, fmt.Errorf("metadata.%s must hold only strings; put numbers and booleans in quotes", field)
		}
	}
	encoded, err := json.Marshal(object.Object)
	if err != nil {
		return Manifest{}, fmt.Errorf("the object is not JSON: %w", err)
	}
	if len(encoded) > MaxBytes {
		return Manifest{}, fmt.Errorf("the object has %d bytes, and the limit is %d; split it", len(encoded), MaxBytes)
	}
	if !IsSecret(object.GroupVersionKind()) {
		return Manifest{Object: object, Stored: object, Digest: digest.Of(object.Object)}, nil
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	keys, err := foldStringData(object)
	if err != nil {
		return Manifest{}, err
	}
	stored := object.DeepCopy()
	delete(stored.Object, "data")
	return Manifest{Object: object, Stored: stored, Digest: digest.Of(append(keys, digest.Of(stored.Object)))}, nil
}

// foldStringData moves stringData into data, and returns the keys. An apply does not own the keys that the server
// derives from stringData, so a renamed one would stay behind.
func foldStringData(secret *Object) ([]string, error) {
	data, _, dataErr := unstructured.NestedStringMap(secret.Object, "data")
	plain, _, plainErr := unstructured.NestedStringMap(secret.Object, "stringData")
	if dataErr != nil || plainErr != nil { // Their text would quote the value.
		return nil, errors.New("a Secret's data and stringData must hold only strings")
	}
	folded := map[string]string{}
	for key, value := range data {
		if _, err := base64.StdEncoding.DecodeString(value); err != nil {
			return nil, fmt.Errorf("data.%s is not base64; put plain text under stringData", key)
		}
		folded[key] = value
	}
	for key, value := range plain {
		folded[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	delete(secret.Object, "stringData")
	if len(folded) == 0 {
		return nil, nil
	}
	return slices.Sorted(maps.Keys(folded)), unstructured.SetNestedStringMap(secret.Object, folded, "data")
}

// HoldsValuesOf reports whether a live Secret has every value of the desired one.
func HoldsValuesOf(live, desired *Object) bool {
	wanted, _, _ := unstructured.NestedStringMap(desired.Object, "data")
	for key, value := range wanted {
		if held, _, _ := unstructured.NestedString(live.Object, "data", key); held != value {
			return false
		}
	}
	return true
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			if item == nil {
				delete(value, key)
			}
			dropNulls(item)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

// FromRecord returns the manifest that a Record holds. A Secret's values are not stored, so its Object is nil.
func FromRecord(record *v1alpha1.Record) (Manifest, error) {
	stored := &Object{}
	if record.Spec.Manifest == nil || utiljson.Unmarshal(record.Spec.Manifest.Raw, &stored.Object) != nil {
		return Manifest{}, fmt.Errorf("the Record %s has no manifest", record.Name)
	}
	if IsSecret(record.Spec.Target.GroupVersionKind()) {
		return Manifest{Stored: stored, Digest: record.Status.Applied}, nil
	}
	return Manifest{Object: stored, Stored: stored, Digest: digest.Of(stored.Object)}, nil
}

var storageRequest = []string{"spec", "resources", "requests", "storage"}

// WithGrownRequest returns desired with the live claim's request, if that is larger. Any other object stays as it is.
func WithGrownRequest(desired, live *Object) *Object {
	if !IsClaim(desired) {
		return desired
	}
	asked, _, _ := unstructured.NestedFieldNoCopy(desired.Object, storageRequest...)
	held, _, _ := unstructured.NestedString(live.Object, storageRequest...)
	askedSize, askedErr := resource.ParseQuantity(fmt.Sprint(asked))
	heldSize, heldErr := resource.ParseQuantity(held)
	if askedErr != nil || heldErr != nil || heldSize.Cmp(askedSize) <= 0 {
		return desired
	}
	desired = desired.DeepCopy()
	_ = unstructured.SetNestedField(desired.Object, held, storageRequest...) // The path was just read.
	return desired
}
