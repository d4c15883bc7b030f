package k8slib

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func TestWhichObjectsDifferOnlyInEmptyFields(t *testing.T) {
	for name, test := range map[string]struct {
		a, b string
		want bool
	}{
		"new fields are empty":           {`{"a":1}`, `{"a":1,"b":"","c":0,"d":false,"e":[],"f":{"g":{}}}`, true},
		"an item has a new empty field":  {`{"l":[{"a":1}]}`, `{"l":[{"a":1,"b":{}}]}`, true},
		"a field with a value has gone":  {`{"a":1,"b":"x"}`, `{"a":1}`, false},
		"an empty item has its position": {`{"l":["","x"]}`, `{"l":["x"]}`, false},
	} {
		t.Run(name, func(t *testing.T) {
			var a, b map[string]any
			require.NoError(t, utiljson.Unmarshal([]byte(test.a), &a))
			require.NoError(t, utiljson.Unmarshal([]byte(test.b), &b))
			require.Equal(t, test.want, reflect.DeepEqual(withoutEmpty(a), withoutEmpty(b)))
		})
	}
}
