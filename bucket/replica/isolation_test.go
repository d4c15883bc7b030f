package replica

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAReplicaThatWasCutOffForHalfADayDoesNotStartInTheSamePod(t *testing.T) {
	o := options{scratch: t.TempDir(), factor: 3}
	now := time.Now()
	require.NoError(t, o.checkIsolation(now), "a new pod")

	require.NoError(t, os.WriteFile(o.contactFile(), nil, 0o600))
	require.NoError(t, o.checkIsolation(now.Add(11*time.Hour)))
	require.ErrorContains(t, o.checkIsolation(now.Add(13*time.Hour)), IsolatedMessage)

	o.factor = 1
	require.NoError(t, o.checkIsolation(now.Add(13*time.Hour)), "a lone replica")
}
