package replica

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/platformd/platformd/bucket/internal/atomicfile"
	"github.com/platformd/platformd/bucket/internal/integrity"
)

const (
	snapshotFormat   = 1
	snapshotNoteName = "snapshot.json"
	// folderTime names a folder for a time, in a form that sorts and that every filesystem takes.
	folderTime = "20060102T150405.000Z"
)

// shelvedSnapshot is a folder with a copy of the database, the node's key, and this as snapshot.json.
type shelvedSnapshot struct {
	Format int `json:"format"`
	integrity.Snapshot
	// SHA256 is that of the copy. It is empty if Garage took the snapshot by itself.
	SHA256 string `json:"sha256,omitempty"`

	dir string
}

// shelf keeps a volume's snapshots out of Garage's own folder for them. There, a try that fails counts as a snapshot, so two
// of those and one success push out all that were whole.
type shelf struct{ volume string }

func (s shelf) dir() string       { return filepath.Join(s.volume, "snapshots") }
func (s shelf) garageDir() string { return filepath.Join(metadataDir(s.volume), "snapshots") }

// list returns the snapshots, newest first.
func (s shelf) list() []shelvedSnapshot {
	entries, _ := os.ReadDir(s.dir()) // The folder is made with the first snapshot.
	var snapshots []shelvedSnapshot
	for _, entry := range entries {
		snapshot := shelvedSnapshot{dir: filepath.Join(s.dir(), entry.Name())}
		text, err := os.ReadFile(filepath.Join(snapshot.dir, snapshotNoteName))
		if err == nil && json.Unmarshal(text, &snapshot) == nil && snapshot.Format == snapshotFormat {
			snapshots = append(snapshots, snapshot)
		}
	}
	slices.SortFunc(snapshots, func(a, b shelvedSnapshot) int { return b.TakenAt.Compare(a.TakenAt) })
	return snapshots
}

// newest returns the zero time if there is no snapshot.
func (s shelf) newest() time.Time {
	if snapshots := s.list(); len(snapshots) > 0 {
		return snapshots[0].TakenAt
	}
	return time.Time{}
}

// adopt takes in the snapshots that Garage took by itself, under an earlier release. Garage must not be running.
func (s shelf) adopt() error {
	for _, database := range snapshotsIn(s.garageDir()) {
		takenAt, err := time.Parse(time.RFC3339, filepath.Base(filepath.Dir(database)))
		if err != nil || stateOfSnapshot(database) != snapshotWhole {
			continue
		}
		if err := s.add(database, shelvedSnapshot{Snapshot: integrity.Snapshot{TakenAt: takenAt}}); err != nil {
			return err
		}
	}
	return nil
}

// add moves a whole copy onto the shelf, and only then drops the snapshots that are no longer needed.
func (s shelf) add(database string, snapshot shelvedSnapshot) error {
	snapshot.Format = snapshotFormat
	dir := filepath.Join(s.dir(), snapshot.TakenAt.UTC().Format(folderTime))
	note, err := json.Marshal(snapshot)
	if err := errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	// Without its key a node would come back as a stranger. The key is gone already if the whole folder was damaged.
	if _, err := copyFile(nodeKeyFile(s.volume), filepath.Join(dir, nodeKeyName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(syncPath(database), os.Rename(database, filepath.Join(dir, databaseName))); err != nil {
		return err
	}
	// The note makes it a snapshot, so it comes last.
	if err := atomicfile.Write(filepath.Join(dir, snapshotNoteName), note); err != nil {
		return err
	}
	if err := errors.Join(syncPath(dir), syncPath(s.dir())); err != nil {
		return err
	}
	return s.prune()
}

// prune also removes what a kill has left half made.
func (s shelf) prune() error {
	shelved := s.list()
	snapshots := make([]integrity.Snapshot, len(shelved))
	for i, snapshot := range shelved {
		snapshots[i] = snapshot.Snapshot
	}
	entries, err := os.ReadDir(s.dir())
	if err != nil || len(shelved) == 0 {
		return err
	}
	kept := []string{shelved[0].dir, shelved[integrity.KeptSnapshot(snapshots)].dir}
	for _, entry := range entries {
		if dir := filepath.Join(s.dir(), entry.Name()); !slices.Contains(kept, dir) {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}

// copyFile returns the SHA-256 of what it has written to the disk.
func copyFile(from, to string) (sum string, _ error) {
	if _, err := os.Stat(from); err != nil {
		return "", err
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", err
	}
	sum, err = readSum(from, target)
	return sum, errors.Join(err, target.Sync(), target.Close())
}

// readSum returns the SHA-256 of a file, whose content it also writes to out.
func readSum(path string, out io.Writer) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(hash, out), file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// syncPath takes a file or a folder.
func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
