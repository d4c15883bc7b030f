package topology_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

func TestWhenANodeKnowsEveryBucket(t *testing.T) {
	most := topology.MostRows([]topology.TableRows{{"bucket_v2": 2, "bucket_alias": 3, "key": 6}, {"bucket_v2": 1, "bucket_alias": 4, "object": 100}})
	require.Equal(t, topology.TableRows{"bucket_v2": 2, "bucket_alias": 4, "key": 6, "object": 100}, most)
	for name, test := range map[string]struct {
		rows map[string]int64
		want bool
	}{
		"objects do not matter, since a quorum is asked for them": {map[string]int64{"bucket_v2": 2, "bucket_alias": 4, "key": 6}, true},
		"a bucket that was made in between does no harm":          {map[string]int64{"bucket_v2": 3, "bucket_alias": 5, "key": 6}, true},
		"a bucket is missing":                                     {map[string]int64{"bucket_v2": 1, "bucket_alias": 4, "key": 6}, false},
		"a bucket has arrived without its name":                   {map[string]int64{"bucket_v2": 2, "bucket_alias": 3, "key": 6}, false},
		"a key is missing":                                        {map[string]int64{"bucket_v2": 2, "bucket_alias": 4, "key": 5}, false},
	} {
		require.Equal(t, test.want, topology.HasWholeCatalog(test.rows, most), name)
	}
}

func TestWhoseRowsAreCounted(t *testing.T) {
	proofs := map[string]time.Time{"system-s3-0": tt.Now.Add(-time.Hour)}
	for name, test := range map[string]struct {
		store           *tt.Store
		proven, toCheck int
	}{
		"a proof holds while the pod stays ready":        {tt.New(three), 1, 2},
		"it lapses when the pod has been away":           {tt.New(three, readyFor(0, time.Minute)), 0, 3},
		"and while it is away":                           {tt.New(three, tt.Down(0)), 0, 2},
		"a member that has just come back is given time": {tt.New(three, readyFor(1, time.Second)), 1, 1},
		"a lone replica is not counted":                  {tt.New("0:Active", readyFor(0, time.Minute)), 0, 0},
	} {
		plan := topology.PlanCatchUp(test.store.Record, test.store.Observed, proofs, tt.Settle)
		require.Len(t, plan.Proven, test.proven, name)
		require.Len(t, plan.ToCheck, test.toCheck, name)
	}
}
