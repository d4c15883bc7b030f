//go:build long

package bucket_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// bucketTables stops Garage between two writes to its tables of buckets and aliases. That leaves what a kill would, but
// at a chosen point.
type bucketTables struct {
	t        *testing.T
	database string
	daemon   *sandbox.Daemon
}

func (b *bucketTables) execute(statements string) {
	b.t.Helper()
	sqlite := exec.CommandContext(b.t.Context(), sandboxtest.Program(b.t, "sqlite3"), "-bail", "-cmd", ".timeout 20000", b.database, statements)
	output, err := sqlite.CombinedOutput()
	require.NoError(b.t, err, "%s", output)
}

func (b *bucketTables) installTriggers() {
	b.execute("CREATE TABLE cut (writes_left)")
	for _, table := range []string{"tree_bucket_v2_COLON_table", "tree_bucket_alias_COLON_table"} {
		for _, write := range []string{"INSERT", "UPDATE"} {
			b.execute(fmt.Sprintf(`CREATE TRIGGER cut_%[1]s_%[2]s BEFORE %[1]s ON %[2]s BEGIN
				SELECT RAISE(ABORT, 'cut short') FROM cut WHERE writes_left = 0;
				UPDATE cut SET writes_left = writes_left - 1;
			END`, write, table))
		}
	}
}

// cutAfter starts a change, and reports whether it was cut short. Writes fail from then until resume.
func (b *bucketTables) cutAfter(writes int, start func(), isDone func() bool) (wasCut bool) {
	b.execute(fmt.Sprintf("INSERT INTO cut VALUES (%d)", writes))
	failures := func() int { return strings.Count(b.daemon.Log(), "cut short") }
	before := failures()
	start()
	sandboxtest.Eventually(b.t, func() error {
		if wasCut = failures() > before; wasCut || isDone() {
			return nil
		}
		return fmt.Errorf("after %d writes the change has neither failed nor ended", writes)
	})
	return wasCut
}

func (b *bucketTables) resume() { b.execute("DELETE FROM cut") }

func TestNothingIsLeftOrStuckWhereverGarageStopsInMakingOrDeletingABucket(t *testing.T) {
	for _, test := range []struct {
		name string
		// round takes the SystemBucket logs from absent to deleted.
		round func(s *sandboxtest.Space, tables *bucketTables, writes int) (wasCut bool)
	}{
		{"making", func(s *sandboxtest.Space, tables *bucketTables, writes int) bool {
			wasCut := tables.cutAfter(writes, func() { s.PutBucket("logs", "64Mi") }, func() bool { return isReady(s) })
			tables.resume()
			requireUsable(s)
			awaitStoredBuckets(s, 2)
			s.Delete(buckets, "logs")
			return wasCut
		}},
		{"making one that is deleted meanwhile", func(s *sandboxtest.Space, tables *bucketTables, writes int) bool {
			wasCut := tables.cutAfter(writes, func() { s.PutBucket("logs", "64Mi") }, func() bool { return isReady(s) })
			s.Delete(buckets, "logs")
			tables.resume()
			return wasCut
		}},
		{"deleting", func(s *sandboxtest.Space, tables *bucketTables, writes int) bool {
			requireUsable(s)
			wasCut := tables.cutAfter(writes, func() { s.Delete(buckets, "logs") }, func() bool { return len(s.List(buckets)) == 1 })
			tables.resume()
			return wasCut
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			cluster := sandboxtest.New(t, sandbox.Options{})
			tables := &bucketTables{t: t, daemon: cluster.Daemon(t, daemonArgs...)}
			s := cluster.Space(t)
			s.Bucket("bystander", "64Mi")
			databases, err := filepath.Glob(filepath.Join(cluster.Dir, "volumes", "*", "*", "*", "db.sqlite"))
			require.NoError(t, err)
			require.Len(t, databases, 1)
			tables.database = databases[0]
			tables.installTriggers()

			writes := 0
			for wasCut := true; wasCut; writes++ {
				t.Logf("cut after %d writes", writes)
				wasCut = test.round(s, tables, writes)
				s.AwaitGone(buckets, "logs")
				awaitStoredBuckets(s, 1)
			}
			require.Greater(t, writes, 10, "the triggers have missed writes")
			requireUsable(s)
		})
	}
}

func isReady(s *sandboxtest.Space) bool {
	return s.Get(buckets, "logs", `{.status.conditions[?(@.type=="Ready")].status}`) == "True"
}

func requireUsable(s *sandboxtest.Space) { s.Bucket("logs", "64Mi").MustWrite("object", hello) }

func awaitStoredBuckets(s *sandboxtest.Space, count int) {
	sandboxtest.Eventually(s.T, func() error {
		stored, err := s.Garage(s.T).ListBuckets(s.T.Context())
		if err == nil && len(stored) != count {
			return fmt.Errorf("the store should have %d buckets, and has %v", count, stored)
		}
		return err
	})
}
