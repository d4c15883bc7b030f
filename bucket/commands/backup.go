package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/platformd/platformd/bucket/commands/internal/backup"
	"github.com/platformd/platformd/bucket/internal/agent"
	"github.com/platformd/platformd/shared/cli"
)

const (
	maxConcurrency = 64

	transferHelp = "The other service's key is read from BACKUP_ACCESS_KEY_ID and BACKUP_SECRET_ACCESS_KEY, and never from AWS_*.\n" +
		"The bucket is reached as --service-account, or in a pod that has the bucket's settings, as that pod.\n" +
		"A run that was stopped goes on when it is started again."
)

func backupCommand(conn *cli.Connection) *cobra.Command {
	var t transfer
	var policy backup.Policy
	cmd := &cobra.Command{
		Use:     "backup NAME --to s3://BUCKET/PREFIX",
		Short:   "Copy what has changed in a bucket to another S3 service, and read it back",
		Long:    "Copy what has changed in a bucket to another S3 service, and read it back.\n\n" + transferHelp,
		Example: "  platformd bucket backup media --to s3://backups/media --endpoint https://s3.example.com",
		Args:    cli.OneName("SystemBucket"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if policy.MaxDeletePercent < 0 || policy.MaxDeletePercent > 100 {
				return fmt.Errorf("--max-delete is %d; give a percentage from 0 to 100", policy.MaxDeletePercent)
			}
			return t.run(cmd, conn, args[0], func(ctx context.Context, options backup.Options, access *storeAccess) (backup.Result, error) {
				policy.Owner = access.owner
				return backup.Backup(ctx, options, policy)
			})
		},
	}
	t.flags(cmd, "to", "Where the backup is kept: an empty prefix, or this bucket's backup")
	cmd.Flags().IntVar(&policy.MaxDeletePercent, "max-delete", 50, "Change nothing if the bucket lacks more than this percentage of the backup's objects")
	cmd.Flags().BoolVar(&policy.Adopt, "adopt", false, "Go on with the backup of another bucket, such as the one that this was restored from")
	return cmd
}

func restoreCommand(conn *cli.Connection) *cobra.Command {
	var t transfer
	var overwrite bool
	cmd := &cobra.Command{
		Use:     "restore NAME --from s3://BUCKET/PREFIX",
		Short:   "Put the objects of a backup into a bucket, and delete nothing",
		Long:    "Put the objects of a backup into a bucket, and delete nothing.\n\n" + transferHelp,
		Example: "  platformd bucket restore media --from s3://backups/media --endpoint https://s3.example.com",
		Args:    cli.OneName("SystemBucket"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return t.run(cmd, conn, args[0], func(ctx context.Context, options backup.Options, access *storeAccess) (backup.Result, error) {
				if !access.mayWrite {
					return backup.Result{}, errors.New("a restore needs the read and the write grant; see `platformd bucket grant --write`")
				}
				return backup.Restore(ctx, options, overwrite)
			})
		},
	}
	t.flags(cmd, "from", "Where the backup is kept")
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "Read the bucket's objects, and replace those that are lost or differ from the backup's")
	return cmd
}

// transfer holds the flags that backup and restore share.
type transfer struct {
	remote      backup.Remote
	options     backup.Options
	account     string
	keyLifetime time.Duration
}

func (t *transfer) flags(cmd *cobra.Command, urlFlag, urlHelp string) {
	flags := cmd.Flags()
	flags.StringVar(&t.remote.URL, urlFlag, "", urlHelp)
	flags.StringVar(&t.remote.Endpoint, "endpoint", "", "URL of the other service (default that of AWS in --region)")
	flags.StringVar(&t.remote.Region, "region", "", "Region of the other service (default us-east-1, with --endpoint)")
	flags.StringVar(&t.account, "service-account", "default", "Account to act as: NAME or NAMESPACE/NAME")
	flags.IntVar(&t.options.Concurrency, "concurrency", 8, "Objects to work on at a time")
	flags.BoolVar(&t.options.VerifyAll, "verify-all", false, "Also read and check the objects that are in place already")
	flags.DurationVar(&t.keyLifetime, "key-lifetime", agent.MaxKeyLifetime, "How long each key of the bucket lasts. It is renewed at half of that")
	_ = cmd.MarkFlagRequired(urlFlag)
}

func (t *transfer) run(cmd *cobra.Command, conn *cli.Connection, name string, do func(context.Context, backup.Options, *storeAccess) (backup.Result, error)) (err error) {
	ctx, options := cmd.Context(), t.options
	if options.Concurrency < 1 || options.Concurrency > maxConcurrency {
		return fmt.Errorf("--concurrency is %d; give 1 to %d", options.Concurrency, maxConcurrency)
	}
	if err := agent.CheckKeyLifetime(t.keyLifetime); err != nil {
		return err
	}
	if options.Remote, err = t.remote.Open(os.Getenv); err != nil {
		return err
	}
	access, err := openStore(ctx, exchangeSource(cmd, conn, name, t.account), t.keyLifetime)
	if err != nil {
		return err
	}
	defer access.close(ctx)
	if access.isAt(t.remote.Endpoint) {
		return errors.New("--endpoint is the store itself; give the URL of the other service")
	}

	options.Store = access.place
	options.Progress = backup.NewProgress(cmd.ErrOrStderr(), cli.IsTerminal(cmd.ErrOrStderr()))
	result, err := do(ctx, options, access)
	options.Progress.Close()
	if err == nil || result != (backup.Result{}) {
		fmt.Fprintf(cmd.OutOrStdout(), "%d copied (%s), %d unchanged, %d deleted, %d failed\n",
			result.Copied, cli.Bytes(result.CopiedBytes), result.Unchanged, result.Deleted, result.Failed)
	}
	if err != nil && ctx.Err() != nil {
		return errors.New("stopped; the same command goes on from here")
	}
	return err
}
