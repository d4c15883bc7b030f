package commands

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/platformd/platformd/bucket/store"
	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/cli"
)

func purgeCommand(conn *cli.Connection) *cobra.Command {
	var confirmed bool
	cmd := &cobra.Command{
		Use:   "purge BUCKET_NAME",
		Short: "Delete a retained bucket, whose SystemBucket is gone, and all in it",
		Args:  cli.OneName("retained bucket"),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := conn.Config()
			if err != nil {
				return err
			}
			module, err := store.GetModule(cmd.Context(), config)
			if err != nil {
				return err
			}
			at := slices.IndexFunc(module.Status.Retained, func(r storev1.RetainedBucket) bool {
				return r.BucketName == args[0] || r.BucketID == args[0]
			})
			if at < 0 {
				return fmt.Errorf("no retained bucket is called %s; `platformd status` lists them, and one that has a SystemBucket goes with that", args[0])
			}
			retained := module.Status.Retained[at]
			if !confirmed {
				return fmt.Errorf("this deletes %s with its %s of objects, for good; add --yes to go on", retained.BucketName, cli.Bytes(retained.UsedBytes))
			}
			if err := store.Annotate(cmd.Context(), config, storev1.PurgeAnnotation(retained.BucketID), &retained.BucketID); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "the daemon is deleting %s; `platformd status` lists it until it is gone\n", retained.BucketName)
			return nil
		},
	}
	cmd.Flags().BoolVar(&confirmed, "yes", false, "Confirm that the objects are to be deleted")
	return cmd
}
