package plan

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/platformd/platformd/pipeline/engine"
)

// parsedManifest is a manifest whose strings have been parsed.
type parsedManifest struct {
	// content is the manifest as written.
	content map[string]any
	// templates has the strings that hold a reference or an escape, by their text.
	templates map[string]template
	reads     sets.Set[string]
	secrets   sets.Set[string]
	isSecret  bool
}

// mapStrings returns a copy of a JSON value in which each string is replaced. It goes through maps in order, so that
// the first error is always the same one.
func mapStrings(value any, path []string, replace func(path []string, text string) (any, error)) (_ any, err error) {
	switch value := value.(type) {
	case string:
		replaced, err := replace(path, value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", strings.Join(path, "."), err)
		}
		return replaced, nil
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			if list[i], err = mapStrings(item, append(path, strconv.Itoa(i)), replace); err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[string]any:
		fields := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if fields[key], err = mapStrings(value[key], append(path, key), replace); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	return value, nil
}

func isData(path []string) bool {
	return len(path) > 0 && (path[0] == "data" || path[0] == "stringData")
}

func (compiled expressions) parseManifest(raw []byte) (*parsedManifest, error) {
	b := &parsedManifest{templates: map[string]template{}, reads: sets.New[string](), secrets: sets.New[string]()}
	if err := utiljson.Unmarshal(raw, &b.content); err != nil || b.content == nil {
		return nil, errors.New("it must be an object with apiVersion and kind")
	}
	object := engine.Object{Object: b.content}
	kind := object.GroupVersionKind()
	if kind.Version == "" || kind.Kind == "" || strings.Contains(object.GetAPIVersion()+kind.Kind, "${") {
		return nil, errors.New("it needs apiVersion and kind, written out")
	}
	b.isSecret = engine.IsSecret(kind)
	_, err := mapStrings(b.content, nil, func(path []string, text string) (any, error) {
		t, err := compiled.parseTemplate(text)
		if err != nil {
			return nil, err
		}
		hidden := text == "" // Whether the Run itself shows nothing of the value.
		for _, p := range t {
			switch {
			case p.secret != nil && (!b.isSecret || !isData(path)):
				return nil, errors.New("${secrets…} may stand only in the data of a Secret")
			case p.secret != nil:
				b.secrets.Insert(p.secret.name)
				hidden = true
			case p.expression != nil:
				b.reads.Insert(p.expression.reads...)
				hidden = hidden || len(p.expression.reads) > 0
			}
		}
		if b.isSecret && isData(path) && !hidden {
			return nil, errors.New("a Secret's values cannot be written into a Run; put them in a Secret of their own and refer to them as ${secrets.NAME.KEY}")
		}
		if referenceStart.MatchString(text) {
			b.templates[text] = t
		}
		return nil, nil
	})
	return b, err
}

// fill returns the object. As in any Secret, a value under data is in base64, and one under stringData is plain.
func (b *parsedManifest) fill(variables scope, sources map[string]*corev1.Secret) (*engine.Object, error) {
	holdsText := b.isSecret || b.content["kind"] == "ConfigMap"
	content, err := mapStrings(b.content, nil, func(path []string, text string) (any, error) {
		t, ok := b.templates[text]
		if !ok {
			return text, nil
		}
		value, err := t.fill(variables, func(s secretKey) (string, error) {
			value, ok := sources[s.name].Data[s.key]
			if !ok {
				return "", engine.NotYet{Cause: fmt.Errorf("the Secret %s has no key %s", s.name, s.key)}
			}
			if path[0] == "data" {
				return base64.StdEncoding.EncodeToString(value), nil
			}
			return string(value), nil
		})
		isDataValue := holdsText && len(path) == 2 && isData(path)
		if value != nil && (isDataValue || wantsText(path)) {
			value = asText(value)
		}
		return value, err
	})
	if err != nil {
		return nil, err
	}
	return &engine.Object{Object: content.(map[string]any)}, nil
}

// wantsText knows the places where Kubernetes takes only a string and people often mean a number.
func wantsText(path []string) bool {
	n := len(path)
	if n < 3 {
		return false
	}
	isLabelOrAnnotation := path[n-3] == "metadata" && (path[n-2] == "labels" || path[n-2] == "annotations")
	isEnvValue := path[n-3] == "env" && path[n-1] == "value"
	return isLabelOrAnnotation || isEnvValue
}

// SecretReader reads a Secret of the Run's namespace, as the Run's account.
type SecretReader func(ctx context.Context, name string) (*corev1.Secret, error)

func (b *parsedManifest) readSecrets(ctx context.Context, read SecretReader) (map[string]*corev1.Secret, error) {
	sources := map[string]*corev1.Secret{}
	for _, name := range sets.List(b.secrets) {
		secret, err := read(ctx, name)
		if err != nil {
			return nil, engine.NotYet{Cause: fmt.Errorf("read the Secret %s: %w", name, err)}
		}
		sources[name] = secret
	}
	return sources, nil
}

// redact keeps a Secret's values out of its Record. The Record stores the references to other Secrets instead, and its
// digest covers their versions, so that a changed source is still noticed.
func (b *parsedManifest) redact(manifest *engine.Manifest, variables scope, sources map[string]*corev1.Secret) error {
	versions := map[string]*corev1.Secret{}
	for name, source := range sources {
		versions[name] = &corev1.Secret{Data: map[string][]byte{}}
		for key := range source.Data {
			versions[name].Data[key] = []byte(string(source.UID) + source.ResourceVersion)
		}
	}
	withVersions, err := b.fill(variables, versions)
	if err != nil {
		return err
	}
	manifest.Digest = engine.Digest(withVersions.Object)
	for _, field := range []string{"data", "stringData"} {
		if written, ok := b.content[field].(map[string]any); ok {
			manifest.Stored.Object[field] = written
		}
	}
	return nil
}

// visible is what a reference sees of a live object. Of a Secret that is the metadata, without kubectl's copy of the rest.
func visible(live *engine.Object) map[string]any {
	if !engine.IsSecret(live.GroupVersionKind()) {
		return live.Object
	}
	metadata, _, _ := unstructured.NestedMap(live.Object, "metadata")
	unstructured.RemoveNestedField(metadata, "annotations", corev1.LastAppliedConfigAnnotation)
	return map[string]any{"apiVersion": live.GetAPIVersion(), "kind": live.GetKind(), "metadata": metadata}
}
