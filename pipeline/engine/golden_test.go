package engine

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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
	assert.Equal(t, "platformd/shop", fieldManager("shop"))
	assert.Equal(t, "platformd.dev/run", v1alpha1.RunLabel)
	assert.Equal(t, "platformd.dev/owner", v1alpha1.OwnerAnnotation)
	assert.Equal(t, "platformd.dev/teardown", v1alpha1.Finalizer)
}
