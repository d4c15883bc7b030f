package digest

import (
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// A field that no digest covers could be edited without effect.
func TestEachFieldOfTheAPICountsOrIsKnownNotTo(t *testing.T) {
	for _, test := range []struct {
		api, frozen reflect.Type
		leftOut     []string
	}{
		{reflect.TypeFor[v1alpha1.Resource](), reflect.TypeFor[resourceV1](), nil},
		{reflect.TypeFor[v1alpha1.Target](), reflect.TypeFor[targetV1](), nil},
		{reflect.TypeFor[v1alpha1.Flow](), reflect.TypeFor[flowV1](), nil},
		{reflect.TypeFor[v1alpha1.RecordSpec](), reflect.TypeFor[declarationV1](), []string{"Manifest", "Source", "Launched", "ReconcileEvery", "KeptUntil"}},
	} {
		for field := range test.api.Fields() {
			_, counts := test.frozen.FieldByName(field.Name)
			require.True(t, counts || slices.Contains(test.leftOut, field.Name), "add %s to %s as the package's comment says, or list it as left out", field.Name, test.frozen)
		}
	}
}
