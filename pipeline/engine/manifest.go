package engine

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/platformd/platformd/pipeline/internal/digest"
	"github.com/platformd/platformd/pipeline/internal/manifest"
)

// The names in this file are the released face of the internal packages manifest and digest.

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

// NewManifest keeps object, which the caller must not use again, and drops from it what only a server may set.
func NewManifest(object *Object) (Manifest, error) {
	prepared, err := manifest.New(object)
	return Manifest(prepared), err
}

// IsSecret reports whether objects of this kind hold values that must never be stored or shown.
func IsSecret(kind schema.GroupVersionKind) bool { return manifest.IsSecret(kind) }

// Documents returns the JSON of each YAML document in a file as editors save it: in UTF-8 or UTF-16, with or without a
// byte-order mark, with any line ends. Empty documents are left out, and a repeated key is an error.
func Documents(file []byte) ([][]byte, error) { return manifest.Documents(file) }

// Digest is a short hash of a value's JSON form.
func Digest[T any](value T) string { return digest.Of(value) }
