package sts

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/v1alpha1"
)

func TestCheckUsable(t *testing.T) {
	id := strings.Repeat("ab", 32)
	for name, test := range map[string]struct {
		change  func(*v1alpha1.SystemBucket, *corev1.Namespace)
		status  int
		message string
	}{
		"a ready bucket gets keys": {change: func(*v1alpha1.SystemBucket, *corev1.Namespace) {}},
		"a bucket that is being deleted gets none, though it is still ready": {
			func(b *v1alpha1.SystemBucket, _ *corev1.Namespace) { b.DeletionTimestamp = new(metav1.Now()) },
			http.StatusForbidden, "is being deleted",
		},
		"removing the namespace's label stops keys before the status follows": {
			func(_ *v1alpha1.SystemBucket, n *corev1.Namespace) { n.Labels = nil },
			http.StatusForbidden, "is not labelled",
		},
		"a new bucket is worth another try": {
			func(b *v1alpha1.SystemBucket, _ *corev1.Namespace) { b.Status = v1alpha1.SystemBucketStatus{} },
			http.StatusServiceUnavailable, "has not been set up yet",
		},
		"a bucket in error is not worth another try, and says why": {
			func(b *v1alpha1.SystemBucket, _ *corev1.Namespace) {
				b.Status = v1alpha1.SystemBucketStatus{
					Phase:      v1alpha1.PhaseError,
					Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Message: "its name is taken"}},
				}
			},
			http.StatusForbidden, "its name is taken",
		},
		"no key is bound to an id that does not parse": {
			func(b *v1alpha1.SystemBucket, _ *corev1.Namespace) { b.Status.BucketID = "logs" },
			http.StatusServiceUnavailable, "is damaged",
		},
	} {
		t.Run(name, func(t *testing.T) {
			bucket := &v1alpha1.SystemBucket{Status: v1alpha1.SystemBucketStatus{
				Phase:      v1alpha1.PhaseReady,
				BucketID:   id,
				Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}},
			}}
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.NamespaceLabel: v1alpha1.NamespaceLabelValue}}}
			test.change(bucket, namespace)

			got, refused := checkUsable(bucket, namespace)
			if test.status == 0 {
				require.Nil(t, refused)
				require.Equal(t, id, got.String())
				return
			}
			require.NotNil(t, refused)
			require.Equal(t, test.status, refused.status)
			require.Contains(t, refused.message, test.message)
		})
	}
}
