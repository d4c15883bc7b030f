// Package interop tests platformd with other projects' Go libraries. It is a module of its own, so that users of
// platformd's library do not inherit those.
package interop

import (
	"testing"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// newSpace makes the test parallel, in the shared sandbox.
func newSpace(t *testing.T) *sandboxtest.Space {
	t.Helper()
	t.Parallel()
	cluster := sandboxtest.Shared(t)
	cluster.SharedDaemon(t, sandboxtest.StoreFlags...)
	return cluster.Space(t)
}
