package commands

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/platformd/platformd/shared/cli"
)

func credentialsCommand(conn *cli.Connection) *cobra.Command {
	var format, account, tokenFile, cacheDir string
	cmd := &cobra.Command{
		Use:   "credentials [NAME]",
		Short: "Print a temporary key, as shell exports or for credential_process",
		Long: "Print a temporary key, as shell exports or for credential_process.\n\n" +
			"With NAME it asks the cluster for a token of --service-account. Without, as in a pod, it reads the\n" +
			"variables of the bucket's ConfigMap and a projected token.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if format != "env" && format != "process" {
				return fmt.Errorf("--format is %q; use env or process", format)
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), time.Minute)
			defer cancel()
			var x exchange
			if len(args) == 0 {
				x, err = fromEnvironment(tokenFile)
			} else {
				x, err = fromCluster(ctx, conn, args[0], account)
			}
			if err != nil {
				return err
			}
			k, err := x.cachedKey(ctx, cacheDir)
			if err != nil {
				return err
			}
			if format == "process" {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(k)
			}
			export(cmd.OutOrStdout(), "AWS_ACCESS_KEY_ID", k.AccessKeyID)
			export(cmd.OutOrStdout(), "AWS_SECRET_ACCESS_KEY", k.SecretAccessKey)
			export(cmd.OutOrStdout(), "AWS_CREDENTIAL_EXPIRATION", k.Expiration.Format(time.RFC3339))
			return nil
		},
	}
	cmd.Flags().StringVar(&format, "format", "env", "env for shell exports, or process for credential_process")
	cmd.Flags().StringVar(&account, "service-account", "default", "With NAME, the account to act as: NAME or NAMESPACE/NAME")
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "Without NAME, the projected token (default $AWS_WEB_IDENTITY_TOKEN_FILE)")
	cmd.Flags().StringVar(&cacheDir, "cache-dir", "", "Folder in which to share a key between calls, until half of its life is over")
	return cmd
}
