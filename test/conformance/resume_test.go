package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/k8slib"
)

// grown is an API type as a newer version of its module has it: with fields that are written even if nobody sets them.
type grown[Data any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Data              Data     `json:"data"`
	Immutable         *bool    `json:"immutable,omitempty"`
	NewStruct         struct{} `json:"newStruct"`
	NewText           string   `json:"newText"`
}

func (g *grown[Data]) DeepCopyObject() runtime.Object { return new(*g) }

func TestARunResumesAfterItsGoTypesHaveGrown(t *testing.T) {
	s := newSpace(t)
	client := k8slib.NewClientInCluster()
	password := map[string][]byte{"password": []byte("one")}
	s.loseLease(func(ctx pipeline.Context) {
		for _, name := range []string{"same", "new-field-set", "pointer-set", "other-options"} {
			mustBeReady(ctx, t, declareMap(ctx, name, "blue"))
		}
		mustBeReady(ctx, t, k8slib.Resource(ctx, client, "login", &corev1.Secret{Data: password}))
	})
	written := func() string {
		return s.Get(configMaps, "same", "{.metadata.resourceVersion}") + s.Get(records, s.record("same"), "{.spec.source} {.status.revision}")
	}
	before := written()

	type grownMap = grown[map[string]string]
	blue := grownMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, Data: map[string]string{"color": "blue"}}
	require.NoError(t, s.program(t.Context(), func(ctx pipeline.Context) error {
		for range 2 {
			mustBeReady(ctx, t, k8slib.Resource(ctx, client, "same", &blue))
		}
		require.Equal(t, before, written())
		mustBeReady(ctx, t, k8slib.Resource(ctx, client, "login", &grown[map[string][]byte]{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, Data: password}))

		withText, withPointer := blue, blue
		withText.NewText = "set"
		withPointer.Immutable = new(false)
		for _, changed := range []*k8slib.Handle[grownMap]{
			k8slib.Resource(ctx, client, "new-field-set", &withText),
			k8slib.Resource(ctx, client, "pointer-set", &withPointer),
			k8slib.Resource(ctx, client, "other-options", &blue, k8slib.WithResourceOption[grownMap](pipeline.Adopt())),
		} {
			_, err := changed.Ready(ctx)
			require.ErrorIs(t, err, engine.ErrChanged, changed.ID())
		}
		return nil
	}))
}
