package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// The values in this file are what released versions have stored in clusters. If one changes, mend the code: an upgrade
// would lose track of objects, or apply them again.

func TestOwnerAnnotationsAreStable(t *testing.T) {
	record := &v1alpha1.Record{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "rec", UID: "uid"}, Spec: v1alpha1.RecordSpec{Mark: "mark"}}
	assert.Equal(t, `{"v":1,"record":"team/rec","uid":"uid","mark":"mark"}`, ownerFor(record, false).String())
	record.Spec.KubeconfigSecret = "remote"
	assert.Equal(t, `{"v":1,"record":"team/rec","uid":"uid","mark":"mark","remote":true,"adopted":true}`, ownerFor(record, true).String())
}

func TestDigestsOfOwnedFieldsAreStable(t *testing.T) {
	const metadata = `metadata: {managedFields: [{manager: platformd/shop, operation: Apply, fieldsV1: {"f:spec": {"f:a": {}, "f:resources": {"f:b": {}}}}}]}`
	for kind, want := range map[string]string{"Pod": "4e9a34e628f83f6789d30c5d", "PersistentVolumeClaim": "76734b4793dbf8d91aac33d3"} {
		digest, _ := OwnedFields(objectOf(t, "{apiVersion: v1, kind: "+kind+", "+metadata+"}"), "platformd/shop")
		assert.Equal(t, want, digest, kind)
	}
}
