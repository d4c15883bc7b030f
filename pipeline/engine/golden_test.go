package engine

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// The values in this file are what released versions have stored in clusters. If one changes, mend the code: an upgrade
// would lose track of objects, or apply them again.

func TestStoredNamesAreStable(t *testing.T) {
	web := v1alpha1.Target{APIVersion: "apps/v1", Kind: "Deployment", Name: "web:1"}
	elsewhere := v1alpha1.Target{APIVersion: "v1", Kind: "ConfigMap", Namespace: "other", Name: "settings"}
	long := v1alpha1.Target{APIVersion: "v1", Kind: "ConfigMap", Name: strings.Repeat("a", 253)}

	assert.Equal(t, "shop-deployment-web-1-e178145e45", RecordName("team", "shop", v1alpha1.RecordSpec{ID: "any", Target: web}))
	assert.Equal(t, "shop-deployment-web-1-4a1b1a9c70", RecordName("team", "shop", v1alpha1.RecordSpec{Target: web, KubeconfigSecret: "remote"}))
	assert.Equal(t, "shop-configmap-settings-820b728d53", RecordName("team", "shop", v1alpha1.RecordSpec{Target: elsewhere}))
	assert.Equal(t, "-dbf36ad43e", strings.TrimPrefix(RecordName("team", "shop", v1alpha1.RecordSpec{Target: long}), "shop-configmap-"+strings.Repeat("a", 185)))

	assert.Equal(t, "platformd-run-shop", v1alpha1.LeaseName("shop"))
	assert.Equal(t, "platformd", DaemonHolder)
	assert.Equal(t, "platformd/shop", newResource(&Driver{Config: Config{Run: "shop"}}, "any", nil).work.manager)
	assert.Equal(t, "platformd.dev/run", v1alpha1.RunLabel)
	assert.Equal(t, "platformd.dev/owner", v1alpha1.OwnerAnnotation)
	assert.Equal(t, "platformd.dev/teardown", v1alpha1.Finalizer)
}

func TestOwnerAnnotationsAreStable(t *testing.T) {
	record := &v1alpha1.Record{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "rec", UID: "uid"}, Spec: v1alpha1.RecordSpec{Mark: "mark"}}
	assert.Equal(t, `{"v":1,"record":"team/rec","uid":"uid","mark":"mark"}`, ownerFor(record, false).String())
	record.Spec.KubeconfigSecret = "remote"
	assert.Equal(t, `{"v":1,"record":"team/rec","uid":"uid","mark":"mark","remote":true,"adopted":true}`, ownerFor(record, true).String())
}

func TestManifestDigestsAreStable(t *testing.T) {
	for text, want := range map[string]string{
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, uid: x, labels: null}, data: {html: "<é&>"}, status: {a: b}}`: "e6c5d0e117dd50f1b713c2ab",
		`{apiVersion: test.example/v1, kind: Thing, spec: {count: 3, ratio: 0.5, enabled: false, empty: {}, list: []}}`:      "15cad15542362ab0a2c99df2",
		`{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {b: text}, data: {a: YQ==}}`:                        "a70096147e8481fb8609a2ff",
	} {
		manifest, err := NewManifest(objectOf(t, text))
		require.NoError(t, err)
		assert.Equal(t, want, manifest.Digest, text)
	}
}

func TestDigestsOfOwnedFieldsAreStable(t *testing.T) {
	const metadata = `metadata: {managedFields: [{manager: platformd/shop, operation: Apply, fieldsV1: {"f:spec": {"f:a": {}, "f:resources": {"f:b": {}}}}}]}`
	for kind, want := range map[string]string{"Pod": "4e9a34e628f83f6789d30c5d", "PersistentVolumeClaim": "76734b4793dbf8d91aac33d3"} {
		digest, _ := ownedFields(objectOf(t, "{apiVersion: v1, kind: "+kind+", "+metadata+"}"), "platformd/shop")
		assert.Equal(t, want, digest, kind)
	}
}
