package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/shared/cli"
)

func verifyCommand(conn *cli.Connection) *cobra.Command {
	var known bool
	cmd := &cobra.Command{
		Use:   "verify [BUCKET]",
		Short: "Check the store's data, and name the objects that are lost; fails if there are any",
		Long: "Has each replica read all of its blocks, and names the objects of which no replica has a good copy.\n" +
			"BUCKET is a SystemBucket in the namespace, or a bucket's name in S3. It needs the right to read the store's Secrets.",
		Args: cobra.MaximumNArgs(1),
	}
	format := cli.FormatFlag(cmd)
	cmd.Flags().BoolVar(&known, "known", false, "Read no data, and name only the objects whose blocks are known to be lost")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connect(conn)
		if err != nil {
			return err
		}
		lost, err := c.verify(cmd.Context(), args, known, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if err := cli.Print(out, *format, append([]store.LostObject{}, lost...), func() error { return printLost(out, lost, known) }); err != nil {
			return err
		}
		if len(lost) > 0 {
			return fmt.Errorf("lost objects: %d; upload them again, restore them with `platformd bucket restore --overwrite`, or delete them", len(lost))
		}
		return nil
	}
	return cmd
}

func (c cluster) verify(ctx context.Context, args []string, known bool, progress io.Writer) ([]store.LostObject, error) {
	options := store.VerifyOptions{Known: known}
	if len(args) == 0 {
		return store.Verify(ctx, c.config, options, progress)
	}
	if args[0] == "" {
		return nil, errors.New("the bucket's name is empty; leave it out to check all buckets")
	}
	options.Bucket = args[0]
	b, notASystemBucket := c.bucket(ctx, args[0])
	if notASystemBucket == nil {
		options.Bucket = b.BucketName()
	}
	lost, err := store.Verify(ctx, c.config, options, progress)
	if errors.Is(err, store.ErrNoSuchBucket) {
		return nil, errors.Join(fmt.Errorf("the store has no bucket called %q", options.Bucket), notASystemBucket)
	}
	return lost, err
}

func printLost(out io.Writer, lost []store.LostObject, known bool) error {
	if len(lost) == 0 {
		verdict := "no object is lost"
		if known {
			verdict = "no object is known to be lost"
		}
		_, err := fmt.Fprintln(out, verdict)
		return err
	}
	rows := [][]string{{"BUCKET", "KEY", "CAUSE"}}
	for _, object := range lost {
		// A name may have spaces at its ends, or characters that do not print.
		rows = append(rows, []string{object.Bucket, strconv.Quote(object.Key), object.Cause})
	}
	return cli.Table(out, rows)
}
