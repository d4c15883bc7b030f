package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/gateway"
	"github.com/platformd/platformd/bucket/internal/integrity"
)

const (
	snapshotPoll = 100 * time.Millisecond
	// snapshotStartTimeout is longer than Garage waits for a connection to its database.
	snapshotStartTimeout = 40 * time.Second
	// snapshotRetry is the least wait after a try that failed, unless the interval is shorter.
	snapshotRetry = time.Minute
	// minCheckRest is the least time between two readings of a database that is under suspicion.
	minCheckRest = 2 * time.Second
)

var (
	// errCopyFailed is a failure that Garage gives no cause for.
	errCopyFailed = errors.New("the copy of the metadata was given up after Garage's RPC timeout")
	errNoRoom     = errors.New("the volume has no room for a copy of the metadata")
)

// snapshotter has Garage copy its database. A copy reads every page, so it is also the test of whether the file is whole.
type snapshotter struct {
	client *garage.Client
	shelf  shelf
	state  *stateFile
	guard  *databaseGuard
	log    *slog.Logger
	// floor is the free space below which the gateway refuses writes.
	floor int64
	// rescheduled is raised when the interval changes.
	rescheduled signal

	// copying is held for a whole copy, since Garage makes one at a time.
	copying *semaphore.Weighted
	// problem says why the last snapshot failed. It is nil after one that did not.
	problem atomic.Pointer[string]
}

// takeWhenDue follows the schedule until ctx ends.
func (s *snapshotter) takeWhenDue(ctx context.Context) {
	var retryAt time.Time
	for {
		state := s.state.get()
		due := integrity.SnapshotDue(state.Since, s.shelf.newest(), state.SnapshotInterval)
		select {
		case <-ctx.Done():
			return
		case <-s.rescheduled:
		case <-time.After(max(time.Until(due), time.Until(retryAt))):
			began := time.Now()
			if err := s.take(ctx); err != nil {
				retryAt = time.Now().Add(min(restAfter(began, snapshotRetry), state.SnapshotInterval))
			}
		}
	}
}

// checkWhenSuspected makes copies that it does not keep, until ctx ends.
func (s *snapshotter) checkWhenSuspected(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.guard.suspected:
		}
		began := time.Now()
		rest := minCheckRest
		err := s.copy(ctx, func(string) error { return nil })
		if err != nil && ctx.Err() == nil {
			s.log.Error("Could not check the metadata", "error", err)
		}
		// A complaint stands until a copy has settled it.
		if errors.Is(err, errNoRoom) && s.guard.complained.Load() {
			s.problem.Store(new("SQLite calls the metadata damaged, which cannot be checked: " + err.Error()))
			s.guard.suspected.raise()
			rest = snapshotRetry
		}
		pause(ctx, restAfter(began, rest))
	}
}

// take returns when a new snapshot is on the shelf.
func (s *snapshotter) take(ctx context.Context) error {
	takenAt := time.Now()
	err := s.copy(ctx, func(database string) error {
		sum, err := readSum(database, io.Discard)
		if err != nil {
			return err
		}
		snapshot := integrity.Snapshot{TakenAt: takenAt, Doubted: s.guard.doubted.Swap(false)}
		return s.shelf.add(database, shelvedSnapshot{Snapshot: snapshot, SHA256: sum})
	})
	switch {
	case err == nil:
		s.problem.Store(nil)
	case ctx.Err() == nil:
		s.log.Error("Could not take a snapshot of the metadata", "error", err)
		s.problem.Store(new(err.Error()))
	}
	return err
}

// copy hands a whole copy to use, and then removes what is left of it.
func (s *snapshotter) copy(ctx context.Context, use func(database string) error) error {
	if err := s.copying.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.copying.Release(1)
	s.clearGarageDir()
	defer s.clearGarageDir()
	if err := s.checkRoom(); err != nil {
		return err
	}
	database, err := copyDatabase(ctx, s.client, s.shelf.garageDir())
	switch {
	case err == nil:
		s.guard.complained.Store(false)
		return use(database)
	case integrity.SQLiteVerdict(err.Error()) != "":
		s.guard.condemnFor(integrity.SQLiteVerdict(err.Error()))
	case errors.Is(err, errCopyFailed) && s.guard.complained.Load():
		s.guard.condemnFor("SQLite says so, and it cannot be copied")
	case errors.Is(err, errCopyFailed):
		// A repair reads much of the database, so Garage logs what SQLite says of a bad page there.
		return errors.Join(err, s.client.Repair(ctx, garage.RepairBlocks))
	}
	return err
}

func (s *snapshotter) clearGarageDir() {
	for _, database := range snapshotsIn(s.shelf.garageDir()) {
		_ = os.RemoveAll(filepath.Dir(database)) // The next copy tries again.
	}
}

// checkRoom asks for twice the copy's size above the floor, since clients write meanwhile. On a full disk Garage loses
// writes that it acknowledges.
func (s *snapshotter) checkRoom() error {
	files, err := readFiles(s.shelf.volume, false)
	if err != nil {
		return err
	}
	volume, err := gateway.MeasureVolume(s.shelf.volume)
	if err == nil && volume.Available < s.floor+2*(files.DatabaseSize+files.LogSize) {
		return errNoRoom
	}
	return err
}

// copyDatabase returns the path of a whole copy in dir, which must have no other. Garage stops waiting for its own copy
// at the RPC timeout, and has no call that tells how it ended, so the rest is followed on the disk.
func copyDatabase(ctx context.Context, client *garage.Client, dir string) (database string, _ error) {
	// A lone replica's Garage waits for five minutes, which is past the client's own limit.
	call, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	if err := client.Snapshot(call); err != nil && !errors.Is(err, garage.ErrRPCTimeout) {
		return "", err
	}
	giveUpAt := time.Now().Add(snapshotStartTimeout)
	for {
		state := snapshotEmpty
		for _, database = range snapshotsIn(dir) {
			state = stateOfSnapshot(database)
		}
		switch {
		case state == snapshotWhole:
			return database, nil
		case state == snapshotWriting:
			giveUpAt = time.Time{} // From now on, an empty file has been rolled back.
		case time.Now().After(giveUpAt):
			return "", errCopyFailed
		}
		if !pause(ctx, snapshotPoll) {
			return "", fmt.Errorf("wait for the copy of the metadata: %w", ctx.Err())
		}
	}
}

func snapshotsIn(dir string) (databases []string) {
	entries, _ := os.ReadDir(dir) // Garage makes the folder with its first snapshot.
	for _, entry := range entries {
		databases = append(databases, filepath.Join(dir, entry.Name(), databaseName))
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
