package sts

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// admitted reports whether a request gets a slot within patience. It keeps the slot.
func admitted(t *testing.T, l *limiter, source, token string, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err := l.acquire(ctx, source, token)
	return err == nil
}

func review(t *testing.T, l *limiter, source, token string, result outcome) {
	t.Helper()
	release, err := l.acquire(t.Context(), source, token)
	require.NoError(t, err)
	release(result)
}

func fillUnknownPool(t *testing.T, l *limiter) {
	t.Helper()
	for i := range unknownTokenSlots {
		require.True(t, admitted(t, l, "flood-"+strconv.Itoa(i), "bad", time.Second))
	}
}

func TestLimiter(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *limiter){
		"a flood of unknown tokens does not delay a known one": func(t *testing.T, l *limiter) {
			review(t, l, "pod", "good", granted)
			fillUnknownPool(t, l)
			require.False(t, admitted(t, l, "pod", "new", time.Second))
			require.True(t, admitted(t, l, "pod", "good", time.Second))
		},
		"a token that is rejected is no longer known": func(t *testing.T, l *limiter) {
			review(t, l, "pod", "revoked", granted)
			review(t, l, "pod", "revoked", rejected)
			fillUnknownPool(t, l)
			require.False(t, admitted(t, l, "pod", "revoked", time.Second))
		},
		"a token stays known through an outage of the API server": func(t *testing.T, l *limiter) {
			review(t, l, "pod", "good", granted)
			review(t, l, "pod", "good", undecided)
			fillUnknownPool(t, l)
			require.True(t, admitted(t, l, "pod", "good", time.Second))
		},
		"one address cannot take the whole pool": func(t *testing.T, l *limiter) {
			for i := range callerSlots {
				require.True(t, admitted(t, l, "flood", strconv.Itoa(i), time.Second))
			}
			require.False(t, admitted(t, l, "flood", "more", time.Second))
			require.True(t, admitted(t, l, "pod", "new", time.Second))
		},
		"a rejection keeps the caller's slot for the penalty": func(t *testing.T, l *limiter) {
			for range callerSlots {
				review(t, l, "flood", "bad", rejected)
			}
			require.False(t, admitted(t, l, "flood", "bad", penalty/2))
			require.True(t, admitted(t, l, "flood", "bad", penalty))
		},
		"a caller that is done, or gave up, leaves no queue behind": func(t *testing.T, l *limiter) {
			review(t, l, "done", "good", granted)
			fillUnknownPool(t, l)
			require.False(t, admitted(t, l, "impatient", "new", time.Second))
			assert.NotContains(t, l.queues, caller{source: "done"})
			assert.NotContains(t, l.queues, caller{source: "impatient"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, newLimiter()) })
		})
	}
}

func TestAFloodOfBadTokensLeavesRoomForGoodCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter()
		release, err := l.acquire(t.Context(), "10.0.0.1", "good")
		require.NoError(t, err)
		release(granted)
		var refused atomic.Int32
		for i := range 2 * maxWaiting {
			go func() {
				// Each holds its turn for good, and comes from the good caller's own address.
				if _, err := l.acquire(t.Context(), "10.0.0.1", strconv.Itoa(i)); errors.Is(err, errQueueFull) {
					refused.Add(1)
				}
			}()
		}
		synctest.Wait()
		require.EqualValues(t, maxWaiting-callerSlots, refused.Load())
		for source, token := range map[string]string{"10.0.0.1": "good", "10.0.0.2": "new"} {
			_, err := l.acquire(t.Context(), source, token) // To wait here would be a deadlock.
			require.NoError(t, err)
		}
	})
}
