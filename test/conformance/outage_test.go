package conformance

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/pipeline"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func isRunStatusWrite(request *http.Request) bool {
	return strings.HasSuffix(request.URL.Path, "/runs/shop/status")
}

func TestAProgramRetriesAFailedStatusWrite(t *testing.T) {
	s := newSpace(t)
	proxy := s.Proxy(t)
	// One resource changes the status only a few times, so most of these writes are retries.
	var failures atomic.Int32
	proxy.Inject(func(request *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
		if isRunStatusWrite(request) && failures.Add(1) <= 4 {
			return nil, sandboxtest.ErrDropped
		}
		return forward()
	})
	require.NoError(t, s.program(t.Context(), func(ctx pipeline.Context) error {
		mustBeReady(ctx, t, declareMap(ctx, "settings", "blue"))
		s.awaitRun("True")
		return nil
	}, pipeline.WithConfig(proxy.Config(s.As("runner")))))
}

func TestASlowReadDoesNotTakeALiveProgramsLease(t *testing.T) {
	s := newSpace(t)
	name := v1alpha1.LeaseName("shop")
	s.Put("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s}, spec: {holderIdentity: another, leaseDurationSeconds: 1}}", name)
	proxy := s.Proxy(t)
	var reads atomic.Int32
	proxy.Inject(func(request *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, name) && reads.Add(1) == 2 {
			<-time.After(time.Second) // The fault: this read takes as long as the Lease lasts.
			s.Patch(leases, name, `spec: {renewTime: "2030-01-01T00:00:00.000000Z"}`)
		}
		return forward()
	})
	err := s.program(t.Context(), func(pipeline.Context) error { return errors.New("the function must not run") }, pipeline.WithConfig(proxy.Config(s.As("runner"))))
	require.ErrorIs(t, err, pipeline.ErrBusy)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestAPanicInTheBackgroundDoesNotEndAProgram(t *testing.T) {
	t.Parallel()
	for name, matches := range map[string]func(*http.Request) bool{
		"in a watch":        func(request *http.Request) bool { return request.URL.Query().Has("watch") },
		"in a status write": isRunStatusWrite,
		"in a renewal":      func(request *http.Request) bool { return request.Method == http.MethodPut },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			var calls atomic.Int32
			config := s.As("runner")
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return roundTripper(func(request *http.Request) (*http.Response, error) {
					if matches(request) && calls.Add(1) == 1 {
						panic("a bug in a transport")
					}
					return next.RoundTrip(request)
				})
			})
			require.NoError(t, s.program(t.Context(), func(ctx pipeline.Context) error {
				mustBeReady(ctx, t, declareMap(ctx, "settings", "blue"))
				sandboxtest.Eventually(t, func() error {
					if calls.Load() < 2 {
						return errors.New("the call was not made again")
					}
					return nil
				})
				return nil
			}, pipeline.WithConfig(config)))
		})
	}
}
