package gateway

import (
	"crypto/rand"
	"strconv"
	"strings"
	"sync"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

// writeLog remembers which buckets changed, so that the daemon need not ask
// Garage about idle ones. Reading it changes nothing: a reader that crashes,
// or a second one, misses no change.
type writeLog struct {
	// processID tells this process's cursors from those of an earlier one.
	processID string

	mu       sync.Mutex
	sequence uint64
	last     map[accesskey.BucketID]uint64
}

func newWriteLog() *writeLog {
	return &writeLog{processID: rand.Text(), last: map[accesskey.BucketID]uint64{}}
}

func (l *writeLog) record(id accesskey.BucketID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sequence++
	l.last[id] = l.sequence
}

func (l *writeLog) forget(id accesskey.BucketID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.last, id)
}

func (l *writeLog) since(cursor string) garage.Written {
	digits, ours := strings.CutPrefix(cursor, l.processID+".")
	seen, err := strconv.ParseUint(digits, 10, 64)
	written := garage.Written{Reset: !ours || err != nil}

	l.mu.Lock()
	defer l.mu.Unlock()
	for id, sequence := range l.last {
		if written.Reset || sequence > seen {
			written.Buckets = append(written.Buckets, id)
		}
	}
	written.Cursor = l.processID + "." + strconv.FormatUint(l.sequence, 10)
	return written
}
