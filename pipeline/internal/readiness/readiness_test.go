package readiness

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func objectOf(t *testing.T, text string) *unstructured.Unstructured {
	encoded, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	object := &unstructured.Unstructured{}
	require.NoError(t, object.UnmarshalJSON(encoded))
	return object
}

func TestDefaultReadiness(t *testing.T) {
	const custom = "{apiVersion: test.example/v1, kind: Thing, metadata: {generation: 2}, status: %s}"
	for text, want := range map[string]string{
		"{apiVersion: v1, kind: ConfigMap}": "",
		"{apiVersion: batch/v1, kind: Job, status: {active: 1, startTime: '2026-01-01T00:00:00Z'}}":             "it has not completed",
		"{apiVersion: v1, kind: Pod, status: {phase: Succeeded, conditions: [{type: Ready, status: 'False'}]}}": "",
		fmt.Sprintf(custom, "null"):                                                                 "it has no status yet",
		fmt.Sprintf(custom, "{atProvider: {}}"):                                                     "it has no status yet",
		fmt.Sprintf(custom, "{phase: Up}"):                                                          "",
		fmt.Sprintf(custom, "{conditions: [{type: Synced, status: 'True'}]}"):                       "it has no condition Ready yet",
		fmt.Sprintf(custom, "{conditions: [{type: Ready, status: Unknown}]}"):                       "its condition Ready is not True",
		fmt.Sprintf(custom, "{conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}"): "",
		fmt.Sprintf(custom, "{observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]}"): "Thing generation is 2, but latest observed generation is 1",
	} {
		require.Equal(t, want, Missing(Input{Live: objectOf(t, text), HasStatus: true}), text)
	}
	require.Empty(t, Missing(Input{Live: objectOf(t, fmt.Sprintf(custom, "null"))}), "a kind without a status")
}
