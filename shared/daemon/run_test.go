package daemon

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// failingPart fails to start, and leaves something that complains of being stopped, as client-go's watches do.
type failingPart struct {
	complained chan struct{}
}

func (failingPart) Name() string { return "failing" }

func (failingPart) Flags(*pflag.FlagSet) {}

func (p failingPart) Setup(ctx context.Context, rt *Runtime) error {
	rt.Log.Info("Starting")
	context.AfterFunc(ctx, func() {
		rt.Log.Error("Failed to watch", "err", ctx.Err())
		close(p.complained)
	})
	return errors.New("the cause")
}

func TestNothingIsLoggedAfterTheErrorThatEndsTheDaemon(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(api.Close)
	options := Options{HTTPListen: "127.0.0.1:0", LeaseDuration: minLeaseDuration, LogFormat: "text", LogLevel: "info"}
	part := failingPart{complained: make(chan struct{})}
	var log strings.Builder

	err := Run(t.Context(), &rest.Config{Host: api.URL}, options, &log, part)

	require.EqualError(t, err, "failing: the cause")
	<-part.complained
	require.Regexp(t, `^time=\S+ level=INFO msg=Starting part=failing\n$`, log.String())
}
