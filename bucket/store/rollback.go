package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

// restoreTimeout allows for copying a database of many gigabytes.
const restoreTimeout = time.Hour

// RecoverFromSnapshot rolls damaged metadata back to its last snapshot, and says on out what is lost. It refuses while a
// replica has a whole copy, which is newer.
func RecoverFromSnapshot(ctx context.Context, config *rest.Config, out io.Writer) error {
	module, record, err := readRecord(ctx, config)
	if err != nil {
		return err
	}
	damaged := withDamagedMetadata(module, record)
	switch {
	case len(damaged) == 0:
		return errors.New("no replica that the store needs has damaged metadata, so nothing is rolled back; see `kubectl get module/system-s3`")
	case topology.CanRebuild(record, damaged):
		return errors.New("a replica has a whole copy, which is newer than any snapshot; " +
			"if the store does not mend itself, run `platformd bucket store recover --from-survivors`")
	}
	access, err := openDirectAccess(ctx, config, record.Namespace)
	if err != nil {
		return err
	}

	var newest time.Time
	var errs []error
	for _, m := range damaged {
		takenAt, err := restoreMember(ctx, access, m, out)
		errs = append(errs, wrapf(err, "restore the metadata of %s", m.Name))
		if takenAt.After(newest) {
			newest = takenAt
		}
	}
	if newest.IsZero() {
		return fmt.Errorf("%w; if no snapshot can be used, `platformd bucket store reset` accepts the loss", errors.Join(errs...))
	}
	_, _ = fmt.Fprintf(out, `everything after %s is undone:
  objects written since are gone, and their blocks are being freed
  objects deleted or overwritten since are listed as they were, and most have lost their data
  buckets deleted since are back, as retained ones
`, newest.UTC().Format(time.RFC3339))
	errs = append(errs, nameNewerBuckets(ctx, config, newest, out))
	_, _ = fmt.Fprintln(out, "the store is starting; `platformd bucket store verify` then names the objects that have lost their data")
	return errors.Join(errs...)
}

func restoreMember(ctx context.Context, access *directAccess, m v1alpha1.Member, out io.Writer) (takenAt time.Time, _ error) {
	ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
	defer cancel()
	restored, err := access.clientOf(m).RestoreSnapshot(ctx)
	if err != nil {
		return time.Time{}, err
	}
	for _, reason := range restored.Skipped {
		_, _ = fmt.Fprintf(out, "%s: %s\n", m.Name, reason)
	}
	_, _ = fmt.Fprintf(out, "%s: restored the snapshot of %s, which is %s old\n",
		m.Name, restored.Snapshot.UTC().Format(time.RFC3339), duration.HumanDuration(time.Since(restored.Snapshot)))
	if restored.KeptIn != "" {
		_, _ = fmt.Fprintf(out, "%s: the damaged database is kept on its volume, in %s\n", m.Name, restored.KeptIn)
	}
	return restored.Snapshot, nil
}

func nameNewerBuckets(ctx context.Context, config *rest.Config, snapshot time.Time, out io.Writer) error {
	buckets, err := listSystemBuckets(ctx, config)
	if err != nil {
		return fmt.Errorf("the metadata is restored, but the buckets that were made since cannot be named: %w", err)
	}
	var newer []string
	for _, b := range buckets {
		if !b.CreationTimestamp.Time.Before(snapshot.Truncate(time.Second)) {
			newer = append(newer, b.Namespace+"/"+b.Name)
		}
	}
	if len(newer) > 0 {
		_, _ = fmt.Fprintf(out, "  buckets made since are made again, empty, and their clients need new keys: %s\n", strings.Join(newer, ", "))
	}
	return nil
}

func listSystemBuckets(ctx context.Context, config *rest.Config) ([]*bucketv1.SystemBucket, error) {
	client, err := kube.NewClient[*bucketv1.SystemBucket](config, bucketv1.SystemBuckets)
	if err != nil {
		return nil, err
	}
	buckets, err := client.List(ctx, "", metav1.ListOptions{})
	return buckets, kube.Explain(err, bucketv1.SystemBuckets.GroupResource())
}
