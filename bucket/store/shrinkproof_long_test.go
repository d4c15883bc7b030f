//go:build long

package store_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

// The member that stays is connected and healthy, and has as many rows as the others. Only the failed calls show that it
// lacks something.
func TestThreeDoNotBecomeOneThatMissedAnOverwriteAndADeletion(t *testing.T) {
	s := newSite(t, "--store-replicas=3")
	s.writer.Verify()
	onKeeper := func(statements string) {
		database := filepath.Join(s.Node.ClaimDir(daemon.DefaultNamespace, member(0)), "meta", "db.sqlite")
		output, err := exec.CommandContext(t.Context(), sandboxtest.Program(t, "sqlite3"), "-bail", "-cmd", ".timeout 20000", database, statements).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	first, other := s.Through(s.bucket, 0), s.Through(s.bucket, 1)
	first.MustWrite("overwritten", []byte("old"))
	first.MustWrite("deleted", []byte("old"))

	onKeeper(`CREATE TRIGGER no_insert BEFORE INSERT ON tree_object_COLON_table BEGIN SELECT RAISE(ABORT, 'refused'); END;
		CREATE TRIGGER no_update BEFORE UPDATE ON tree_object_COLON_table BEGIN SELECT RAISE(ABORT, 'refused'); END`)
	content := sandboxtest.Noise("new", 1_100_000)
	other.MustWrite("overwritten", content)
	_, err := other.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: other.Bucket, Key: new("deleted")})
	require.NoError(t, err)

	s.restart("--store-replicas=1", "--store-shrink-timeout=40s")
	s.await(v1alpha1.ConditionMigrationReady, "False/GaveUp: .*is compared with the other replicas")

	onKeeper("DROP TRIGGER no_insert; DROP TRIGGER no_update")
	s.restart("--store-shrink-timeout=10m")
	s.awaitMembers("standard", 0)
	s.bucket.Requires("overwritten", content)
	_, err = s.bucket.Read(t.Context(), "deleted")
	require.ErrorContains(t, err, "NoSuchKey")
}
