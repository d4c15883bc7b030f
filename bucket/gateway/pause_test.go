package gateway

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/s3error"
)

func heldPause(t *testing.T, now time.Time) (*pause, garage.PauseOrder) {
	p := newPause(filepath.Join(t.TempDir(), "pause.json"))
	require.NoError(t, p.obey(garage.PauseOrder{Action: garage.PauseHold, Revision: 5}, now))
	return p, garage.PauseOrder{Action: garage.PauseSeal, Revision: 5, ID: p.state(now).ID}
}

func TestAPauseEndsByItselfAndCannotBeSealedAfterwards(t *testing.T) {
	now := time.Now()
	p, seal := heldPause(t, now)
	require.Equal(t, http.StatusServiceUnavailable, s3error.From(p.beginWrite(now.Add(pauseLease))).Status)

	now = now.Add(pauseLease + 1)
	require.NoError(t, p.beginWrite(now))
	require.NoError(t, p.obey(garage.PauseOrder{Action: garage.PauseHold, Revision: 5}, now))
	require.Equal(t, 1, p.state(now).Writing)
	require.ErrorIs(t, p.obey(garage.PauseOrder{Action: garage.PauseSeal, Revision: 5, ID: p.state(now).ID}, now), errPauseBroken)
	p.endWrite()
	require.ErrorIs(t, p.obey(seal, now), errPauseBroken)
	require.False(t, IsSealed(p.file))
}

func TestASealOutlastsARestartAndALateOrder(t *testing.T) {
	now := time.Now()
	p, seal := heldPause(t, now)
	require.NoError(t, p.obey(seal, now))

	p, now = newPause(p.file), now.Add(24*time.Hour)
	require.ErrorIs(t, p.obey(garage.PauseOrder{Action: garage.PauseEnd, Revision: 4}, now), errOrderOvertaken)
	require.Error(t, p.beginWrite(now))

	require.NoError(t, p.obey(garage.PauseOrder{Action: garage.PauseEnd, Revision: 6}, now))
	require.ErrorIs(t, p.obey(garage.PauseOrder{Action: garage.PauseHold, Revision: 5}, now), errOrderOvertaken)
	require.NoError(t, p.beginWrite(now))
	require.NoError(t, newPause(p.file).beginWrite(now))
}

func TestADamagedSealHolds(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pause.json")
	require.NoError(t, os.WriteFile(file, []byte("{"), 0o600))
	require.Error(t, newPause(file).beginWrite(time.Now()))
}

func TestAPauseRefusesTheAdminCallsThatChangeATable(t *testing.T) {
	p, _ := heldPause(t, time.Now())
	admin := p.guardAdmin(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for call, want := range map[[2]string]int{
		{http.MethodPost, "CreateBucket"}:             http.StatusServiceUnavailable,
		{http.MethodPost, "ImportKey"}:                http.StatusServiceUnavailable,
		{http.MethodPost, "CleanupIncompleteUploads"}: http.StatusServiceUnavailable,
		{http.MethodGet, "GetBucketInfo"}:             http.StatusOK,
		{http.MethodPost, "ApplyClusterLayout"}:       http.StatusOK,
		{http.MethodPost, "LaunchRepairOperation"}:    http.StatusOK,
	} {
		reply := httptest.NewRecorder()
		admin.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), call[0], garage.AdminRoute+"/v2/"+call[1], nil))
		require.Equal(t, want, reply.Code, call)
	}
}
