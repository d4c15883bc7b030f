package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/platformd/platformd/pipeline/internal/manifest"
)

// kubeconfigIn takes the keys that Crossplane, Cluster API and Flux use, or else the only one.
func kubeconfigIn(secret *corev1.Secret) ([]byte, error) {
	for _, key := range append([]string{"kubeconfig", "value", "value.yaml", "config"}, onlyKey(secret)...) {
		if text, ok := secret.Data[key]; ok {
			return text, nil
		}
	}
	return nil, errors.New(`there is none; store it under the key "kubeconfig"`)
}

func onlyKey(secret *corev1.Secret) []string {
	if len(secret.Data) != 1 {
		return nil
	}
	return slices.Collect(maps.Keys(secret.Data))
}

// parseKubeconfig builds the configuration field by field. client-go's loader would run programs, read the files of
// this process, and fall back on its credentials.
func parseKubeconfig(text []byte) (config *rest.Config, namespace string, err error) {
	documents, err := manifest.Documents(text)
	if err != nil || len(documents) != 1 { // The parser's error may quote a credential.
		return nil, "", errors.New("it is not one well-formed YAML document; check it with `kubectl config view --kubeconfig FILE`")
	}
	file, err := clientcmd.Load(documents[0])
	if err != nil {
		return nil, "", errors.New("it is not a kubeconfig; check it with `kubectl config view --kubeconfig FILE`")
	}
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		file.CurrentContext = slices.Collect(maps.Keys(file.Contexts))[0]
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return nil, "", errors.New("current-context must name a context whose cluster and user are in the file")
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	if err := checkInline(cluster, user); err != nil {
		return nil, "", err
	}
	return &rest.Config{
		Host:        cluster.Server,
		BearerToken: user.Token,
		Username:    user.Username,
		Password:    user.Password,
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: cluster.TLSServerName, CAData: cluster.CertificateAuthorityData,
			CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
		},
	}, cmp.Or(current.Namespace, metav1.NamespaceDefault), nil
}

func checkInline(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) error {
	for _, field := range []struct {
		name, cure string
		set        bool
	}{
		{"exec", "use token, or client-certificate-data with client-key-data", user.Exec != nil},
		{"auth-provider", "use token, or client-certificate-data with client-key-data", user.AuthProvider != nil},
		{"tokenFile", "use token", user.TokenFile != ""},
		{"client-certificate", "use client-certificate-data", user.ClientCertificate != ""},
		{"client-key", "use client-key-data", user.ClientKey != ""},
		{"certificate-authority", "use certificate-authority-data", cluster.CertificateAuthority != ""},
		{"proxy-url", "name a server that can be reached directly", cluster.ProxyURL != ""},
		{"insecure-skip-tls-verify", "use certificate-authority-data", cluster.InsecureSkipTLSVerify},
		{"as", "use that user's own credentials", user.Impersonate+user.ImpersonateUID != "" || len(user.ImpersonateGroups)+len(user.ImpersonateUserExtra) > 0},
	} {
		if field.set {
			return fmt.Errorf("%s is not allowed; %s", field.name, field.cure)
		}
	}
	if server, err := url.Parse(cluster.Server); err != nil || server.Scheme != "https" || server.Host == "" || server.User != nil {
		return errors.New("server must be an https URL without a user")
	}
	if user.Token == "" && user.Username == "" && len(user.ClientCertificateData) == 0 {
		return errors.New("its user has no credentials; give token, or client-certificate-data with client-key-data")
	}
	return nil
}
