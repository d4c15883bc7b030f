package cluster

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestDiscoveryOutlivesTheCallerThatStartedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer := make(chan struct{})
		var answered atomic.Int32
		slowServer := roundTripper(func(request *http.Request) (*http.Response, error) {
			select {
			case <-request.Context().Done():
				return nil, request.Context().Err()
			case <-answer:
			}
			answered.Add(1)
			const body = `{"resources": [{"name": "configmaps", "kind": "ConfigMap", "namespaced": true}]}`
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
		})
		cluster, err := newCluster(&rest.Config{Host: "http://cluster.invalid", Transport: slowServer}, "team", nil)
		require.NoError(t, err)
		locate := func(ctx context.Context) <-chan error {
			done := make(chan error, 1)
			go func() {
				_, err := cluster.Locate(ctx, v1alpha1.Target{APIVersion: "v1", Kind: "ConfigMap", Name: "settings"})
				done <- err
			}()
			synctest.Wait()
			return done
		}

		firstCtx, cancelFirst := context.WithCancel(t.Context())
		impatientCtx, cancelImpatient := context.WithCancel(t.Context())
		first, second, third, impatient := locate(firstCtx), locate(t.Context()), locate(t.Context()), locate(impatientCtx)
		cancelImpatient()
		synctest.Wait()
		leftAtOnce := len(impatient) == 1
		cancelFirst()
		require.ErrorIs(t, <-first, context.Canceled)
		close(answer)

		require.NoError(t, <-second)
		require.NoError(t, <-third)
		require.True(t, leftAtOnce, "a caller waits no longer than its own context lasts")
		require.EqualValues(t, 1, answered.Load(), "callers share one answer")
	})
}
