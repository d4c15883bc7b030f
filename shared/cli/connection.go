// Package cli holds what the commands share: kubectl's flags, output, and the
// commands that span all parts.
package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/platformd/platformd/shared/daemon"
)

// Connection finds the cluster and the namespace as kubectl does.
type Connection struct {
	kubeconfig    string
	overrides     *clientcmd.ConfigOverrides
	allNamespaces bool
	system        string
	version       string
}

// NewConnection declares on flags those of kubectl that choose a cluster, a user and a namespace.
func NewConnection(flags *pflag.FlagSet, version string) *Connection {
	c := &Connection{overrides: &clientcmd.ConfigOverrides{}, version: version, system: daemon.DefaultNamespace}
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "Path of the kubeconfig (default $KUBECONFIG, ~/.kube/config, or the pod's own credentials)")
	clientcmd.BindOverrideFlags(c.overrides, flags, overrideFlags())
	return c
}

// overrideFlags leaves out the flags that client-go would ignore in a pod, and --request-timeout, which would cut watches.
func overrideFlags() clientcmd.ConfigOverrideFlags {
	kubectl := clientcmd.RecommendedConfigOverrideFlags("")
	kubectl.ContextOverrideFlags.Namespace.Description = "Namespace (default that of the context; for run, " + daemon.DefaultNamespace + ")"
	return clientcmd.ConfigOverrideFlags{
		CurrentContext:       kubectl.CurrentContext,
		ContextOverrideFlags: kubectl.ContextOverrideFlags,
		ClusterOverrideFlags: clientcmd.ClusterOverrideFlags{
			APIServer:            kubectl.ClusterOverrideFlags.APIServer,
			CertificateAuthority: kubectl.ClusterOverrideFlags.CertificateAuthority,
		},
		AuthOverrideFlags: clientcmd.AuthOverrideFlags{
			Token:             kubectl.AuthOverrideFlags.Token,
			Impersonate:       kubectl.AuthOverrideFlags.Impersonate,
			ImpersonateUID:    kubectl.AuthOverrideFlags.ImpersonateUID,
			ImpersonateGroups: kubectl.AuthOverrideFlags.ImpersonateGroups,
		},
	}
}

// AllowAllNamespaces gives cmd the flag -A.
func (c *Connection) AllowAllNamespaces(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "Cover all namespaces")
}

// AllowSystemNamespace gives cmd and its subcommands the flag that SystemNamespace reads.
func (c *Connection) AllowSystemNamespace(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&c.system, "system-namespace", daemon.DefaultNamespace, "Namespace that platformd runs in")
}

// SystemNamespace is the namespace that the daemon runs in.
func (c *Connection) SystemNamespace() string { return c.system }

// Namespace is the one named by -n or by the context, or "" after -A.
func (c *Connection) Namespace() (string, error) {
	switch {
	case c.allNamespaces:
		return "", nil
	case c.flagValues().Context.Namespace != "":
		return c.flagValues().Context.Namespace, nil
	}
	namespace, _, err := c.loader().Namespace()
	if clientcmd.IsEmptyConfig(err) {
		return "default", nil
	}
	return namespace, explainKubeconfig(err)
}

// Config returns the client configuration.
func (c *Connection) Config() (*rest.Config, error) {
	if c.impersonates() && c.flagValues().AuthInfo.Impersonate == "" {
		return nil, errors.New("--as-group and --as-uid describe a user; name that user with --as")
	}
	config, err := c.loader().ClientConfig()
	if err != nil {
		return nil, explainKubeconfig(err)
	}
	// client-go drops --as when it falls back to a pod's credentials, and the command would then act with the pod's rights.
	if c.impersonates() && c.inCluster() {
		user := c.flagValues().AuthInfo
		config.Impersonate = rest.ImpersonationConfig{UserName: user.Impersonate, UID: user.ImpersonateUID, Groups: user.ImpersonateGroups}
	}
	config.UserAgent = "platformd/" + c.version
	config.QPS = -1
	return config, nil
}

// Kube returns a client for the built-in kinds.
func (c *Connection) Kube() (kubernetes.Interface, error) {
	config, err := c.Config()
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(config)
	return client, explainKubeconfig(err)
}

// flagValues returns what the flags set. The field is a pointer so that Connection stays comparable, and is nil in a zero one.
func (c *Connection) flagValues() *clientcmd.ConfigOverrides {
	return cmp.Or(c.overrides, &clientcmd.ConfigOverrides{})
}

// impersonates reports whether --as, --as-group or --as-uid is set.
func (c *Connection) impersonates() bool {
	user := c.flagValues().AuthInfo
	return user.Impersonate != "" || user.ImpersonateUID != "" || len(user.ImpersonateGroups) > 0
}

// inCluster reports whether Config falls back to the credentials of a pod.
func (c *Connection) inCluster() bool {
	raw, err := c.loader().RawConfig()
	return err == nil && len(raw.Clusters) == 0 && c.flagValues().ClusterInfo.Server == ""
}

func (c *Connection) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	rules.WarnIfAllMissing = false
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, c.flagValues())
}

func explainKubeconfig(err error) error {
	switch {
	case err == nil:
		return nil
	case clientcmd.IsEmptyConfig(err):
		return errors.New("found no kubeconfig; set KUBECONFIG or --kubeconfig, or start a local cluster with `platformd dev`")
	}
	return fmt.Errorf("the kubeconfig is not usable; check KUBECONFIG, --kubeconfig and --context: %w", err)
}
