package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

func TestWhatAConfigMapAsksACopyOf(t *testing.T) {
	dotted := cache.NewObjectName("data", "logs.old")
	name, isCopy := ConnectionFor(dotted, "web")
	require.True(t, isCopy)
	require.Equal(t, "data.logs.old-s3-copy", name, "manifests hold this name")

	for _, c := range []struct{ name, configMap, version, accounts, wantError string }{
		{"the name says which bucket, even one with a dot", name, "v1", "app, job", ""},
		{"a label alone overwrites nothing", "app.settings", "v1", "app", "its name is not"},
		{"a bucket's own ConfigMap is no copy", "data.logs-s3-connection", "v1", "app", "its name is not"},
		{"a name needs a namespace", "logs-s3-copy", "v1", "app", "its name is not"},
		{"a later format is left alone", name, "v2", "app", "knows only v1"},
		{"an account is needed", name, "v1", "", "must list"},
		{"the account cannot be of another namespace", name, "v1", "data:app", "must list"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := ParseCopyRequest(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
				Name: c.configMap, Labels: map[string]string{CopyLabel: c.version}, Annotations: map[string]string{CopyAccountsAnnotation: c.accounts},
			}})
			if c.wantError != "" {
				require.ErrorContains(t, err, c.wantError)
				return
			}
			require.NoError(t, err)
			require.Equal(t, CopyRequest{Bucket: dotted, Accounts: []string{"app", "job"}}, got)
		})
	}
}

func TestWhatACopyHolds(t *testing.T) {
	type data = map[string]string
	connection := data{"S3_BUCKET": "real", "S3_CA_CERT": "new"}
	for _, c := range []struct {
		name          string
		current, want data
		grantedName   string
	}{
		{name: "with a grant it is filled", grantedName: "real", want: connection},
		{name: "with a grant edits are undone", current: data{"S3_BUCKET": "x", "OTHER": "y"}, grantedName: "real", want: connection},
		{name: "without one it stays empty, so that pods wait"},
		{name: "without one it still gets a new CA", current: data{"S3_BUCKET": "real", "S3_CA_CERT": "old"}, want: connection},
		{name: "without one a guess is not corrected", current: data{"S3_BUCKET": "guess"}, want: data{"S3_BUCKET": "guess", "S3_CA_CERT": "new"}},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.want, CopyData(c.current, connection, c.grantedName)) })
	}
}
