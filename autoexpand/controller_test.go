package autoexpand

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/growth"
)

func TestAPanicInAPatchIsTheReconcilersError(t *testing.T) {
	c := &controller{rt: &daemon.Runtime{}, reports: &reporter{}} // With no client, every patch panics.
	err := c.grow(t.Context(), &policy{}, []verdict{{Decision: growth.Decision{Action: growth.Grow}}})
	require.ErrorContains(t, err, "panic")
}
