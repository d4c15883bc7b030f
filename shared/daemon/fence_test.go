package daemon

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func TestHasExpired(t *testing.T) {
	for name, test := range map[string]struct {
		leftByMonotonic, leftByWall time.Duration
		want                        bool
	}{
		"a recent renewal holds":                      {time.Second, time.Second, false},
		"it does not outlast the machine's sleep":     {time.Second, -time.Hour, true},
		"a clock that is set back does not extend it": {-time.Second, time.Hour, true},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, hasExpired(test.leftByMonotonic, test.leftByWall)) })
	}
}

// slowLock answers each write of the Lease after a delay.
type slowLock struct {
	resourcelock.Interface
	delay time.Duration
	err   error
}

func (l slowLock) Update(context.Context, resourcelock.LeaderElectionRecord) error {
	<-time.After(l.delay)
	return l.err
}

func TestMayWrite(t *testing.T) {
	const validFor = 10 * time.Second
	timeout := errors.New("timeout")
	for name, test := range map[string]struct {
		renewals []slowLock
		later    time.Duration
		want     error
	}{
		"a replica that has never renewed may not write": {nil, 0, errNotLeading},
		"a leader may write while its renewal is good":   {[]slowLock{{}}, 9 * time.Second, nil},
		"a leader that wakes from a freeze may not":      {[]slowLock{{}}, 11 * time.Second, errNotLeading},
		"each renewal extends the time":                  {[]slowLock{{delay: 8 * time.Second}, {}}, 9 * time.Second, nil},
		"a failed renewal does not extend it":            {[]slowLock{{delay: 8 * time.Second}, {err: timeout}}, 3 * time.Second, errNotLeading},
		"a failed renewal does not cut it short":         {[]slowLock{{}, {err: timeout}}, 9 * time.Second, nil},
		"a slow renewal counts from when it was sent":    {[]slowLock{{delay: 6 * time.Second}}, 5 * time.Second, errNotLeading},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := &fence{validFor: validFor}
				for _, lock := range test.renewals {
					f.Interface = lock
					require.Equal(t, lock.err, f.Update(t.Context(), resourcelock.LeaderElectionRecord{}))
				}
				<-time.After(test.later)
				require.Equal(t, test.want, MayWrite(f.guard(t.Context())))
			})
		})
	}
}

func TestAClosedFenceStopsOnlyALeadersWrites(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	client := &http.Client{Transport: fencedTransport{server.Client().Transport}}
	send := func(ctx context.Context, method string) error {
		request, err := http.NewRequestWithContext(ctx, method, server.URL, http.NoBody)
		require.NoError(t, err)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}

	leaderTask := new(fence).guard(t.Context())
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		require.ErrorIs(t, send(leaderTask, method), errNotLeading, method)
		require.NoError(t, send(t.Context(), method), "a task of every replica needs no Lease")
	}
	require.NoError(t, send(leaderTask, http.MethodGet))
}
