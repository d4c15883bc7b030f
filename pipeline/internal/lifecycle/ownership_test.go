package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhoseAnObjectIs(t *testing.T) {
	record := &v1alpha1.Record{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "rec", UID: "now"}, Spec: v1alpha1.RecordSpec{Mark: "mark"}}
	// These annotations are a stored format.
	for _, test := range []struct {
		known      types.UID
		annotation string
		want       ownership
	}{
		{"", "", unowned},
		{"", `{"v":1,"record":"team/rec","uid":"now","mark":"mark"}`, ours},
		{"object", "", ours},
		{"earlier", `{"v":1,"record":"team/rec","uid":"now","mark":"mark"}`, recreated},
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
		require.Equal(t, test.want, ownershipOf(record, test.known, live), "%+v", test)
	}
}
