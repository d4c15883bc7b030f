package commands

import (
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/platformd/platformd/bucket/internal/agent"
)

func agentCommand() *cobra.Command {
	var config agent.Config
	var probe bool
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Serve a bucket on loopback to programs that take only a fixed key",
		Long: "Serve a bucket on loopback to programs that take only a fixed key.\n\n" +
			"Programs sign with the access key id platformd and the secret key platformd, for any region. The agent signs\n" +
			"each request again with a temporary key, which it renews and gives back. It reads the variables of the bucket's\n" +
			"ConfigMap, AWS_WEB_IDENTITY_TOKEN_FILE and AWS_CA_BUNDLE. `platformd bucket inject` adds it to a workload.",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("the agent takes its bucket from the environment, not from %q; see `%s --help`", args[0], cmd.CommandPath())
			}
			return refuseClusterFlags(cmd)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if probe {
				return agent.Probe(cmd.Context(), config.Listen)
			}
			config.ReadEnvironment(os.Getenv)
			agent.ReleaseStartupMemory()
			return agent.Run(cmd.Context(), config, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Listen, "listen", agent.DefaultListen, "Address to serve on. One beyond loopback needs --key-file")
	flags.StringVar(&config.KeyFile, "key-file", "", "File with a secret key for programs to sign with, in place of the fixed one")
	flags.StringVar(&config.TLSDir, "tls-dir", "", "Serve TLS with tls.crt and tls.key of this folder. If it has none they are made, with a ca.crt for programs to trust")
	flags.DurationVar(&config.KeyLifetime, "key-lifetime", agent.MaxKeyLifetime, "How long each temporary key lasts. It is renewed at half of that")
	flags.DurationVar(&config.RetryFor, "retry-for", 30*time.Second, "How long a request waits for a key or for the store before it gets 503")
	flags.BoolVar(&probe, "probe", false, "Only check that an agent listens on --listen, as a startup probe")
	for _, serving := range []string{"key-file", "tls-dir", "key-lifetime", "retry-for"} {
		cmd.MarkFlagsMutuallyExclusive("probe", serving)
	}
	return cmd
}

// refuseClusterFlags is for a command that inherits kubectl's flags but never talks to Kubernetes.
func refuseClusterFlags(cmd *cobra.Command) (err error) {
	cmd.InheritedFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = fmt.Errorf("--%s has no effect on `%s`, which does not talk to Kubernetes; leave it out", flag.Name, cmd.CommandPath())
		}
	})
	return err
}
