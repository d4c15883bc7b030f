package readiness

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	storagev1 "k8s.io/api/storage/v1"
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

func TestTheRuleOfEachKind(t *testing.T) {
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, spec: {storageClassName: %q}, status: {phase: %s}}"
	for name, test := range map[string]struct{ object, want string }{
		"a Job that has completed is ready":        {"{apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Complete, status: 'True'}]}}", "^$"},
		"a Job that has failed is not":             {"{apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: 'True'}]}}", "not completed"},
		"another group's Job is no Job":            {"{apiVersion: test.example/v1, kind: Job, status: {phase: Up}}", "^$"},
		"a running pod follows its condition":      {"{apiVersion: v1, kind: Pod, status: {phase: Running, conditions: [{type: Ready, status: 'False'}]}}", "Ready is not True"},
		"a Deployment waits for its replicas":      {"{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2}}", "Replicas: 0/2"},
		"a bound claim is ready":                   {fmt.Sprintf(claim, "fast", "Bound"), "^$"},
		"so is one that waits for its consumer":    {fmt.Sprintf(claim, "fast", "Pending"), "^$"},
		"a claim without a class must be bound":    {fmt.Sprintf(claim, "", "Pending"), "not Bound"},
		"Ready from before the last edit is stale": {"{apiVersion: test.example/v1, kind: Thing, metadata: {generation: 2}, status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}}", "Ready is from an earlier"},
		"an empty list is no status":               {"{apiVersion: test.example/v1, kind: Thing, status: {conditions: []}}", "no status yet"},
		"a status of the wrong shape is not ready": {"{apiVersion: test.example/v1, kind: Thing, status: {conditions: [text]}}", "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			in := Input{Live: objectOf(t, test.object), HasStatus: true}
			if IsPendingClaim(in.Live) {
				in.Claim = PendingClaimOf(in.Live)
				in.Claim.Mode = storagev1.VolumeBindingWaitForFirstConsumer
			}
			require.Regexp(t, test.want, Missing(in))
		})
	}
}

func TestConditionsAsTheyAreShown(t *testing.T) {
	conditions := ConditionsOf(objectOf(t, `{kind: Thing, status: {conditions: [
  {type: Ready, status: "False"}, {type: Synced, status: "False", reason: ReconcileError, message: quota exceeded}]}}`))
	require.Equal(t, "Ready=False, Synced=False (ReconcileError: quota exceeded)", conditions.String())
	require.True(t, conditions.HasProblem())
	require.False(t, conditions[:1].HasProblem(), "False without a reason only means not yet")
}
