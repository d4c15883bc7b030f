package ledger

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/platformd/platformd/shared/loop"
)

const (
	writeTimeout = 10 * time.Second
	// conflictPause bounds the random pause that keeps two replicas from colliding again and again.
	conflictPause = 10 * time.Millisecond
	// maxRemembered ledgers take a few megabytes at the default limit.
	maxRemembered = 128
)

// Writer adds keys to ledgers, and revokes them. Requests that arrive while a bucket's ledger is being written share the next write.
type Writer struct {
	configMaps corev1client.ConfigMapInterface
	limit      int
	clock      clock.PassiveClock
	// written holds, by bucket id, the version that this Writer stored last.
	written *lru.Cache

	mu sync.Mutex
	// waiting has a key for each bucket id whose drain goroutine is running.
	waiting map[string][]*queuedEdit
}

// version is a ledger as it was stored.
type version struct {
	meta   metav1.ObjectMeta
	ledger Ledger
	// uncontested says that no other replica wrote between this Writer's last two writes. The next one then skips the read.
	uncontested bool
}

// edit is a pure change of a ledger. It may be tried on several versions.
type edit func(l Ledger, now time.Time) (Ledger, verdict)

// verdict is what an edit did.
type verdict struct {
	changed bool
	// revoked has the entries that it revoked, as they were before.
	revoked []Entry
	err     error
}

// queuedEdit is an edit whose caller waits.
type queuedEdit struct {
	// bucket has only its id if the edit is a revocation.
	bucket    Bucket
	edit      edit
	abandoned <-chan struct{}
	verdict   chan verdict
}

// NewWriter returns a Writer that admits limit live keys a bucket. The limit is from 1 to MaxLimit.
func NewWriter(configMaps corev1client.ConfigMapInterface, limit int, clock clock.PassiveClock) *Writer {
	return &Writer{configMaps: configMaps, limit: limit, clock: clock, written: lru.New(maxRemembered), waiting: map[string][]*queuedEdit{}}
}

// Reserve records a key, which may be handed out only if it returns nil. At the limit it returns a *FullError. After any
// other error the key may have been recorded nonetheless, and then holds its slot until it expires.
func (w *Writer) Reserve(ctx context.Context, bucket Bucket, entry Entry) error {
	_, err := w.Admit(ctx, bucket, Request{Entry: entry, Limit: w.limit})
	return err
}

// Admit is Reserve with the request's own limit. It returns the keys that it revoked to make room. It may also fail with
// a *BacklogError.
func (w *Writer) Admit(ctx context.Context, bucket Bucket, request Request) ([]Entry, error) {
	return w.submit(ctx, bucket, func(l Ledger, now time.Time) (Ledger, verdict) {
		next, revoked, err := admit(l, request, now)
		return next, verdict{changed: err == nil, revoked: revoked, err: err}
	})
}

// Revoke ends the chosen keys and frees their slots. It returns those that were not revoked already.
func (w *Writer) Revoke(ctx context.Context, bucketID string, chosen func(Entry) bool) ([]Entry, error) {
	return w.submit(ctx, Bucket{ID: bucketID}, func(l Ledger, _ time.Time) (Ledger, verdict) {
		next, revoked := revoke(l, chosen)
		return next, verdict{changed: len(revoked) > 0, revoked: revoked}
	})
}

// RevokeKey is Revoke for one key, which the ledger need not have.
func (w *Writer) RevokeKey(ctx context.Context, bucketID, keyID string, expires time.Time) ([]Entry, error) {
	return w.submit(ctx, Bucket{ID: bucketID}, func(l Ledger, _ time.Time) (Ledger, verdict) {
		next, revoked := revokeKey(l, keyID, expires)
		return next, verdict{changed: len(revoked) > 0, revoked: revoked}
	})
}

