package replica

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/integrity"
)

const (
	databaseName = "db.sqlite"
	nodeKeyName  = "node_key"
	// maxLineBytes is how much of a line of Garage's output is looked at.
	maxLineBytes = 16 << 10
)

func databaseFile(volume string) string { return filepath.Join(metadataDir(volume), databaseName) }
func nodeKeyFile(volume string) string  { return filepath.Join(metadataDir(volume), nodeKeyName) }

// readFiles fails if it cannot tell whether a file exists, as for want of a permission.
func readFiles(volume string, hasSnapshot bool) (integrity.Files, error) {
	var errs []error
	stat := func(path string) (size int64, exists bool) {
		info, err := os.Stat(path)
		if err == nil {
			return info.Size(), true
		}
		if !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
		return 0, false
	}
	files := integrity.Files{HasSnapshot: hasSnapshot}
	files.DatabaseSize, files.HasDatabase = stat(databaseFile(volume))
	files.LogSize, _ = stat(databaseFile(volume) + "-wal")
	_, files.HasNodeKey = stat(nodeKeyFile(volume))
	_, files.HasLayout = stat(filepath.Join(metadataDir(volume), "cluster_layout"))
	return files, errors.Join(errs...)
}

// databaseGuard decides whether Garage may run on the database. It acts only on proof, since a member that it calls
// damaged is replaced or rolled back.
type databaseGuard struct {
	volume string
	state  *stateFile
	// damaged is raised when the proof is in.
	damaged signal
	// suspected asks for the whole database to be read.
	suspected signal
	// complained is set when SQLite has called the file damaged since it was last read whole.
	complained atomic.Bool
	// doubted is set when Garage has failed to read a row since the last snapshot.
	doubted atomic.Bool
}

// condemn takes the rest of a sentence that starts with "the database".
func (g *databaseGuard) condemn(cause string) {
	g.state.update(func(s *integrityState) {
		if !s.isDamaged() {
			s.Damage = garage.MetadataDamage{Cause: cause, FoundAt: time.Now()}
		}
	})
	g.damaged.raise()
}

func (g *databaseGuard) condemnFor(verdict string) { g.condemn("is corrupt (" + verdict + ")") }

// watchFile follows the file that Garage has open, until ctx ends. Garage works on in a file that was deleted, and all
// that it acknowledges from then on is gone when it ends.
func (g *databaseGuard) watchFile(ctx context.Context) {
	var opened fs.FileInfo
	for {
		info, err := os.Stat(databaseFile(g.volume))
		if opened == nil {
			opened = info
		}
		looksWrong := err == nil && (info.Size() < opened.Size() || !hasSQLiteHeader(databaseFile(g.volume)))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			g.condemn("is gone")
		case err != nil:
		case looksWrong && !os.SameFile(opened, info): // On some network filesystems a file's number changes by itself.
			g.condemn("was replaced by another file while it was open")
		case info.Size() == 0:
			g.condemn("is an empty file")
		case looksWrong:
			g.suspected.raise() // The write-ahead log may have the pages.
		}
		if err == nil {
			opened = info
		}
		if !pause(ctx, checkInterval) {
			return
		}
	}
}

// garageOutput passes on what one run of Garage writes, and looks in it for signs of damage.
type garageOutput struct {
	out      io.Writer
	guard    *databaseGuard
	badBlock signal
	// answered is set once Garage has answered a request. Until then no line can quote a client.
	answered atomic.Bool

	line []byte
	// lastVerdict is SQLite's, if Garage wrote it outside its log, as it does when it ends.
	lastVerdict string
	verdictAt   time.Time
}

// lastWords returns the verdict for which Garage has ended at this time, or nothing.
func (o *garageOutput) lastWords(ended time.Time) string {
	if ended.Sub(o.verdictAt) > time.Minute {
		return ""
	}
	return o.lastVerdict
}

func (o *garageOutput) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		o.line = append(o.line, piece[:min(len(piece), maxLineBytes-len(o.line))]...)
		if piece[len(piece)-1] == '\n' {
			o.read(string(o.line))
			o.line = o.line[:0]
		}
	}
	_, _ = o.out.Write(p) // Garage must not stop for a log that cannot be written.
	return len(p), nil
}

func (o *garageOutput) read(line string) {
	sign := integrity.ReadLine(line)
	switch {
	case sign == integrity.BadBlock:
		o.badBlock.raise()
	case sign == integrity.BadRow:
		o.guard.doubted.Store(true)
	case sign == integrity.LastWords:
		o.lastVerdict, o.verdictAt = integrity.SQLiteVerdict(line), time.Now()
	case sign == integrity.FailedOpen && !o.answered.Load():
		// Garage would go on trying for half a minute.
		o.guard.condemnFor(integrity.SQLiteVerdict(line))
	case sign == integrity.FailedOpen, sign == integrity.BadPage:
		o.guard.complained.Store(true)
		o.guard.doubted.Store(true)
		o.guard.suspected.raise()
	}
}
