package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/accesskey"
)

// startGarage runs a real Garage, which has no layout, until the test ends.
func startGarage(t *testing.T, rpcTimeout time.Duration) (options, accesskey.Root) {
	scratch, err := os.MkdirTemp("", "pd") // The test's own folder has too long a path for a socket.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(scratch) })
	o := options{
		// Sandboxes use no address that ends above 250.
		address: netip.AddrFrom4([4]byte{127, byte(1 + rand.N(250)), byte(rand.N(250)), 251}),
		garage:  sandboxtest.Program(t, "garage"), data: t.TempDir(), scratch: scratch, factor: 3, rpcTimeout: rpcTimeout,
	}
	require.NoError(t, errors.Join(prepareVolume(o.data, o.factor), o.writeConfig()))
	root, ended := accesskey.NewRoot(), make(chan error)
	go func() { ended <- o.superviseGarage(t.Context(), root, slog.New(slog.DiscardHandler)) }()
	t.Cleanup(func() { require.NoError(t, <-ended) })
	return o, root
}

func TestASnapshotDoesNotDependOnTheRPCTimeout(t *testing.T) {
	o, root := startGarage(t, time.Millisecond)
	dir := filepath.Join(metadataDir(o.data), "snapshots")
	local := garage.NewLocal(o.adminSocket(), root.AdminToken())
	// Garage refuses a second snapshot within the same second, so each of these may take a few tries.
	sandboxtest.Eventually(t, func() error {
		if err := local.Snapshot(t.Context()); !errors.Is(err, garage.ErrRPCTimeout) {
			return fmt.Errorf("the snapshot did not outlast the timeout: %w", err)
		}
		return nil
	})

	server := httptest.NewServer(o.withSnapshotRoute(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "from the gateway", http.StatusForbidden)
	}), root))
	defer server.Close()
	require.ErrorContains(t, garage.New(server.URL, "a wrong token", server.Client().Transport).SnapshotAndWait(t.Context()), "from the gateway")

	var earlier []string
	sandboxtest.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		earlier = snapshotsIn(dir)
		return garage.New(server.URL, root.AdminToken(), server.Client().Transport).SnapshotAndWait(ctx)
	})
	newest := slices.Max(snapshotsIn(dir))
	require.NotContains(t, earlier, newest)
	require.NoFileExists(t, newest+"-journal")
	content, err := os.ReadFile(newest)
	require.NoError(t, err)
	require.Contains(t, string(content), "bucket_v2")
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
