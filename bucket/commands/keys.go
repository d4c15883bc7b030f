package commands

import (
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/platformd/platformd/shared/cli"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/ledger"
)

func keysCommand(conn *cli.Connection) *cobra.Command {
	cmd := &cobra.Command{Use: "keys NAME", Short: "List who holds live keys of a bucket", Args: cli.OneName("SystemBucket")}
	format := cli.FormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connect(conn)
		if err != nil {
			return err
		}
		b, err := c.bucket(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		issued, err := ledger.Read(cmd.Context(), c.kube.CoreV1().ConfigMaps(c.systemNamespace), b.Status.BucketID)
		if err != nil {
			return kube.Explain(err, corev1.Resource("configmaps"))
		}
		// Not nil, so that JSON output has [] for no keys.
		live := append([]ledger.Entry{}, issued.Live(issued.LatestIssuer(), time.Now())...)
		return cli.Print(cmd.OutOrStdout(), *format, live, func() error {
			if len(live) == 0 {
				cmd.PrintErrf("The bucket %s has no live keys.\n", b.Name)
				return nil
			}
			rows := [][]string{{"HOLDER", "GRANTS", "EXPIRES IN", "KEY"}}
			for _, key := range live {
				rows = append(rows, []string{key.Subject, key.Grants, duration.HumanDuration(time.Until(key.Expires)), abbreviate(key.KeyID)})
			}
			return cli.Table(cmd.OutOrStdout(), rows)
		})
	}
	return cmd
}

// shownOfKeyID is how many characters of an id abbreviate keeps.
const shownOfKeyID = 12

// abbreviate keeps the end of a key's id, since the ids of one bucket differ only there.
func abbreviate(keyID string) string {
	return "…" + keyID[max(len(keyID)-shownOfKeyID, 0):]
}
