// Package commands is `platformd bucket`.
package commands

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/cli"
	"github.com/platformd/platformd/shared/kube"
)

// New returns the command.
func New(conn *cli.Connection) *cobra.Command {
	cmd := &cobra.Command{Use: "bucket", Short: "Grant access to buckets, get keys for them, back them up, and look after the store"}
	cmd.AddCommand(agentCommand(), injectCommand(conn))
	conn.AllowSystemNamespace(cmd)
	cmd.AddCommand(grantCommand(conn), keysCommand(conn), revokeCommand(conn), credentialsCommand(conn), forwardCommand(conn), purgeCommand(conn), storeCommand(conn))
	cmd.AddCommand(backupCommand(conn), restoreCommand(conn), rotateCACommand(conn))
	return cmd
}

// cluster is what the commands need of the user's kubeconfig.
type cluster struct {
	config *rest.Config
	kube   kubernetes.Interface
	// namespace is the user's, and systemNamespace the daemon's.
	namespace       string
	systemNamespace string
}

func connect(conn *cli.Connection) (c cluster, err error) {
	if c.config, err = conn.Config(); err != nil {
		return c, err
	}
	if c.kube, err = conn.Kube(); err != nil {
		return c, err
	}
	c.systemNamespace = conn.SystemNamespace()
	c.namespace, err = conn.Namespace()
	return c, err
}

// bucket returns a SystemBucket that the store has made.
func (c cluster) bucket(ctx context.Context, name string) (*v1alpha1.SystemBucket, error) {
	client, err := kube.NewClient[*v1alpha1.SystemBucket](c.config, v1alpha1.SystemBuckets)
	if err != nil {
		return nil, err
	}
	b, err := client.In(c.namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && !kube.IsUnknownResource(err):
		return nil, fmt.Errorf("there is no SystemBucket %s in the namespace %s; see `kubectl get systembuckets -A`", name, c.namespace)
	case err != nil:
		return nil, kube.Explain(err, v1alpha1.SystemBuckets.GroupResource())
	case b.Status.BucketID == "":
		return nil, fmt.Errorf("the SystemBucket %s is not ready; see `kubectl -n %s describe systembucket %[1]s`", name, c.namespace)
	}
	return b, nil
}

// connection returns the data of a bucket's ConfigMap. It needs no right on the SystemBucket.
func (c cluster) connection(ctx context.Context, name string) (map[string]string, error) {
	configMap, err := c.kube.CoreV1().ConfigMaps(c.namespace).Get(ctx, name+v1alpha1.ConnectionSuffix, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the namespace %s has no SystemBucket %s that is ready; see `kubectl get systembuckets -A`", c.namespace, name)
	}
	if err != nil {
		return nil, kube.Explain(err, corev1.Resource("configmaps"))
	}
	return configMap.Data, nil
}

// parseAccount reads NAME or NAMESPACE/NAME.
func parseAccount(text, namespace string) (cache.ObjectName, error) {
	account := cache.ObjectName{Namespace: namespace, Name: text}
	if at := strings.IndexAny(text, "/:"); at >= 0 {
		account = cache.ObjectName{Namespace: text[:at], Name: text[at+1:]}
	}
	if !isValidName(account) {
		return account, fmt.Errorf("--service-account is %q; give NAME or NAMESPACE/NAME", text)
	}
	return account, nil
}

func isValidName(name cache.ObjectName) bool {
	return len(validation.IsDNS1123Label(name.Namespace)) == 0 && len(validation.IsDNS1123Subdomain(name.Name)) == 0
}

// token returns a new token of a ServiceAccount, for STS.
func (c cluster) token(ctx context.Context, accountText string) (string, error) {
	account, err := parseAccount(accountText, c.namespace)
	if err != nil {
		return "", err
	}
	reply, err := c.kube.CoreV1().ServiceAccounts(account.Namespace).CreateToken(ctx, account.Name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{Audiences: []string{v1alpha1.Audience}},
	}, metav1.CreateOptions{})
	if apierrors.IsNotFound(err) {
		return "", fmt.Errorf("there is no ServiceAccount %s; name the one that has the grant with --service-account", account)
	}
	if err != nil {
		return "", kube.Explain(err, corev1.Resource("serviceaccounts/token"))
	}
	return reply.Status.Token, nil
}

// export writes one line for a POSIX shell.
func export(out io.Writer, name, value string) {
	fmt.Fprintf(out, "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
}
