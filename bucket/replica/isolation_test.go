package replica

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
)

func TestAReplicaThatWasCutOffForHalfADayDoesNotStartInTheSamePod(t *testing.T) {
	o := options{scratch: t.TempDir(), factor: 3}
	now := time.Now()
	require.NoError(t, o.checkIsolation(now), "a new pod")

	require.NoError(t, o.checkIsolation(now.Add(11*time.Hour)))
	require.ErrorContains(t, o.checkIsolation(now.Add(13*time.Hour)), NeedsNewPod)

	o.factor = 1
	require.NoError(t, o.checkIsolation(now.Add(13*time.Hour)), "a lone replica")

	require.NoError(t, touch(o.replacedFile()))
	require.ErrorContains(t, o.checkIsolation(now), NeedsNewPod)
}

func TestOnlyANodeThatHadARoleCanLoseIt(t *testing.T) {
	as := func(role *garage.Role) garage.Status {
		return garage.Status{Nodes: []garage.Node{{ID: "peer", Role: &garage.Role{}}, {ID: "self", Role: role}}}
	}
	watch := roleWatch{self: "self"}
	require.False(t, watch.see(as(nil)), "joining")
	require.False(t, watch.see(as(&garage.Role{Capacity: 1})), "active")
	require.False(t, watch.see(as(&garage.Role{})), "draining")
	require.True(t, watch.see(as(nil)), "replaced")
}
