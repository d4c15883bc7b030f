package agent

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// scriptedSTS stands in for STS under synctest's clock, where half an hour takes no time.
type scriptedSTS struct {
	mu        sync.Mutex
	fault     error
	exchanges int
	returned  []string
}

func (s *scriptedSTS) issue(context.Context) (*key, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exchanges++
	if s.fault != nil {
		return nil, s.fault
	}
	return &key{id: strconv.Itoa(s.exchanges), renewAt: time.Now().Add(MaxKeyLifetime / 2), expires: time.Now().Add(MaxKeyLifetime)}, nil
}

func (s *scriptedSTS) giveBack(_ context.Context, k *key) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.returned = append(s.returned, k.id)
	return nil
}

func (s *scriptedSTS) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = err
}

func (s *scriptedSTS) settled() (exchanges int, returned []string) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.exchanges, slices.Clone(s.returned)
}

func withKeyring(t *testing.T, test func(t *testing.T, sts *scriptedSTS, keys *keyring, stop func())) {
	synctest.Test(t, func(t *testing.T) {
		sts := &scriptedSTS{}
		keys := newKeyring(sts, slog.New(slog.DiscardHandler))
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go keys.run(ctx)
		test(t, sts, keys, stop)
	})
}

func mustAcquire(t *testing.T, keys *keyring) *key {
	t.Helper()
	k, err := keys.acquire(t.Context(), time.Now().Add(30*time.Second))
	require.NoError(t, err)
	return k
}

func TestAReplacedKeyIsGivenBackAfterItsLastTransfer(t *testing.T) {
	withKeyring(t, func(t *testing.T, sts *scriptedSTS, keys *keyring, stop func()) {
		transfer := mustAcquire(t, keys)
		time.Sleep(16 * time.Minute)
		exchanges, returned := sts.settled()
		require.Equal(t, 2, exchanges)
		require.Empty(t, returned)

		keys.release(transfer)
		_, returned = sts.settled()
		require.Equal(t, []string{"1"}, returned)

		stop()
		_, returned = sts.settled()
		require.Equal(t, []string{"1", "2"}, returned)
	})
}

func TestTheKeyServesWhileSTSIsAway(t *testing.T) {
	withKeyring(t, func(t *testing.T, sts *scriptedSTS, keys *keyring, _ func()) {
		first := mustAcquire(t, keys)
		sts.fail(errors.New("connection refused"))
		time.Sleep(29 * time.Minute)
		require.Same(t, first, mustAcquire(t, keys))
		exchanges, _ := sts.settled()
		require.Less(t, exchanges, 14*60/5, "it backs off")

		time.Sleep(2 * time.Minute)
		_, err := keys.acquire(t.Context(), time.Now().Add(time.Second))
		require.ErrorContains(t, err, "ServiceUnavailable: The agent has no key: connection refused")

		sts.fail(nil)
		require.NotSame(t, first, mustAcquire(t, keys))
	})
}

func TestManyRefusalsOfOneKeyMakeOneExchange(t *testing.T) {
	withKeyring(t, func(t *testing.T, sts *scriptedSTS, keys *keyring, _ func()) {
		dead := mustAcquire(t, keys)
		start := time.Now()
		for range 100 {
			keys.refused(dead, "InvalidAccessKeyId")
			require.Equal(t, "2", mustAcquire(t, keys).id)
		}
		require.Zero(t, time.Since(start))
	})
}

func TestKeysThatAreAllRefusedNeitherFloodSTSNorFillTheBucketsLimit(t *testing.T) {
	withKeyring(t, func(t *testing.T, sts *scriptedSTS, keys *keyring, _ func()) {
		for start := time.Now(); time.Since(start) < time.Minute; {
			k := mustAcquire(t, keys)
			keys.refused(k, "SignatureDoesNotMatch")
			keys.release(k)
		}
		exchanges, returned := sts.settled()
		require.Less(t, exchanges, 20)
		require.Len(t, returned, exchanges)
	})
}

func TestAMissingGrantIsReportedAtOnce(t *testing.T) {
	withKeyring(t, func(t *testing.T, sts *scriptedSTS, keys *keyring, _ func()) {
		revoked := mustAcquire(t, keys)
		sts.fail(&stsRefusal{status: http.StatusForbidden, code: "AccessDenied", message: "no grant"})
		keys.refused(revoked, "InvalidAccessKeyId")
		start := time.Now()
		_, err := keys.acquire(t.Context(), start.Add(time.Minute))
		require.Regexp(t, "^AccessDenied: .*no grant", err)
		require.Zero(t, time.Since(start))
	})
}
