package plan

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These digests are what released versions have stored in Records. If one changes, mend the code: an upgrade would try
// failed resources again, and run finished Jobs a second time.
func TestDigestsOfResourcesAreStable(t *testing.T) {
	runs, err := Validate([]byte(header + `
  - {name: plain, manifest: {apiVersion: v1, kind: ConfigMap, data: {html: "<é&>"}}}
  - {name: with-params, manifest: {apiVersion: v1, kind: ConfigMap, data: {count: "${params.count}"}}}
  - {name: secret, manifest: {apiVersion: v1, kind: Secret, stringData: {url: "db:${secrets.login.password}"}}}
  - name: full
    id: every-field
    manifest: {apiVersion: v1, kind: ConfigMap}
    readyWhen: has(live.data)
    failedWhen: has(live.binaryData)
    driftedWhen: desired != live
    validate: has(desired.kind)
    timeout: 90s
    pollInterval: 1s
    reconcileEvery: 1m
    dependsOn: [plain]
    parent: secret
    labels: {b: second, a: first}
    flows: [{to: plain, label: reads}, {to: secret}]
    adopt: true
    keep: 1h
    replace: true
    kubeconfigSecret: remote
    drift: Fields`))
	require.NoError(t, err)
	declarations, err := Compile(runs[0], func(context.Context, string) (*corev1.Secret, error) {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{UID: "uid", ResourceVersion: "7"}, Data: map[string][]byte{"password": []byte("any")}}, nil
	})
	require.NoError(t, err)

	want := map[string]struct{ source, manifest string }{
		"plain":       {"dba6dacee09d0e9e57984362", "1000de804893439fee927efc"},
		"with-params": {"9bc0e9f6299d99d8c025d9e7", "eaf14d9281304ee791ded225"},
		"secret":      {"3c3b496e14d81b52a8e24789", "ccceca42a697ca3ec033df4a"},
		"every-field": {"6729a55611fb8d50cf2e97f5", "aa07500a9820b1350510e162"},
	}
	require.Len(t, declarations, len(want))
	for _, declaration := range declarations {
		id := declaration.Spec.ID
		manifest, err := declaration.Render(t.Context(), nil)
		require.NoError(t, err)
		assert.Equal(t, want[id].source, declaration.Spec.Source, id)
		assert.Equal(t, want[id].manifest, manifest.Digest, id)
	}
}
