package topology_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

func TestWhichRecordsAreOpened(t *testing.T) {
	for name, test := range map[string]struct {
		stored  v1alpha1.Cluster
		refusal string
	}{
		"one of this format is taken as it is": {v1alpha1.Cluster{Format: 1, Namespace: "ops", Revision: 3}, ""},
		"one of a later format is left alone":  {v1alpha1.Cluster{Format: v1alpha1.ClusterFormat + 1, Namespace: "ops"}, "run a newer platformd"},
		"so is the store of another namespace": {v1alpha1.Cluster{Format: 1, Namespace: "other"}, "install platformd in other"},
	} {
		record, err := topology.OpenRecord(test.stored, "ops")
		if test.refusal != "" {
			require.ErrorContains(t, err, test.refusal, name)
			continue
		}
		require.NoError(t, err, name)
		require.Equal(t, test.stored, record, name)
	}
}

func TestTheNewestCopyOfTheRecordWins(t *testing.T) {
	require.Equal(t, v1alpha1.Cluster{Format: v1alpha1.ClusterFormat, Namespace: "ops"}, topology.NewestRecord(nil, "ops"))
	copies := []v1alpha1.Cluster{{Revision: 2}, {Revision: 9, Namespace: "other"}, {Revision: 4}}
	require.Equal(t, copies[1], topology.NewestRecord(copies, "ops"), "another namespace's store must be refused, not overlooked")
}

func TestOnlyNewPhasesAreAnnounced(t *testing.T) {
	changed := topology.PhaseChanges(tt.New(three).Record, tt.New("0:Lost 1:Active 2:Active 0:Joining").Record)
	require.Equal(t, []string{"system-s3-0", "system-s3-3"}, topology.Names(changed))
}
