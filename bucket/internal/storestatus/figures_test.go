package storestatus

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

func TestTheFigures(t *testing.T) {
	volume := func(number int, size, used int64) tt.Change {
		return tt.With(number, func(state *topology.MemberState) {
			state.Claim = tt.BoundClaim("c", "pv", size)
			state.Node.Disk = garage.Space{Total: size, Available: size - used}
		})
	}
	const gi, mi int64 = 1 << 30, 1 << 20
	for name, test := range map[string]struct {
		store       *tt.Store
		lastUsed    *int64
		ready       int32
		provisioned int64
		used        *int64
	}{
		"the smallest and the fullest volume count": {tt.New(three, volume(0, 10*gi, gi), volume(2, 10*gi, 2*gi)), nil, 3, 5 * gi, new(2 * gi)},
		"a move counts one copy, at its new size":   {tt.New("0:Draining 0:CopyingBlocks", volume(1, 10*gi, gi)), nil, 1, 10 * gi, new(gi)},
		"use is unknown while the store is down":    {tt.New("0:Active", tt.Down(0)), new(gi), 0, 5 * gi, nil},
		"a small change of use causes no write":     {tt.New("0:Active", volume(0, 5*gi, gi+mi)), new(gi), 1, 5 * gi, new(gi)},
		"a larger one does, downwards too":          {tt.New("0:Active", volume(0, 5*gi, gi-6*mi)), new(gi), 1, 5 * gi, new(gi - 6*mi)},
	} {
		got := v1alpha1.ModuleStatus{Cluster: test.store.Record, UsedBytes: test.lastUsed}
		SetFigures(&got, test.store.Observed)
		require.Equal(t, test.store.Record.ReplicationFactor, got.Replicas, name)
		require.Equal(t, test.ready, got.ReadyReplicas, name)
		require.Equal(t, test.provisioned, got.ProvisionedBytes, name)
		require.Equal(t, test.used, got.UsedBytes, name)
		require.Equal(t, test.used == nil, got.Display.Used == nil, name)
	}
}

func TestSizesAreShownWithAtMostFourDigits(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0", 5 << 30: "5Gi", 1500<<20 + 1: "1500Mi", 20<<30 - 1: "20Gi"} {
		require.Equal(t, want, rounded(bytes).String())
	}
}
