package gateway

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/writelock"
)

const (
	// exclusiveWait is short, because a conditional write's client knows how to try again.
	exclusiveWait = 5 * time.Second
	sharedWait    = 30 * time.Second
	// slowLock is how long a write waits before it suspects that the members have changed.
	slowLock = 250 * time.Millisecond
	// releaseDelay lets the end of one plain write travel with the start of the next.
	releaseDelay = 20 * time.Millisecond
	// expiryInterval is how often doubts are checked for their end.
	expiryInterval = 5 * time.Second
)

// lockMode says which other writes a lock keeps out.
type lockMode uint8

const (
	// shared keeps out only those with one of the other two modes.
	shared lockMode = iota
	// exclusive keeps out all. It cannot be had unless that is certain.
	exclusive
	// exclusiveIfPossible keeps out all that are known, and can be had whenever shared can.
	exclusiveIfPossible
)

// locks lets writes wait for the locks that a writelock.Table grants.
type locks struct {
	lastID atomic.Uint64
	// viewWanted asks for the members to be read again.
	viewWanted signal

	mu    sync.Mutex
	table *writelock.Table
	// changed is closed when the table next changes, and nil while nobody waits for that.
	changed chan struct{}
	// links is keyed by node.
	links map[string]*peerLink
}

func newLocks(newVolume bool) *locks {
	return &locks{viewWanted: newSignal(), table: writelock.NewTable(rand.Text(), newVolume), links: map[string]*peerLink{}}
}

// lock is held until release or abandon.
type lock struct {
	locks  *locks
	intent writelock.Intent
}

// acquire waits for a lock on all of the names.
func (l *locks) acquire(ctx context.Context, names []writelock.Name, mode lockMode) (*lock, error) {
	start := time.Now()
	wanted := &lock{locks: l, intent: writelock.Intent{
		ID:         l.lastID.Add(1),
		Names:      names,
		Exclusive:  mode != shared,
		BestEffort: mode == exclusiveIfPossible,
		Since:      start.UnixMicro(),
	}}
	patience := sharedWait
	if mode == exclusive {
		patience = exclusiveWait
	}
	for {
		verdict, changed := l.try(wanted.intent)
		if verdict == writelock.Granted {
			return wanted, nil
		}
		if time.Since(start) > patience {
			wanted.release()
			return nil, lockRefusal(verdict, mode)
		}
		select {
		case <-changed:
		case <-time.After(slowLock):
		case <-ctx.Done():
			wanted.release()
			return nil, ctx.Err()
		}
		if time.Since(start) >= slowLock {
			l.viewWanted.raise()
		}
	}
}

func (l *locks) try(intent writelock.Intent) (verdict writelock.Verdict, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.table.Revision()
	verdict = l.table.Try(intent)
	if l.table.Revision() != before {
		l.wakeWaiters()
		l.wakeLinks()
	}
	if verdict != writelock.Granted && l.changed == nil {
		l.changed = make(chan struct{})
	}
	return verdict, l.changed
}

func lockRefusal(verdict writelock.Verdict, mode lockMode) error {
	switch {
	case verdict == writelock.Contended && mode == exclusive:
		return s3error.WriteConflict("Another write of this object is under way, or its replica does not answer. Nothing was written. Try again.")
	case verdict == writelock.Contended:
		return s3error.SlowDown("A write of this object that must go first is under way, or its replica does not answer. Nothing was written. Try again.")
	case mode == exclusive:
		return s3error.Unavailable("A conditional write or a change of tags needs most of the store's replicas, and each must have heard from all others since its start. " +
			"Nothing was written. See `kubectl get module/system-s3`, and try again.")
	default:
		return s3error.Unavailable("Too few of the store's replicas answer. Nothing was written. Try again.")
	}
}

// change applies an edit to the table, and wakes whoever it may concern.
func (l *locks) change(edit func(*writelock.Table)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit(l.table)
	l.wakeWaiters()
	l.wakeLinks()
	if l.table.NeedsView() {
		l.viewWanted.raise()
	}
}

func (l *locks) expireDoubts(ctx context.Context) {
	for sleep(ctx, expiryInterval) == nil {
		l.change(func(t *writelock.Table) { t.Expire(time.Now()) })
	}
}

// wasCutShort reports whether a recent write of the object may have reached too few replicas.
func (l *locks) wasCutShort(name writelock.Name) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.table.WasCutShort(name)
}

// wakeWaiters needs l.mu.
func (l *locks) wakeWaiters() {
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// wakeLinks needs l.mu.
func (l *locks) wakeLinks() {
	for node, link := range l.links {
		if l.table.IsBehind(node) {
			link.due.raise()
		}
	}
}

// release ends the lock of a write that has succeeded, or has surely changed nothing.
func (k *lock) release() {
	l := k.locks
	l.mu.Lock()
	defer l.mu.Unlock()
	l.table.Release(k.intent.ID)
	l.wakeWaiters()
	switch {
	case k.intent.Exclusive:
		l.wakeLinks()
	case len(l.links) > 0:
		time.AfterFunc(releaseDelay, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.wakeLinks()
		})
	}
}

// abandon ends the lock of a write whose outcome is not known.
func (k *lock) abandon() {
	k.locks.change(func(t *writelock.Table) { t.Abandon(k.intent, time.Now()) })
}

// inDoubt is for an exclusive lock whose first name is an object, as is settle.
func (k *lock) inDoubt() bool {
	k.locks.mu.Lock()
	defer k.locks.mu.Unlock()
	return k.locks.table.InDoubt(k.intent.Names[0])
}

func (k *lock) settle() {
	k.locks.change(func(t *writelock.Table) { t.Settle(k.intent.Names[0]) })
}
