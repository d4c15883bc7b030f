package gateway

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

const (
	// maxRevocationBytes bounds one message of the daemon. It is room for 800,000 keys.
	maxRevocationBytes = 64 << 20
	// keptAfterExpiry outlasts the stall timeout, so that a transfer cannot pause until its key is forgotten.
	keptAfterExpiry = 5 * time.Minute
)

// revokedKeys is this gateway's copy of the revocations in all ledgers. Every daemon replica sends them, and the list
// only grows until its keys expire, so the order of their messages does not matter.
type revokedKeys struct {
	file revokedFile
	// run is new at each start. It tells a daemon that what it sent before may be gone.
	run string
	// expiries has each key's expiry by its id. The map is replaced, never changed, so requests read it with no lock.
	expiries atomic.Pointer[map[string]time.Time]

	// informed is closed once a daemon has sent its whole list. Without a daemon, the wait for that ends at waitUntil.
	informed     chan struct{}
	markInformed func()
	waitUntil    time.Time

	mu sync.Mutex
	// unsaved says that the file lacks some keys.
	unsaved bool
}

func newRevokedKeys(file revokedFile, wait time.Duration, log *slog.Logger) *revokedKeys {
	now := time.Now()
	k := &revokedKeys{file: file, run: rand.Text(), informed: make(chan struct{}), waitUntil: now.Add(wait)}
	k.markInformed = sync.OnceFunc(func() { close(k.informed) })
	ids, err := file.load()
	if err != nil {
		// The file is only a copy, so it is no reason to keep every bucket down.
		log.Error("Cannot read the list of revoked keys; the daemon will send it again", "error", err)
	}
	k.expiries.Store(new(withRevoked(nil, ids, now)))
	return k
}

// withRevoked returns the known keys and the new ones, less those that expired a while ago.
func withRevoked(known map[string]time.Time, ids []string, now time.Time) map[string]time.Time {
	next := make(map[string]time.Time, len(known)+len(ids))
	maps.Copy(next, known)
	for _, id := range ids {
		// An id that does not parse opens nothing here in any case.
		if claims, err := accesskey.Parse(id); err == nil {
			next[id] = claims.Expiry
		}
	}
	maps.DeleteFunc(next, func(_ string, expiry time.Time) bool { return now.Sub(expiry) > keptAfterExpiry })
	return next
}

func (k *revokedKeys) has(id string) bool {
	_, revoked := (*k.expiries.Load())[id]
	return revoked
}

// add refuses the keys from now on, even if it fails to store them.
func (k *revokedKeys) add(ids []string, now time.Time) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if slices.ContainsFunc(ids, func(id string) bool { return !k.has(id) }) {
		k.expiries.Store(new(withRevoked(*k.expiries.Load(), ids, now)))
		k.unsaved = true
	}
	if !k.unsaved {
		return nil
	}
	if err := k.file.save(slices.Sorted(maps.Keys(*k.expiries.Load()))); err != nil {
		return fmt.Errorf("the keys are refused, but the list could not be stored: %w", err)
	}
	k.unsaved = false
	return nil
}

// isAwaited reports whether the gateway has just started, and may lack keys that were revoked while it was down.
func (k *revokedKeys) isAwaited(now time.Time) bool {
	select {
	case <-k.informed:
		return false
	default:
		return now.Before(k.waitUntil)
	}
}

// await holds a request back while the list is awaited.
func (k *revokedKeys) await(ctx context.Context, now time.Time) error {
	if !k.isAwaited(now) {
		return nil
	}
	select {
	case <-k.informed:
	case <-time.After(k.waitUntil.Sub(now)):
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// ServeHTTP takes a message of the daemon. The caller has checked the admin token.
func (k *revokedKeys) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message garage.Revocations
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRevocationBytes)).Decode(&message); err != nil {
		writeJSON(w, http.StatusBadRequest, garage.Error{Code: "InvalidRequest", Message: "the body is not a list of revoked keys: " + err.Error()})
		return
	}
	err := k.add(message.Keys, time.Now())
	if message.Run == k.run {
		k.markInformed()
	}
	if err != nil {
		writeJSON(w, http.StatusInternalServerError, garage.Error{Code: "InternalError", Message: err.Error()})
		return
	}
	writeJSON(w, http.StatusOK, garage.Revocations{Run: k.run})
}
