package replica

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

func TestASnapshotDoesNotDependOnTheRPCTimeout(t *testing.T) {
	n := newNode(t, 3)
	n.rpcTimeout = time.Millisecond
	n.start()
	// Garage refuses a second snapshot within the same second, so each of these may take a few tries.
	sandboxtest.Eventually(t, func() error {
		if err := n.keeper.client.Snapshot(t.Context()); !errors.Is(err, garage.ErrRPCTimeout) {
			return fmt.Errorf("the snapshot did not outlast the timeout: %w", err)
		}
		return nil
	})
	require.ErrorContains(t, garage.New(n.server.URL, "a wrong token", n.server.Client().Transport).SnapshotAndWait(t.Context()), "from the gateway")

	asked := time.Now()
	sandboxtest.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		return n.client.SnapshotAndWait(ctx)
	})
	newest := n.keeper.shelf.list()[0]
	require.True(t, newest.TakenAt.After(asked))
	content, err := os.ReadFile(filepath.Join(newest.dir, databaseName))
	require.NoError(t, err)
	require.Contains(t, string(content), "bucket_v2")
}

func TestSnapshotsKeepTheirScheduleOverARestart(t *testing.T) {
	n := newNode(t, 1)
	n.start()
	require.Zero(t, n.report().Snapshot, "an empty store is not worth one")
	_, err := n.client.Integrity(t.Context(), garage.IntegritySettings{SnapshotInterval: 100 * time.Millisecond})
	require.NoError(t, err)
	n.stop()

	for range 3 {
		before := n.keeper.shelf.newest()
		n.start()
		sandboxtest.Eventually(t, func() error {
			if !n.report().Snapshot.After(before) {
				return errors.New("there is no new snapshot")
			}
			return nil
		})
		n.stop()
	}
	require.Len(t, n.keeper.shelf.list(), 2)
}

func TestTheSnapshotsOfAnEarlierReleaseAreTakenOver(t *testing.T) {
	s := shelf{t.TempDir()}
	for name, content := range map[string]string{
		"2026-01-01T00:00:00Z": "SQLite format 3\x00 older",
		"2026-01-01T06:00:00Z": "SQLite format 3\x00 newer",
		"2026-01-01T12:00:00Z": "", // It has failed.
	} {
		require.NoError(t, os.MkdirAll(filepath.Join(s.garageDir(), name), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(s.garageDir(), name, databaseName), []byte(content), 0o600))
	}
	require.NoError(t, os.WriteFile(nodeKeyFile(s.volume), []byte("key"), 0o600))
	require.NoError(t, s.adopt())

	restored, err := s.restore(time.Now())
	require.NoError(t, err)
	require.Equal(t, garage.Restored{Snapshot: time.Date(2026, 1, 1, 6, 0, 0, 0, time.UTC)}, restored)
	content, err := os.ReadFile(databaseFile(s.volume))
	require.NoError(t, err)
	require.Contains(t, string(content), "newer")
}

func TestTheStateOfASnapshot(t *testing.T) {
	const header, blank = "SQLite format 3\x00 and pages", "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00 and pages"
	for name, test := range map[string]struct {
		files map[string]string
		want  snapshotState
	}{
		"nothing is written yet":    {nil, snapshotEmpty},
		"pages are being written":   {map[string]string{"db": blank, "db-journal": ""}, snapshotWriting},
		"the commit is under way":   {map[string]string{"db": header, "db-journal": ""}, snapshotWriting},
		"the commit has ended":      {map[string]string{"db": header}, snapshotWhole},
		"the write was rolled back": {map[string]string{"db": ""}, snapshotEmpty},
	} {
		dir := t.TempDir()
		for file, content := range test.files {
			require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(content), 0o600))
		}
		require.Equal(t, test.want, stateOfSnapshot(filepath.Join(dir, "db")), name)
	}
}

func TestALoneReplicaKeepsGaragesLongTimeouts(t *testing.T) {
	require.Empty(t, options{factor: 1, rpcTimeout: DefaultRPCTimeout}.timeoutSettings())
}