func (w *Writer) submit(ctx context.Context, bucket Bucket, change edit) ([]Entry, error) {
	r := &queuedEdit{bucket: bucket, edit: change, abandoned: ctx.Done(), verdict: make(chan verdict, 1)}
	w.mu.Lock()
	queue, draining := w.waiting[bucket.ID]
	w.waiting[bucket.ID] = append(queue, r)
	w.mu.Unlock()
	if !draining {
		// The write serves other callers too, so it outlives this one.
		go w.drain(context.WithoutCancel(ctx), bucket.ID)
	}
	select {
	case v := <-r.verdict:
		return v.revoked, v.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (w *Writer) drain(ctx context.Context, bucketID string) {
	var batch []*queuedEdit
	for {
		if batch = w.gather(bucketID, batch); len(batch) == 0 {
			return
		}
		var verdicts []verdict
		err := loop.CatchPanic(func() (err error) {
			verdicts, err = w.write(ctx, bucketID, batch)
			return err
		})
		if lostRace(err) {
			time.Sleep(rand.N(conflictPause))
			continue
		}
		for i, r := range batch {
			if err != nil {
				r.verdict <- verdict{err: fmt.Errorf("write the ledger: %w", err)}
			} else {
				r.verdict <- verdicts[i]
			}
		}
		batch = nil
	}
}

var errDeleted = errors.New("the ledger has been deleted")

func lostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, errDeleted)
}

// gather adds the new arrivals to a batch and drops the callers who left. An empty result ends the bucket's drain.
func (w *Writer) gather(bucketID string, batch []*queuedEdit) []*queuedEdit {
	w.mu.Lock()
	defer w.mu.Unlock()
	batch = slices.DeleteFunc(append(batch, w.waiting[bucketID]...), func(r *queuedEdit) bool {
		select {
		case <-r.abandoned:
			return true
		default:
			return false
		}
	})
	if len(batch) == 0 {
		delete(w.waiting, bucketID)
	} else {
		w.waiting[bucketID] = nil
	}
	return batch
}

// applyAll makes the edits in order. It returns a verdict for each, and whether any changed the ledger.
func applyAll(l Ledger, batch []*queuedEdit, now time.Time) (_ Ledger, verdicts []verdict, changed bool) {
	verdicts = make([]verdict, len(batch))
	for i, r := range batch {
		l, verdicts[i] = r.edit(l, now)
		changed = changed || verdicts[i].changed
		if r.bucket.Name != "" || l.Bucket.ID == "" {
			l.Bucket = r.bucket
		}
	}
	return l, verdicts, changed
}

func (w *Writer) write(ctx context.Context, bucketID string, batch []*queuedEdit) ([]verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()

	remembered, _ := w.written.Get(bucketID)
	w.written.Remove(bucketID)
	last, _ := remembered.(version)
	next, verdicts, changed := applyAll(last.ledger, batch, w.clock.Now())
	// A write proves that what it replaces was current. A refusal proves nothing, so it needs a read.
	if !last.uncontested || !changed {
		current, err := w.read(ctx, bucketID)
		if err != nil {
			return nil, err
		}
		current.uncontested = last.meta.ResourceVersion != "" && last.meta.ResourceVersion == current.meta.ResourceVersion
		if next, verdicts, changed = applyAll(current.ledger, batch, w.clock.Now()); !changed {
			return verdicts, nil
		}
		last = current
	}

	encoded, err := encode(next)
	if err != nil {
		return nil, err
	}
	cm := &corev1.ConfigMap{ObjectMeta: last.meta, Data: map[string]string{dataKey: string(encoded)}}
	metav1.SetMetaDataLabel(&cm.ObjectMeta, Label, "true")
	if cm.ResourceVersion == "" {
		cm, err = w.configMaps.Create(ctx, cm, metav1.CreateOptions{})
	} else if cm, err = w.configMaps.Update(ctx, cm, metav1.UpdateOptions{}); apierrors.IsNotFound(err) {
		return nil, errDeleted
	}
	if err == nil {
		w.written.Add(bucketID, version{cm.ObjectMeta, next, last.uncontested})
	}
	return verdicts, err
}

func (w *Writer) read(ctx context.Context, bucketID string) (version, error) {
	cm, err := w.configMaps.Get(ctx, ConfigMapName(bucketID), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return version{meta: metav1.ObjectMeta{Name: ConfigMapName(bucketID)}, ledger: Ledger{Version: formatVersion}}, nil
	} else if err != nil {
		return version{}, err
	}
	current, err := Decode(cm)
	return version{meta: cm.ObjectMeta, ledger: current}, err
}
