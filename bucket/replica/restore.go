package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/platformd/platformd/bucket/garage"
)

var errBadSnapshot = errors.New("it is damaged too")

// restore puts the newest snapshot that is whole in place of the database, and keeps that beside it. Garage must not be
// running. It can be killed at any point and called again.
func (s shelf) restore(now time.Time) (garage.Restored, error) {
	var restored garage.Restored
	for _, snapshot := range s.list() {
		staged, err := s.stage(snapshot)
		if errors.Is(err, errBadSnapshot) {
			restored.Skipped = append(restored.Skipped, fmt.Sprintf("the snapshot of %s was passed over: %v", snapshot.TakenAt.UTC().Format(time.RFC3339), err))
			continue
		}
		if err != nil {
			return restored, fmt.Errorf("copy the snapshot, which needs as much free room as it is large: %w", err)
		}
		restored.Snapshot = snapshot.TakenAt
		if restored.KeptIn, err = s.setAside(now); err != nil {
			return restored, fmt.Errorf("move the damaged database aside: %w", err)
		}
		if err := s.restoreNodeKey(snapshot); err != nil {
			return restored, err
		}
		return restored, errors.Join(os.Rename(staged, databaseFile(s.volume)), syncPath(metadataDir(s.volume)))
	}
	return restored, errors.New(strings.Join(append(restored.Skipped, "the volume has no snapshot that can be used"), "; "))
}

// stage copies a snapshot next to the database, and checks it on the way.
func (s shelf) stage(snapshot shelvedSnapshot) (staged string, _ error) {
	source := filepath.Join(snapshot.dir, databaseName)
	if !hasSQLiteHeader(source) {
		return "", errBadSnapshot
	}
	if err := os.MkdirAll(metadataDir(s.volume), 0o700); err != nil {
		return "", err
	}
	staged = databaseFile(s.volume) + ".new"
	sum, err := copyFile(source, staged)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == source {
		err = fmt.Errorf("%w: %w", errBadSnapshot, failure)
	}
	if err == nil && snapshot.SHA256 != "" && sum != snapshot.SHA256 {
		err = errBadSnapshot
	}
	if err != nil {
		_ = os.Remove(staged) // It takes room.
		return "", err
	}
	return staged, nil
}

// setAside takes the write-ahead log along, which SQLite would otherwise apply to the restored file. It returns the folder
// within the volume, or nothing if there was no file to keep.
func (s shelf) setAside(now time.Time) (keptIn string, _ error) {
	dir := filepath.Join(metadataDir(s.volume), "damaged-"+now.UTC().Format(folderTime))
	for _, suffix := range []string{"", "-wal", "-shm"} {
		file := databaseFile(s.volume) + suffix
		if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.Rename(file, filepath.Join(dir, databaseName+suffix))); err != nil {
			return "", err
		}
		keptIn, _ = filepath.Rel(s.volume, dir) // It is in there.
	}
	return keptIn, syncPath(metadataDir(s.volume))
}

func (s shelf) restoreNodeKey(snapshot shelvedSnapshot) error {
	if _, err := os.Stat(nodeKeyFile(s.volume)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	staged := nodeKeyFile(s.volume) + ".new"
	if _, err := copyFile(filepath.Join(snapshot.dir, nodeKeyName), staged); err != nil {
		return fmt.Errorf("restore the node's key: %w", err)
	}
	return os.Rename(staged, nodeKeyFile(s.volume))
}
