package savedplan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

var valid = v1alpha1.RunSpec{
	Params:    &runtime.RawExtension{Raw: []byte(`{"a":1}`)},
	Resources: []v1alpha1.Resource{{Name: "a", Manifest: runtime.RawExtension{Raw: []byte(`{"kind":"ConfigMap"}`)}}},
}

func TestAPlanOpensAsItWasSaved(t *testing.T) {
	const storedAsV1 = "v1:H4sIAAAAAAACAyXKOw6AIBAFwN5jvNrGls5Y6wWMxQYXQwwL4WNDuLsY28lUJI6P1Txr7YvkjRxDASMCRXIJqoKgpjYicvIlau62V8gfqU9HYg2n/N3bytl58WLstVJAa0cbXqUzTqhmAAAA"
	storedNow, err := Encode(valid, v1alpha1.RunSpec{})
	require.NoError(t, err)
	for _, stored := range []string{storedAsV1, storedNow} {
		spec, err := Decode(stored)
		require.NoError(t, err)
		require.Equal(t, valid, spec)
	}
}

func TestAPlanIsNotSavedInARunThatHasNoRoom(t *testing.T) {
	stored, err := Encode(valid, v1alpha1.RunSpec{Resources: []v1alpha1.Resource{{ReadyWhen: strings.Repeat("x", maxRunBytes)}}})
	require.NoError(t, err)
	require.Empty(t, stored)
}

func TestAPlanThatCannotBeReadIsRefused(t *testing.T) {
	for stored, want := range map[string]string{"v2:AAAA": "upgrade platformd", "v1:AAAA": "damaged", "v1:!": "damaged"} {
		_, err := Decode(stored)
		require.ErrorContains(t, err, want, stored)
	}
}
