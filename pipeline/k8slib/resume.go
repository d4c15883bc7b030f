package k8slib

import (
	"reflect"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/internal/digest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// resumedManifest returns the manifest that an earlier process stored for this declaration, if the two differ only because
// the Go type does. A newer k8s.io/api can write empty fields that the older one did not have, and that is no change.
func resumedManifest[T any, P Object[T]](driver *engine.Driver, client *Client, spec v1alpha1.RecordSpec, declared engine.Manifest) (engine.Manifest, bool) {
	stored, source := driver.StoredManifest(spec)
	if stored == nil || source == digest.Declaration(spec, declared.Digest) {
		return engine.Manifest{}, false
	}
	if data, ok := declared.Object.Object["data"]; ok && engine.IsSecret(stored.GroupVersionKind()) {
		stored.Object["data"] = data // A Record holds no Secret's values. The engine compares them with the live ones.
	}
	earlier, err := engine.NewManifest(stored)
	if err != nil || source != digest.Declaration(spec, earlier.Digest) {
		return engine.Manifest{}, false // Its options differ.
	}
	// The type tells an unset field from a pointer to zero, such as `replicas: 0`, but it hides fields that it has lost.
	// The comparison without empty values does the reverse.
	rewritten, err := rewrite[T, P](client, earlier.Object)
	if err != nil || rewritten.Digest != declared.Digest {
		return engine.Manifest{}, false
	}
	return earlier, reflect.DeepEqual(withoutEmpty(earlier.Object.Object), withoutEmpty(declared.Object.Object))
}

// rewrite returns the manifest that this program would make of an object.
func rewrite[T any, P Object[T]](client *Client, object *engine.Object) (engine.Manifest, error) {
	value, err := typed[T](object)
	if err != nil {
		return engine.Manifest{}, err
	}
	untyped, err := client.untyped(P(value))
	if err != nil {
		return engine.Manifest{}, err
	}
	return engine.NewManifest(untyped)
}

// withoutEmpty returns a JSON value less the fields that are zero or empty. It is nil if nothing is left.
func withoutEmpty(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for name, field := range value {
			if rest := withoutEmpty(field); rest != nil {
				fields[name] = rest
			}
		}
		if len(fields) > 0 {
			return fields
		}
	case []any:
		var items []any
		for _, item := range value {
			items = append(items, withoutEmpty(item))
		}
		if len(items) > 0 {
			return items
		}
	default:
		if value != nil && !reflect.ValueOf(value).IsZero() {
			return value
		}
	}
	return nil
}
