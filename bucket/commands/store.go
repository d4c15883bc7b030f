package commands

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/shared/cli"
)

func storeCommand(conn *cli.Connection) *cobra.Command {
	cmd := &cobra.Command{Use: "store", Short: "Check the store's data, replace a member, or recover from a loss"}
	cmd.AddCommand(verifyCommand(conn), recoverCommand(conn), resetCommand(conn), replaceCommand(conn))
	return cmd
}

func recoverCommand(conn *cli.Connection) *cobra.Command {
	var fromSurvivors, fromSnapshot bool
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Bind the store's volumes again after their claims were lost, or restore damaged metadata",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := conn.Config()
			if err != nil {
				return err
			}
			if fromSnapshot {
				return store.RecoverFromSnapshot(cmd.Context(), config, cmd.OutOrStdout())
			}
			return store.Recover(cmd.Context(), config, fromSurvivors, cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&fromSurvivors, "from-survivors", false, "Fill replicas whose volumes are destroyed from those that remain, which may lack the last writes")
	cmd.Flags().BoolVar(&fromSnapshot, "from-snapshot", false, "Roll damaged metadata back to its last snapshot, which undoes every write since")
	cmd.MarkFlagsMutuallyExclusive("from-survivors", "from-snapshot")
	return cmd
}

func resetCommand(conn *cli.Connection) *cobra.Command {
	var confirmed bool
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Give up a lost store and start an empty one; deletes no volume",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !confirmed {
				return errors.New("every bucket will be empty afterwards; try `platformd bucket store recover` first, or add --yes to go on")
			}
			config, err := conn.Config()
			if err != nil {
				return err
			}
			if err := store.Reset(cmd.Context(), config); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "the daemon is starting an empty store; follow it with `kubectl get module/system-s3 --watch`")
			return nil
		},
	}
	cmd.Flags().BoolVar(&confirmed, "yes", false, "Confirm that the loss is accepted")
	return cmd
}
