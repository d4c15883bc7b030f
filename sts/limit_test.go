package sts

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/v1alpha1"
)

func TestWhatLimitAnAnnotationGives(t *testing.T) {
	for name, test := range map[string]struct {
		standard   int
		annotation string
		want       int
		problem    string
	}{
		"it raises the limit up to the ceiling":        {50, "500", 500, ""},
		"it can lower the limit":                       {50, "1", 1, ""},
		"above the ceiling it gives the ceiling":       {50, "501", 500, "the limit stops at 500"},
		"a number that overflows is above the ceiling": {50, "99999999999999999999", 500, "the limit stops at 500"},
		"a ceiling below the default lowers nothing":   {1000, "1200", 1000, "the limit stops at 1000"},
		"zero would lock everyone out, and is refused": {50, "0", 50, "from 1 to 500"},
		"a quantity is no whole number":                {50, "1k", 50, "so the limit stays 50"},
		"an empty one is a mistake too":                {50, "", 50, "so the limit stays 50"},
	} {
		t.Run(name, func(t *testing.T) {
			limit, err := keyLimits{standard: test.standard, ceiling: 500}.of(map[string]string{v1alpha1.MaxLiveKeysAnnotation: test.annotation})
			require.Equal(t, test.want, limit)
			if test.problem == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, test.problem)
			}
		})
	}
	require.ErrorContains(t, keyLimits{standard: 50, ceiling: 1501}.validate(), "--max-live-keys-ceiling is 1501; set it from 1 to 1500")
}

func TestWhichPodsHaveEnded(t *testing.T) {
	same := metav1.ObjectMeta{UID: "same"}
	in := func(phase corev1.PodPhase) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: same, Status: corev1.PodStatus{Phase: phase}}
	}
	for name, test := range map[string]struct {
		pod  *corev1.Pod
		want bool
	}{
		"one that is gone":                    {nil, true},
		"one whose name another pod has":      {&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "other"}}, true},
		"one that has succeeded":              {in(corev1.PodSucceeded), true},
		"one that has failed":                 {in(corev1.PodFailed), true},
		"not one whose init containers run":   {in(corev1.PodPending), false},
		"not one that runs, or crash-loops":   {in(corev1.PodRunning), false},
		"not one that is still shutting down": {&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "same", DeletionTimestamp: &metav1.Time{}}}, false},
	} {
		require.Equal(t, test.want, hasEnded(test.pod, "same"), name)
	}
}
