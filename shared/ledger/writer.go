package ledger

import (
	"context"
	"encoding/json"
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
	// maxRemembered ledgers take a megabyte or two at the default limit.
	maxRemembered = 128
)

// Writer adds keys to ledgers. Requests that arrive while a bucket's ledger is being written share the next write.
type Writer struct {
	configMaps corev1client.ConfigMapInterface
	limit      int
	clock      clock.PassiveClock
	// written holds, by bucket id, the version that this Writer stored last.
	written *lru.Cache

	mu sync.Mutex
	// waiting has a key for each bucket id whose drain goroutine is running.
	waiting map[string][]*reservation
}

// version is a ledger as it was stored.
type version struct {
	meta   metav1.ObjectMeta
	ledger Ledger
	// uncontested says that no other replica wrote between this Writer's last two writes. The next one then skips the read.
	uncontested bool
}

type reservation struct {
	entry     Entry
	abandoned <-chan struct{}
	verdict   chan error
}

// NewWriter returns a Writer that admits limit live keys a bucket. The limit is from 1 to MaxLimit.
func NewWriter(configMaps corev1client.ConfigMapInterface, limit int, clock clock.PassiveClock) *Writer {
	return &Writer{configMaps: configMaps, limit: limit, clock: clock, written: lru.New(maxRemembered), waiting: map[string][]*reservation{}}
}

// Reserve records a key, which may be handed out only if it returns nil. At the limit it returns a *FullError. After any
// other error the key may have been recorded nonetheless, and then holds its slot until it expires.
func (w *Writer) Reserve(ctx context.Context, bucket Bucket, entry Entry) error {
	r := &reservation{entry: entry, abandoned: ctx.Done(), verdict: make(chan error, 1)}
	w.mu.Lock()
	queue, draining := w.waiting[bucket.ID]
	w.waiting[bucket.ID] = append(queue, r)
	w.mu.Unlock()
	if !draining {
		// The write serves other callers too, so it outlives this one.
		go w.drain(context.WithoutCancel(ctx), bucket)
	}
	select {
	case err := <-r.verdict:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *Writer) drain(ctx context.Context, bucket Bucket) {
	var batch []*reservation
	for {
		if batch = w.gather(bucket.ID, batch); len(batch) == 0 {
			return
		}
		var verdicts []error
		err := loop.CatchPanic(func() (err error) {
			verdicts, err = w.write(ctx, bucket, batch)
			return err
		})
		if lostRace(err) {
			time.Sleep(rand.N(conflictPause))
			continue
		}
		for i, r := range batch {
			if err != nil {
				r.verdict <- fmt.Errorf("record the key: %w", err)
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
func (w *Writer) gather(bucketID string, batch []*reservation) []*reservation {
	w.mu.Lock()
	defer w.mu.Unlock()
	batch = slices.DeleteFunc(append(batch, w.waiting[bucketID]...), func(r *reservation) bool {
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

func (w *Writer) write(ctx context.Context, bucket Bucket, batch []*reservation) ([]error, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()

	candidates := make([]Entry, len(batch))
	for i, r := range batch {
		candidates[i] = r.entry
	}
	remembered, _ := w.written.Get(bucket.ID)
	w.written.Remove(bucket.ID)
	last, _ := remembered.(version)
	next, verdicts := admit(last.ledger, candidates, w.limit, w.clock.Now())
	// A write proves that what it replaces was current. A refusal proves nothing, so it needs a read.
	if !last.uncontested || !slices.Contains(verdicts, nil) {
		current, err := w.read(ctx, bucket)
		if err != nil {
			return nil, err
		}
		current.uncontested = last.meta.ResourceVersion != "" && last.meta.ResourceVersion == current.meta.ResourceVersion
		if next, verdicts = admit(current.ledger, candidates, w.limit, w.clock.Now()); !slices.Contains(verdicts, nil) {
			return verdicts, nil
		}
		last = current
	}

	next.Bucket = bucket
	encoded, err := json.Marshal(next)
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
		w.written.Add(bucket.ID, version{cm.ObjectMeta, next, last.uncontested})
	}
	return verdicts, err
}

func (w *Writer) read(ctx context.Context, bucket Bucket) (version, error) {
	cm, err := w.configMaps.Get(ctx, ConfigMapName(bucket.ID), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return version{meta: metav1.ObjectMeta{Name: ConfigMapName(bucket.ID)}, ledger: Ledger{Version: formatVersion}}, nil
	} else if err != nil {
		return version{}, err
	}
	current, err := Decode(cm)
	return version{meta: cm.ObjectMeta, ledger: current}, err
}
