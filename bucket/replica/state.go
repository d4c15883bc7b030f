package replica

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/atomicfile"
)

const stateFormat = 1

// DefaultSnapshotInterval holds until a daemon gives the replica another.
const DefaultSnapshotInterval = 6 * time.Hour

// integrityState is the file integrity.json, beside Garage's folders. With it the schedules outlast a restart.
type integrityState struct {
	Format           int           `json:"format"`
	Since            time.Time     `json:"since"`
	SnapshotInterval time.Duration `json:"snapshotInterval"`
	Scrubs           garage.Scrubs `json:"scrubs"`
	// UrgentScrub is about the latest one.
	UrgentScrub      bool  `json:"urgentScrub,omitempty"`
	CorruptionsFound int64 `json:"corruptionsFound"`
	// Damage is stored because Garage starts well on a database with a bad page.
	Damage garage.MetadataDamage `json:"damage,omitzero"`
}

func (s integrityState) isDamaged() bool { return s.Damage.Cause != "" }

// startScrub ends any scrub that runs.
func (s *integrityState) startScrub(urgent bool) {
	s.Scrubs.Started++
	s.Scrubs.StartedAt = time.Now()
	s.UrgentScrub = urgent
}

// stateFile holds the state in memory too, so a replica goes on when its disk is full.
type stateFile struct {
	path string
	log  *slog.Logger

	mu    sync.Mutex
	state integrityState
}

// openState starts afresh on a new volume, and if the file is damaged: all in it can be found out again.
func openState(volume string, isUsed bool, log *slog.Logger) (*stateFile, error) {
	f := &stateFile{path: filepath.Join(volume, "integrity.json"), log: log}
	text, err := os.ReadFile(f.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	err = json.Unmarshal(text, &f.state)
	if f.state.Format > stateFormat {
		return nil, fmt.Errorf("%s was written by a newer platformd; run that version", f.path)
	}
	if err == nil && isUsed && f.state.Format == stateFormat && f.state.SnapshotInterval > 0 {
		return f, nil
	}
	since := time.Now()
	if key, err := os.Stat(nodeKeyFile(volume)); err == nil {
		since = key.ModTime()
	}
	f.update(func(s *integrityState) {
		*s = integrityState{Format: stateFormat, Since: since, SnapshotInterval: DefaultSnapshotInterval}
	})
	return f, nil
}

func (f *stateFile) get() integrityState {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state
}

// update writes the file only if the state changes, and returns the new state.
func (f *stateFile) update(change func(*integrityState)) integrityState {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.state
	change(&f.state)
	if f.state == before {
		return f.state
	}
	text, err := json.Marshal(f.state)
	if err == nil {
		err = atomicfile.Write(f.path, text)
	}
	if err != nil {
		f.log.Warn("Could not store the state of scrubs and snapshots", "error", err)
	}
	return f.state
}
