package topology_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

func TestHowRecoverEnds(t *testing.T) {
	const refilling = "0:Lost 1:Active 2:Active 0:CopyingBlocks"
	type input = topology.RecoveryInput
	for name, test := range map[string]struct {
		members   string
		destroyed []int
		in        input
		want      topology.Recovery
	}{
		"a whole store needs nothing":                  {three, nil, input{}, topology.RecoveryNotNeeded},
		"and accepts no loss in advance":               {three, nil, input{FromSurvivors: true}, topology.RecoveryNotNeeded},
		"volumes that are bound again end the loss":    {three, nil, input{StoreLost: true, Rebound: 3}, topology.RecoveryLeftToDaemon},
		"so no loss is accepted then":                  {three, nil, input{StoreLost: true, Rebound: 3, FromSurvivors: true}, topology.RecoveryLeftToDaemon},
		"the daemon replaces one destroyed volume":     {three, []int{0}, input{}, topology.RecoveryLeftToDaemon},
		"also once the other two are bound again":      {three, []int{0}, input{StoreLost: true, Rebound: 2}, topology.RecoveryLeftToDaemon},
		"two destroyed volumes need the operator":      {three, []int{0, 1}, input{StoreLost: true}, topology.RecoveryFindsVolumesGone},
		"so does that of a lone replica":               {"0:Active", []int{0}, input{StoreLost: true}, topology.RecoveryFindsVolumesGone},
		"and one, while another slot is refilled":      {refilling, []int{1}, input{StoreLost: true, Rebound: 2}, topology.RecoveryFindsVolumesGone},
		"and one, while another has come back empty":   {three, []int{0}, input{StoreLost: true}, topology.RecoveryFindsVolumesGone},
		"two are filled from the third when asked":     {three, []int{0, 1}, input{StoreLost: true, FromSurvivors: true}, topology.RecoveryAcceptsRebuild},
		"but not before the Module reports the loss":   {three, []int{0, 1}, input{FromSurvivors: true}, topology.RecoveryFindsVolumesGone},
		"nor with no whole copy left":                  {refilling, []int{1, 2}, input{StoreLost: true, FromSurvivors: true}, topology.RecoveryFindsNoSurvivor},
		"volumes that came back empty cannot be bound": {three, nil, input{StoreLost: true}, topology.RecoveryFindsNothingToBind},
		"they are filled from the others when asked":   {three, nil, input{StoreLost: true, FromSurvivors: true}, topology.RecoveryAcceptsRebuild},
		"unless there are no others":                   {"0:Active", nil, input{StoreLost: true, FromSurvivors: true}, topology.RecoveryFindsNoSurvivor},
	} {
		test.in.Record = tt.New(test.members).Record
		for _, number := range test.destroyed {
			test.in.Destroyed = append(test.in.Destroyed, test.in.Record.Members[number])
		}
		require.Equal(t, test.want, topology.DecideRecovery(test.in), name)
	}
}
