package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	textunicode "golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/platformd/platformd/pipeline/internal/manifest"
)

const kubeconfigFormat = `apiVersion: v1
kind: Config
current-context: main
contexts: [{name: main, context: {cluster: main, user: main, namespace: team}}]
clusters: [{name: main, cluster: {%s}}]
users: [{name: main, user: {%s}}]
`

const server, token = `server: "https://cluster.example"`, "token: s3cret"

func TestAKubeconfigMayHoldOnlyAServerAndInlineCredentials(t *testing.T) {
	for _, test := range [][3]string{
		{server, "exec: {command: touch}", "exec is not allowed"},
		{server, "auth-provider: {name: oidc}", "auth-provider is not allowed"},
		{server, "tokenFile: /etc/token", "tokenFile is not allowed"},
		{server, token + ", client-key: /etc/key", "client-key is not allowed"},
		{server, token + ", client-certificate: /etc/crt", "client-certificate is not allowed"},
		{server, token + ", as: admin", "as is not allowed"},
		{server + ", certificate-authority: /etc/ca", token, "certificate-authority is not allowed"},
		{server + `, proxy-url: "http://proxy.example"`, token, "proxy-url is not allowed"},
		{server + ", insecure-skip-tls-verify: true", token, "insecure-skip-tls-verify is not allowed"},
		{`server: "http://cluster.example"`, token, "https"},
		{"", token, "https"},
		{server, "", "no credentials"},
		{server, "token: [s3cret]", "not a kubeconfig"},
		{server, "token: *s3cret", "not one well-formed"},
	} {
		_, _, err := parseKubeconfig(fmt.Appendf(nil, kubeconfigFormat, test[0], test[1]))
		require.ErrorContains(t, err, test[2])
		require.NotContains(t, err.Error(), "s3cret")
	}
}

func TestAKubeconfigMeansTheSameHoweverItIsSaved(t *testing.T) {
	clean := fmt.Sprintf(kubeconfigFormat, server, token)
	want, _, err := parseKubeconfig([]byte(clean))
	require.NoError(t, err)
	utf16, err := textunicode.UTF16(textunicode.LittleEndian, textunicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, saved := range []string{
		"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", " # note\n"), "---\n# nothing\n---\n" + clean + "...\n",
		utf16, strings.Replace(clean, "current-context: main\n", "", 1),
	} {
		got, namespace, err := parseKubeconfig([]byte(saved))
		require.NoError(t, err, saved)
		require.Equal(t, want, got)
		require.Equal(t, "team", namespace)
	}
}

// FuzzKubeconfig has client-go's own loader say what an accepted file asks for. The configuration that parseKubeconfig
// builds never has a forbidden field, so it cannot show that one was passed over.
func FuzzKubeconfig(f *testing.F) {
	for _, seed := range [][2]string{
		{server, token},
		{server, token + ", <<: {exec: {command: x}}"},
		{server, token + ", auth-provider: {name: oidc}"},
		{server, token + ", tokenFile: /etc/token"},
		{server, token + ", as-groups: [admins]"},
		{server + ", insecure-skip-tls-verify: true", token},
		{`server: "http://cluster.example"`, token},
	} {
		f.Add(fmt.Appendf(nil, kubeconfigFormat, seed[0], seed[1]))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		config, _, err := parseKubeconfig(text)
		if err != nil {
			return
		}
		documents, err := manifest.Documents(text)
		require.NoError(t, err)
		file, err := clientcmd.Load(documents[0])
		require.NoError(t, err)
		current := file.Contexts[file.CurrentContext]
		if current == nil {
			require.Len(t, file.Contexts, 1)
			current = slices.Collect(maps.Values(file.Contexts))[0]
		}

		// The configuration must account for all that the file says of the user and the cluster.
		user, cluster := file.AuthInfos[current.AuthInfo], file.Clusters[current.Cluster]
		usedOfUser := &clientcmdapi.AuthInfo{
			Token: config.BearerToken, Username: config.Username, Password: config.Password,
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Extensions: user.Extensions,
		}
		usedOfCluster := &clientcmdapi.Cluster{
			Server: config.Host, TLSServerName: config.ServerName, CertificateAuthorityData: config.CAData,
			DisableCompression: cluster.DisableCompression, Extensions: cluster.Extensions,
		}
		require.True(t, equality.Semantic.DeepEqual(user, usedOfUser), "%v", user)
		require.True(t, equality.Semantic.DeepEqual(cluster, usedOfCluster), "%v", cluster)
		require.True(t, strings.HasPrefix(strings.ToLower(config.Host), "https://"))
		require.True(t, config.ExecProvider == nil && config.AuthProvider == nil && config.Proxy == nil && !config.Insecure)
		require.Empty(t, config.BearerTokenFile+config.CAFile+config.CertFile+config.KeyFile)
	})
}
