package pipelinetest

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// These tests of the engine are here for the cluster in memory and the fake clock.

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func startDriver(t *testing.T, h *Harness, objects http.RoundTripper, onChange func()) *engine.Driver {
	const host = "http://pipelinetest.invalid"
	log := slog.New(slog.DiscardHandler)
	home, err := engine.NewHome(&rest.Config{Host: host, Transport: h.cluster, QPS: -1})
	require.NoError(t, err)
	access, err := engine.NewAccess(&rest.Config{Host: host, Transport: objects}, Namespace, h.cluster.kind, log)
	require.NoError(t, err)
	driver, err := engine.NewDriver(t.Context(), engine.Config{
		Home: home, Access: access, Namespace: Namespace, Run: "run", Account: ServiceAccount, Log: log, Patience: engine.DefaultPatience,
		MayWrite: func() error { return nil }, OnChange: onChange,
	})
	require.NoError(t, err)
	t.Cleanup(driver.Stop)
	return driver
}

func declareMap(t *testing.T, driver *engine.Driver, name, kubeconfigSecret string) *engine.Resource {
	manifest, err := engine.NewManifest(&engine.Object{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": name}}})
	require.NoError(t, err)
	resource, err := driver.Declare(&engine.Declaration{
		Spec:   v1alpha1.RecordSpec{ID: name, Source: name, KubeconfigSecret: kubeconfigSecret, Target: v1alpha1.Target{APIVersion: "v1", Kind: "ConfigMap", Name: name}},
		Render: func(context.Context, map[string]*engine.Object) (engine.Manifest, error) { return manifest, nil },
	})
	require.NoError(t, err)
	return resource
}

func TestAClusterThatDoesNotAnswerHoldsUpNoOther(t *testing.T) {
	Test(t, func(t *testing.T, h *Harness) {
		var hanging atomic.Int32
		driver := startDriver(t, h, roundTripper(func(request *http.Request) (*http.Response, error) {
			if !strings.Contains(request.URL.Path, "/silent-") {
				return h.cluster.RoundTrip(request)
			}
			hanging.Add(1)
			<-request.Context().Done()
			return nil, request.Context().Err()
		}), nil)
		for i := range 40 {
			declareMap(t, driver, "silent-"+strconv.Itoa(i), "silent")
		}
		h.Advance(0)
		require.EqualValues(t, 16, hanging.Load(), "the load on one cluster is bounded")

		local, remote := declareMap(t, driver, "local", ""), declareMap(t, driver, "remote", "healthy")
		h.Advance(0)
		require.Equal(t, v1alpha1.RecordReady, local.State().Phase)
		require.Equal(t, v1alpha1.RecordReady, remote.State().Phase)
	})
}

func TestAResourceGoesOnAfterAPanicBetweenItsSteps(t *testing.T) {
	Test(t, func(t *testing.T, h *Harness) {
		var panicked atomic.Bool
		driver := startDriver(t, h, h.cluster, func() {
			if h.Object("ConfigMap", "a") != nil && !panicked.Swap(true) {
				panic("a bug in a callback")
			}
		})
		declareMap(t, driver, "a", "")
		h.Advance(0)
		require.True(t, panicked.Load())
		h.Delete("ConfigMap", "a")
		h.Advance(engine.DefaultReconcileEvery)
		require.NotNil(t, h.Object("ConfigMap", "a"))
	})
}
