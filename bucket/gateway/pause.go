package gateway

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path"
	"regexp"
	"sync"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/atomicfile"
	"github.com/platformd/platformd/bucket/internal/s3error"
)

const (
	// pauseLease is how long writes stay refused after the daemon has gone silent.
	pauseLease = time.Minute
	sealFormat = 1
)

var (
	errOrderOvertaken = errors.New("the order is older than one that was carried out")
	errPauseBroken    = errors.New("the pause has ended meanwhile, or a write is still under way")
)

// pause refuses writes while three replicas become one. The steps are in internal/topology/shrink.go.
type pause struct {
	// file exists while the pause is sealed.
	file string

	mu       sync.Mutex
	id       string
	until    time.Time
	sealed   bool
	revision int64
	writing  int
}

// sealRecord is the file's content.
type sealRecord struct {
	Format   int   `json:"format"`
	Revision int64 `json:"revision"`
}

// IsSealed reports whether a gateway with this PauseFile has been told to take no write until further notice.
func IsSealed(pauseFile string) bool {
	_, err := os.Stat(pauseFile)
	return err == nil
}

func newPause(file string) *pause {
	p := &pause{file: file}
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return p
	}
	// A seal that cannot be read still holds. Any daemon may then end it.
	var record sealRecord
	_ = json.Unmarshal(text, &record)
	p.id, p.sealed, p.revision = rand.Text(), true, record.Revision
	return p
}

// lapse needs mu.
func (p *pause) lapse(now time.Time) {
	if !p.sealed && now.After(p.until) {
		p.id = ""
	}
}

// beginWrite must be followed by endWrite, unless it refuses.
func (p *pause) beginWrite(now time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lapse(now); p.id != "" {
		return s3error.Unavailable("The store takes no writes while its three replicas become one. Try again shortly.")
	}
	p.writing++
	return nil
}

func (p *pause) endWrite() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writing--
}

func (p *pause) state(now time.Time) garage.Pause {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lapse(now)
	return garage.Pause{ID: p.id, Writing: p.writing}
}

func (p *pause) obey(order garage.PauseOrder, now time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if order.Revision < p.revision {
		return errOrderOvertaken
	}
	p.lapse(now)
	p.revision = order.Revision
	switch order.Action {
	case garage.PauseHold:
		if p.id == "" {
			p.id = rand.Text()
		}
		p.until = now.Add(pauseLease)
		return nil
	case garage.PauseSeal:
		return p.seal(order)
	case garage.PauseEnd:
		return p.end()
	}
	return errors.New("the action " + string(order.Action) + " is unknown")
}

func (p *pause) seal(order garage.PauseOrder) error {
	if p.file == "" {
		return errors.New("the gateway has no file for a seal")
	}
	if p.id == "" || p.id != order.ID || p.writing > 0 {
		return errPauseBroken
	}
	// It is set first, since the file may exist after an error.
	p.sealed = true
	text, _ := json.Marshal(sealRecord{Format: sealFormat, Revision: order.Revision}) // Integers always encode.
	return atomicfile.Write(p.file, text)
}

func (p *pause) end() error {
	if err := os.Remove(p.file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	p.id, p.sealed = "", false
	return nil
}

// ServeHTTP takes a garage.PauseOrder.
func (p *pause) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var order garage.PauseOrder
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&order); err != nil {
		writeJSON(w, http.StatusBadRequest, garage.Error{Code: "InvalidRequest", Message: err.Error()})
		return
	}
	if err := p.obey(order, time.Now()); err != nil {
		writeJSON(w, http.StatusConflict, garage.Error{Code: "Conflict", Message: err.Error()})
		return
	}
	writeJSON(w, http.StatusOK, p.state(time.Now()))
}

// aboutTables matches the admin calls whose POST changes a table, such as CreateBucket and ImportKey.
var aboutTables = regexp.MustCompile("Bucket|Key|Upload|Purge")

// guardAdmin counts and refuses the admin calls that write, as S3's writes are.
func (p *pause) guardAdmin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && aboutTables.MatchString(path.Base(r.URL.Path)) {
			if err := p.beginWrite(time.Now()); err != nil {
				writeJSON(w, http.StatusServiceUnavailable, garage.Error{Code: "ServiceUnavailable", Message: s3error.From(err).Message})
				return
			}
			defer p.endWrite()
		}
		next.ServeHTTP(w, r)
	})
}
