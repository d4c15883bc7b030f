package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhichObjectsAreRefused(t *testing.T) {
	for name, test := range map[string]struct{ object, want string }{
		"a label that is a number":         {"{kind: Thing, metadata: {labels: {a: 1}}}", "metadata.labels must hold only strings"},
		"one that etcd would not take":     {"{kind: Thing, data: " + strings.Repeat("a", MaxBytes) + "}", "split it"},
		"a Secret with a number":           {"{apiVersion: v1, kind: Secret, stringData: {a: 12345}}", "only strings"},
		"a Secret with plain text in data": {"{apiVersion: v1, kind: Secret, data: {a: '12345!'}}", "data.a is not base64"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := New(objectOf(t, test.object))
			require.ErrorContains(t, err, test.want)
			require.NotContains(t, err.Error(), "12345")
		})
	}
}

func TestASecretsValuesAreNeitherStoredNorDigested(t *testing.T) {
	secret := func(value string) Manifest {
		m, err := New(objectOf(t, "{apiVersion: v1, kind: Secret, stringData: {a: "+value+"}}"))
		require.NoError(t, err)
		return m
	}
	one, other := secret("one"), secret("other")
	require.Equal(t, map[string]any{"apiVersion": "v1", "kind": "Secret"}, one.Stored.Object)
	require.Equal(t, one.Digest, other.Digest)
	require.True(t, HoldsValuesOf(one.Object, one.Object))
	require.False(t, HoldsValuesOf(one.Object, other.Object))
}

func TestTheManifestOfARecord(t *testing.T) {
	record := &v1alpha1.Record{Status: v1alpha1.RecordStatus{Applied: "applied"}}
	_, err := FromRecord(record)
	require.ErrorContains(t, err, "has no manifest")

	declared, err := New(objectOf(t, "{kind: Thing, spec: {list: [{count: 3, dropped: null}]}}"))
	require.NoError(t, err)
	raw, err := json.Marshal(declared.Stored.Object)
	require.NoError(t, err)
	record.Spec.Manifest = &runtime.RawExtension{Raw: raw}
	stored, err := FromRecord(record)
	require.NoError(t, err)
	require.Equal(t, declared, stored)

	record.Spec.Target = v1alpha1.Target{APIVersion: "v1", Kind: "Secret"}
	stored, err = FromRecord(record)
	require.NoError(t, err)
	require.Nil(t, stored.Object, "applying it would wipe the Secret's values")
	require.Equal(t, "applied", stored.Digest)
}

func TestAClaimIsNeverAskedToShrink(t *testing.T) {
	for name, test := range map[string]struct{ kind, desired, live, want string }{
		"a claim that has grown keeps its request": {"PersistentVolumeClaim", "1Gi", "1500Mi", "1500Mi"},
		"a larger request is applied":              {"PersistentVolumeClaim", "2Gi", "1500Mi", "2Gi"},
		"a bad one is left for the server to name": {"PersistentVolumeClaim", "big", "1Gi", "big"},
		"another kind is applied as declared":      {"Thing", "1Gi", "2Gi", "1Gi"},
	} {
		t.Run(name, func(t *testing.T) {
			const format = "{apiVersion: v1, kind: %s, spec: {resources: {requests: {storage: %s}}}}"
			desired := objectOf(t, fmt.Sprintf(format, test.kind, test.desired))
			got := WithGrownRequest(desired, objectOf(t, fmt.Sprintf(format, test.kind, test.live)))
			require.Equal(t, test.want, StringAt(got.Object, storageRequest...))
			require.Equal(t, test.desired, StringAt(desired.Object, storageRequest...), "the manifest is shared")
		})
	}
}

func TestOnlyAJobWithATTLExpires(t *testing.T) {
	require.True(t, ExpiresWhenDone(objectOf(t, "{apiVersion: batch/v1, kind: Job, spec: {ttlSecondsAfterFinished: 0}}")))
	require.False(t, ExpiresWhenDone(objectOf(t, "{apiVersion: batch/v1, kind: Job}")))
	require.False(t, ExpiresWhenDone(objectOf(t, "{apiVersion: test.example/v1, kind: Job, spec: {ttlSecondsAfterFinished: 0}}")))
}

func TestTheDocumentsOfAFile(t *testing.T) {
	documents, err := Documents([]byte("\ufeff---\n# nothing\n---\na: &a {b: 1, c: 2}\r\nd: {<<: *a, c: 3}\n---\ne: yes\n"))
	require.NoError(t, err)
	require.Equal(t, `{"a":{"b":1,"c":2},"d":{"b":1,"c":3}} {"e":true}`, string(bytes.Join(documents, []byte(" "))))
	for _, file := range []string{"a: 1\na: 2", "a: ["} {
		_, err := Documents([]byte(file))
		require.Error(t, err, file)
	}
}
