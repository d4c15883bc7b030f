package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/cli"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/ledger"
)

// revokeOptions are the flags of revoke, of which exactly one is set.
type revokeOptions struct {
	key     string
	account string
	all     bool
}

func revokeCommand(conn *cli.Connection) *cobra.Command {
	var o revokeOptions
	cmd := &cobra.Command{
		Use:   "revoke NAME (--key ID | --service-account SA | --all)",
		Short: "End keys of a bucket before they expire",
		Args:  cli.OneName("SystemBucket"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.validate(); err != nil {
				return err
			}
			c, err := connect(conn)
			if err != nil {
				return err
			}
			b, err := c.bucket(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return kube.Explain(o.run(cmd.Context(), c, b, cmd.OutOrStdout()), corev1.Resource("configmaps"))
		},
	}
	cmd.Flags().StringVar(&o.key, "key", "", "Revoke the key with this id, in full or as 'platformd bucket keys' prints it")
	cmd.Flags().StringVar(&o.account, "service-account", "", "Revoke the keys of this ServiceAccount, as NAME or NAMESPACE/NAME")
	cmd.Flags().BoolVar(&o.all, "all", false, "Revoke every key of the bucket")
	return cmd
}

func (o revokeOptions) validate() error {
	given := slices.DeleteFunc([]bool{o.key != "", o.account != "", o.all}, func(isSet bool) bool { return !isSet })
	if len(given) != 1 {
		return errors.New("give exactly one of --key, --service-account and --all; `platformd bucket keys` lists the keys and their holders")
	}
	return nil
}

func (o revokeOptions) run(ctx context.Context, c cluster, b *v1alpha1.SystemBucket, out io.Writer) error {
	configMaps := c.kube.CoreV1().ConfigMaps(c.systemNamespace)
	before, err := ledger.Read(ctx, configMaps, b.Status.BucketID)
	if err != nil {
		return err
	}
	// The writer's limit does not matter, since it admits no key here.
	revoked, err := o.revoke(ctx, c, ledger.NewWriter(configMaps, ledger.MaxLimit, clock.RealClock{}), b.Status.BucketID, before)
	if err != nil {
		return err
	}
	revoked = slices.DeleteFunc(revoked, func(key ledger.Entry) bool { return time.Until(key.Expires) <= 0 })
	for _, key := range revoked {
		fmt.Fprintf(out, "revoked %s of %s\n", abbreviate(key.KeyID), cmp.Or(key.Subject, "an unknown holder"))
	}
	if len(revoked) == 0 {
		if before.Bucket.ID == "" {
			// With a wrong namespace every ledger is missing, and that must not pass for success.
			return fmt.Errorf("the namespace %s has no ledger of this bucket, so no key was revoked; either none was ever issued, or --system-namespace is wrong", c.systemNamespace)
		}
		fmt.Fprintln(out, "no live key matches, so none was revoked")
	}

	// A second run also gets here, which is how to check on a gateway that did not confirm the first.
	receipt, err := awaitReceipt(ctx, configMaps, b.Status.BucketID)
	if err != nil {
		return err
	}
	summary, err := describeReceipt(receipt)
	fmt.Fprint(out, summary)
	if len(revoked) > 0 {
		fmt.Fprintln(out, "an account that still has its grant can get a new key; delete its RoleBinding to stop that")
	}
	return err
}

func (o revokeOptions) revoke(ctx context.Context, c cluster, writer *ledger.Writer, bucketID string, before ledger.Ledger) ([]ledger.Entry, error) {
	switch {
	case o.all:
		return writer.Revoke(ctx, bucketID, func(ledger.Entry) bool { return true })
	case o.account != "":
		subject, err := parseSubject(o.account, c.namespace)
		if err != nil {
			return nil, err
		}
		return writer.Revoke(ctx, bucketID, func(key ledger.Entry) bool { return key.Subject == subject })
	}
	key, err := findKey(o.key, bucketID, before.Entries)
	if err != nil {
		return nil, err
	}
	return writer.RevokeKey(ctx, bucketID, key.KeyID, key.Expires)
}

// parseSubject also takes a ServiceAccount's user name, which is what `bucket keys` prints.
func parseSubject(text, namespace string) (string, error) {
	if account, isUserName := ledger.AccountOf(text); isUserName && isValidName(account) {
		return text, nil
	}
	account, err := parseAccount(text, namespace)
	return ledger.SubjectOf(account), err
}

// findKey returns the key that --key means. A whole id describes its key, so the ledger need not have that one.
func findKey(text, bucketID string, known []ledger.Entry) (ledger.Entry, error) {
	if claims, err := accesskey.Parse(text); err == nil {
		if claims.Bucket.String() != bucketID {
			return ledger.Entry{}, errors.New("that key is of another bucket; name the SystemBucket that it was issued for")
		}
		return ledger.Entry{KeyID: text, Expires: claims.Expiry}, nil
	}
	end := strings.TrimLeft(text, "….")
	if len(end) < shownOfKeyID {
		return ledger.Entry{}, fmt.Errorf("--key is too short; give a key's id, or at least its last %d characters, as `platformd bucket keys` prints them", shownOfKeyID)
	}
	// So many characters hold all of an id's random bits, so no two keys share them.
	at := slices.IndexFunc(known, func(key ledger.Entry) bool { return strings.HasSuffix(key.KeyID, end) })
	if at < 0 {
		// The text is not quoted: it could be the key's secret, given by mistake.
		return ledger.Entry{}, errors.New("the bucket has no key with that id; it may have expired, and `platformd bucket keys` lists the live ones")
	}
	return known[at], nil
}
