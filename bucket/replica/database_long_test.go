//go:build long

package replica

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
)

// A large database outlasts the RPC timeout, after which Garage tells nobody why its copy has failed.
func TestDamageIsProvenWithoutGaragesReply(t *testing.T) {
	n := newNode(t, 3)
	n.rpcTimeout = 0
	n.start()
	for _, suffix := range []string{"", "-wal"} {
		require.NoError(t, garble(databaseFile(n.data)+suffix, 0, 4<<20))
	}
	// A repair reads the database, so Garage logs what SQLite says of it.
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline) && !n.keeper.guard.complained.Load(); {
		_ = n.keeper.client.Repair(t.Context(), garage.RepairBlocks)
	}
	cause := n.awaitDamage()
	t.Log(cause)
	require.Contains(t, cause, "is corrupt")
}
