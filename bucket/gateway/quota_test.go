package gateway

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/quota"
	"github.com/platformd/platformd/shared/accesskey"
)

// slowGarage is a Garage whose counters trail by any time, and which can stop answering.
type slowGarage struct {
	lag time.Duration
	// countTime is how long it takes to say that its counters have caught up.
	countTime time.Duration

	mu      sync.Mutex
	silent  bool
	asked   int
	changes []counted
}

type counted struct {
	at time.Time
	quota.Amount
}

func (g *slowGarage) store(a quota.Amount) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.changes = append(g.changes, counted{time.Now().Add(g.lag), a})
}

func (g *slowGarage) fallSilent() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.silent = true
}

func (g *slowGarage) AwaitCounters(ctx context.Context) error {
	g.mu.Lock()
	g.asked++
	var last time.Time
	if n := len(g.changes); n > 0 {
		last = g.changes[n-1].at
	}
	g.mu.Unlock()
	return sleep(ctx, max(time.Until(last), g.countTime))
}

func (g *slowGarage) Bucket(ctx context.Context, _ accesskey.BucketID) (garage.Bucket, error) {
	g.mu.Lock()
	silent := g.silent
	bucket := garage.Bucket{Quotas: garage.Quotas{MaxSize: new(int64(100)), MaxObjects: new(int64(4))}}
	for _, change := range g.changes {
		if !change.at.After(time.Now()) {
			bucket.Bytes += change.Bytes
			bucket.Objects += change.Count
		}
	}
	g.mu.Unlock()
	if silent {
		<-ctx.Done()
		return garage.Bucket{}, ctx.Err()
	}
	return bucket, sleep(ctx, 25*time.Millisecond)
}

func put(t *testing.T, q *quotaGuard, g *slowGarage, w write) error {
	t.Helper()
	finish, err := q.reserve(t.Context(), w)
	if err == nil {
		g.store(w.Adds)
		finish(true)
	}
	return err
}

func TestAQuotaHoldsHoweverFarGaragesCountersTrail(t *testing.T) {
	for _, lag := range []time.Duration{0, 900 * time.Millisecond, 3 * time.Second, 20 * time.Second, time.Hour} {
		for _, hasPeers := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				g := &slowGarage{lag: lag}
				q := newQuotaGuard(g)
				one := write{Write: quota.Write{Adds: quota.Amount{Bytes: 1, Count: 1}}, hasPeers: hasPeers}
				for range 4 {
					require.NoError(t, put(t, q, g, one))
				}
				for range 10 {
					require.Error(t, put(t, q, g, one), "with a lag of %s, peers: %t", lag, hasPeers)
					time.Sleep(20 * time.Second)
				}
				time.Sleep(lag + counterTimeout)
				require.ErrorContains(t, put(t, q, g, one), "Object quota is reached")
			})
		}
	}
}

func TestOnALargeStoreABucketWithRoomTakesEveryWrite(t *testing.T) {
	for _, hasPeers := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			g := &slowGarage{countTime: 5 * time.Second}
			q := newQuotaGuard(g)
			const writes = 100
			for range writes {
				w := write{Write: quota.Write{Adds: quota.Amount{Bytes: 1}}, hasPeers: hasPeers}
				for range 3 {
					require.NoError(t, put(t, q, g, w))
				}
				g.store(quota.Amount{Bytes: -3})
				q.noteDeletion(w.bucket)
				time.Sleep(10 * time.Second)
			}
			require.Less(t, g.asked, writes/10, "300 bytes went through 100 of room, so Garage need count only a few times")
		})
	}
}

func TestAWriteAfterADeletionFindsTheRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &slowGarage{lag: 3 * time.Second}
		q := newQuotaGuard(g)
		all := write{Write: quota.Write{Adds: quota.Amount{Bytes: 100, Count: 1}}}
		require.NoError(t, put(t, q, g, all))
		require.ErrorContains(t, put(t, q, g, all), "Bucket size quota is reached")
		g.store(quota.Amount{Bytes: -100, Count: -1})
		q.noteDeletion(all.bucket)
		require.NoError(t, put(t, q, g, all))
	})
}

func TestAReadingInTheMiddleOfACompletionFreesNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &slowGarage{}
		q := newQuotaGuard(g)
		require.NoError(t, put(t, q, g, write{Write: quota.Write{Adds: quota.Amount{Bytes: 100}}}))
		completed, err := q.reserve(t.Context(), write{Write: quota.Write{Adds: quota.Amount{Count: 1}, CompletesUpload: true}})
		require.NoError(t, err)
		g.store(quota.Amount{Bytes: -100})
		require.ErrorContains(t, put(t, q, g, write{Write: quota.Write{Adds: quota.Amount{Bytes: 1}}}), "SlowDown")
		g.store(quota.Amount{Bytes: 100, Count: 1})
		completed(true)
		require.ErrorContains(t, put(t, q, g, write{Write: quota.Write{Adds: quota.Amount{Bytes: 1}}}), "Bucket size quota is reached")
	})
}

func TestWritesGoOnWhileAReadingHangsOnASilentPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &slowGarage{}
		q := newQuotaGuard(g)
		one := write{Write: quota.Write{Adds: quota.Amount{Bytes: 1, Count: 1}}, hasPeers: true}
		require.NoError(t, put(t, q, g, one))
		g.fallSilent()
		time.Sleep(2 * quota.ReadingAgeWithPeers)
		asked := time.Now()
		require.NoError(t, put(t, q, g, one))
		require.Equal(t, staleRefreshTimeout, time.Since(asked))

		time.Sleep(quota.MaxReadingAgeWithPeers)
		require.Error(t, put(t, q, g, one), "the peers may have taken all the room by now")
	})
}
