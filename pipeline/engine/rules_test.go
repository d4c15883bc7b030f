package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func objectOf(t *testing.T, text string) *Object {
	encoded, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	object := &Object{}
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
		require.Equal(t, want, unready(objectOf(t, text), true), text)
	}
	require.Empty(t, unready(objectOf(t, fmt.Sprintf(custom, "null")), false), "a kind without a status")
}

func TestWhoseAnObjectIs(t *testing.T) {
	record := &v1alpha1.Record{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "rec", UID: "now"}, Spec: v1alpha1.RecordSpec{Mark: "mark"}}
	// These annotations are a stored format.
	for _, test := range []struct {
		known      types.UID
		annotation string
		want       standing
	}{
		{"", "", unowned},
		{"", `{"v":1,"record":"team/rec","uid":"now","mark":"mark"}`, ours},
		{"object", "", ours},
		{"earlier", `{"v":1,"record":"team/rec","uid":"now","mark":"mark"}`, usurped},
		{"", `{"v":1,"record":"team/rec","uid":"before","mark":"mark"}`, inherited},
		{"", `{"v":1,"record":"team/rec","uid":"before","mark":"other"}`, inherited},
		{"", `{"v":1,"record":"team/rec","uid":"elsewhere","mark":"other","remote":true}`, unowned},
		{"", `{"v":1,"record":"team/another","uid":"now","mark":"mark"}`, foreign},
		{"", "garbage", foreign},
	} {
		live := objectOf(t, "{apiVersion: v1, kind: ConfigMap, metadata: {uid: object}}")
		if test.annotation != "" {
			live.SetAnnotations(map[string]string{v1alpha1.OwnerAnnotation: test.annotation})
		}
		require.Equal(t, test.want, judge(record, test.known, live), "%+v", test)
	}
}

func TestTeardownEndsEvenWithACycle(t *testing.T) {
	first := removalOrder([]v1alpha1.RecordSpec{{ID: "a", DependsOn: []string{"b"}}, {ID: "b", DependsOn: []string{"a", "b"}}})
	require.Len(t, slices.Concat(first...), 1)
}

func TestWhatADryRunMustAnswerBeforeAReplace(t *testing.T) {
	resource := schema.GroupResource{Resource: "configmaps"}
	for name, test := range map[string]struct {
		answer error
		want   bool
	}{
		"only the name is taken":              {apierrors.NewAlreadyExists(resource, "a"), true},
		"the object has gone meanwhile":       {nil, true},
		"a right or room in a quota is short": {apierrors.NewForbidden(resource, "a", errors.New("no")), false},
		"a webhook refuses dry runs":          {apierrors.NewBadRequest("does not support dry run"), false},
		"the server does not answer":          {context.DeadlineExceeded, false},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, allowsCreate(test.answer)) })
	}
}
