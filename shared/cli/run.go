package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/platformd/platformd/shared/daemon"
)

// RunCommand returns `platformd run`.
func RunCommand(conn *Connection, parts ...daemon.Part) *cobra.Command {
	var names []string
	for _, part := range parts {
		names = append(names, part.Name())
	}
	var options daemon.Options
	cmd := &cobra.Command{
		Use:   "run [" + strings.Join(names, "] [") + "]",
		Short: "Run the named parts of the daemon, or all of them",
		Long: "Run the named parts of the daemon, or all of them.\n\n" +
			"Every flag can also be set in the environment: --log-level is PLATFORMD_LOG_LEVEL.",
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, arg := range args {
				if !slices.Contains(names, arg) {
					return fmt.Errorf("there is no part %q; choose from %s", arg, strings.Join(names, ", "))
				}
			}
			chosen := slices.DeleteFunc(slices.Clone(parts), func(part daemon.Part) bool {
				return len(args) > 0 && !slices.Contains(args, part.Name())
			})
			if err := readEnvironment(cmd.Flags()); err != nil {
				return err
			}
			// The pipeline acts as each Run's account, and Kubernetes cannot nest one impersonation in another.
			if conn.impersonates() {
				return errors.New("the daemon cannot act as another user; drop --as, and give it that user's credentials with --kubeconfig or --token")
			}
			config, err := conn.Config()
			if err != nil {
				return err
			}
			options.Namespace = cmp.Or(conn.flagValues().Context.Namespace, daemon.DefaultNamespace)
			options.InCluster = conn.inCluster()
			options.Version = conn.version
			return daemon.Run(cmd.Context(), config, options, cmd.ErrOrStderr(), chosen...)
		},
	}
	options.Flags(cmd.Flags())
	for _, part := range parts {
		part.Flags(cmd.Flags())
	}
	return cmd
}

// EnvironmentName is the variable that sets a flag of `platformd run`.
func EnvironmentName(flag string) string {
	return "PLATFORMD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readEnvironment sets the flags that the command line left alone.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := EnvironmentName(flag.Name)
		if value := os.Getenv(name); value != "" && !flag.Changed && err == nil {
			if cause := flags.Set(flag.Name, value); cause != nil {
				err = fmt.Errorf("correct or unset %s: %w", name, cause)
			}
		}
	})
	return err
}
