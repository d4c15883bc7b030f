package manifest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// The values in this file are what released versions have stored in clusters. If one changes, mend the code: an upgrade
// would lose track of objects, or apply them again.

func objectOf(t *testing.T, text string) *Object {
	encoded, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	object := &Object{}
	require.NoError(t, object.UnmarshalJSON(encoded))
	return object
}

func TestManifestDigestsAreStable(t *testing.T) {
	for text, want := range map[string]string{
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, uid: x, labels: null}, data: {html: "<é&>"}, status: {a: b}}`: "e6c5d0e117dd50f1b713c2ab",
		`{apiVersion: test.example/v1, kind: Thing, spec: {count: 3, ratio: 0.5, enabled: false, empty: {}, list: []}}`:      "15cad15542362ab0a2c99df2",
		`{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {b: text}, data: {a: YQ==}}`:                        "a70096147e8481fb8609a2ff",
	} {
		manifest, err := New(objectOf(t, text))
		require.NoError(t, err)
		assert.Equal(t, want, manifest.Digest, text)
	}
}
