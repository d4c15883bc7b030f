package bucket

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/pki"
)

// garageAccess hands out Garage's admin API to one caller at a time. Calls are costly, and two SystemBuckets must not
// be given one name or the same room.
type garageAccess struct {
	store     *store.Store
	keys      *pki.Keeper
	inventory *inventory

	mu sync.Mutex
	// waiting counts the callers that wait for mu.
	waiting atomic.Int32
}

// exclusively calls use with the admin API to itself and the inventory up to date.
func (g *garageAccess) exclusively(ctx context.Context, use func(bucketAdmin) error) error {
	g.waiting.Add(1)
	g.mu.Lock()
	g.waiting.Add(-1)
	defer g.mu.Unlock()

	client, err := g.store.Admin()
	if err != nil {
		return err
	}
	if err := daemon.MayWrite(ctx); err != nil {
		return err
	}
	relisted, err := g.inventory.listIfInvalid(ctx, client)
	if relisted {
		g.store.Wake()
	}
	if err == nil {
		err = use(bucketAdmin{client: client, keys: g.keys, inventory: g.inventory})
	}
	if err != nil && !isFromAPIServer(err) {
		// A call to Garage may have taken effect, or the store may be down.
		g.inventory.invalidate()
		g.store.Wake()
	}
	return err
}

// isContended reports whether anyone is waiting in exclusively.
func (g *garageAccess) isContended() bool { return g.waiting.Load() > 0 }

func isFromAPIServer(err error) bool {
	return apierrors.ReasonForError(err) != metav1.StatusReasonUnknown
}

// isStoreUnavailable reports whether exclusively failed because the store has no admin API to give.
func isStoreUnavailable(err error) bool {
	_, notReady := errors.AsType[*store.NotReadyError](err)
	return notReady || errors.Is(err, store.ErrNotLookedAt)
}
