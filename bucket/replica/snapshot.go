package replica

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

const snapshotPoll = 100 * time.Millisecond

// withSnapshotRoute serves garage.SnapshotRoute to the daemon. All else goes to the gateway, which also refuses a wrong
// admin token.
func (o options) withSnapshotRoute(gateway http.Handler, root accesskey.Root) http.Handler {
	client := garage.NewLocal(o.adminSocket(), root.AdminToken())
	expected := []byte("Bearer " + root.AdminToken())
	isAdmin := func(r *http.Request) bool {
		return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), expected) == 1
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isSnapshot := r.Method == http.MethodPost && r.URL.Path == garage.SnapshotRoute
		if !isSnapshot || !isAdmin(r) {
			gateway.ServeHTTP(w, r)
			return
		}
		if err := takeSnapshot(r.Context(), client, filepath.Join(metadataDir(o.data), "snapshots")); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

// takeSnapshot returns when a new snapshot in dir is whole. Garage stops waiting for its own snapshot at the RPC timeout,
// and has no call that tells how it ended, so the rest is followed on the disk.
func takeSnapshot(ctx context.Context, client *garage.Client, dir string) error {
	earlier := snapshotsIn(dir)
	if err := client.Snapshot(ctx); !errors.Is(err, garage.ErrRPCTimeout) {
		return err
	}
	begun := false
	return wait.PollUntilContextCancel(ctx, snapshotPoll, true, func(context.Context) (bool, error) {
		for _, database := range snapshotsIn(dir) {
			if slices.Contains(earlier, database) {
				continue
			}
			switch stateOfSnapshot(database) {
			case snapshotWhole:
				return true, nil
			case snapshotWriting:
				begun = true
			case snapshotEmpty:
				if begun {
					return false, fmt.Errorf("the snapshot %s was rolled back; check that the volume has room for a copy of the metadata", database)
				}
			}
		}
		return false, nil
	})
}

func snapshotsIn(dir string) (databases []string) {
	entries, _ := os.ReadDir(dir) // Garage makes the folder with its first snapshot.
	for _, entry := range entries {
		databases = append(databases, filepath.Join(dir, entry.Name(), "db.sqlite"))
	}
	return databases
}

type snapshotState int

const (
	// snapshotEmpty has not begun, or has failed.
	snapshotEmpty snapshotState = iota
	snapshotWriting
	snapshotWhole
)

// stateOfSnapshot relies on SQLite writing the copy in one transaction. Its journal exists until that ends, and only a
// commit leaves a header in the file.
func stateOfSnapshot(database string) snapshotState {
	hadHeader := hasSQLiteHeader(database)
	if _, err := os.Stat(database + "-journal"); err == nil {
		return snapshotWriting
	}
	// The transaction may have begun or ended between two of these reads, so the header must be there both times.
	hasHeader := hasSQLiteHeader(database)
	switch {
	case hadHeader && hasHeader:
		return snapshotWhole
	case hasHeader:
		return snapshotWriting
	}
	return snapshotEmpty
}

func hasSQLiteHeader(path string) bool {
	const magic = "SQLite format 3\x00"
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(magic))
	_, err = io.ReadFull(file, start)
	return err == nil && string(start) == magic
}
