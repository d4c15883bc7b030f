package commands

import (
	"github.com/spf13/cobra"

	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/shared/cli"
)

func replaceCommand(conn *cli.Connection) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:     "replace MEMBER",
		Short:   "Put a new member in the place of one, even if its node is dead; deletes no volume",
		Example: "  platformd bucket store replace system-s3-1",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := conn.Config()
			if err != nil {
				return err
			}
			return store.Replace(cmd.Context(), config, args[0], force, cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "Give up a member that is down although the others cannot make up for it")
	return cmd
}
