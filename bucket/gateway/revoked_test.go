package gateway

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

func keyExpiringIn(life time.Duration) string {
	return testRoot.Mint(accesskey.Claims{Grants: accesskey.Read, Expiry: time.Now().Add(life)}).ID
}

func startRevokedKeys(path string) *revokedKeys {
	return newRevokedKeys(revokedFile(path), time.Hour, slog.New(slog.DiscardHandler))
}

func sendRevocations(t *testing.T, keys *revokedKeys, message garage.Revocations) *httptest.ResponseRecorder {
	text, err := json.Marshal(message)
	require.NoError(t, err)
	reply := httptest.NewRecorder()
	keys.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, garage.RevokedRoute, strings.NewReader(string(text))))
	return reply
}

func TestRevokedKeysOutlastARestartUntilTheyExpire(t *testing.T) {
	path := filepath.Join(t.TempDir(), "revoked.json")
	live, expired := keyExpiringIn(time.Minute), keyExpiringIn(-2*keptAfterExpiry)
	require.NoError(t, startRevokedKeys(path).add([]string{live, expired, "nonsense"}, time.Now()))
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	require.JSONEq(t, `{"format": 1, "keys": ["`+live+`"]}`, string(stored))
	require.True(t, startRevokedKeys(path).has(live))

	require.NoError(t, os.WriteFile(path, []byte(`{"format": 2}`), 0o600))
	_, err = revokedFile(path).load()
	require.ErrorContains(t, err, "written by a newer platformd")
}

func TestAKeyThatCannotBeStoredIsRefusedButNotConfirmed(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "missing")
	path, id := filepath.Join(folder, "revoked.json"), keyExpiringIn(time.Minute)
	keys := startRevokedKeys(path)
	require.Equal(t, http.StatusInternalServerError, sendRevocations(t, keys, garage.Revocations{Keys: []string{id}}).Code)
	require.True(t, keys.has(id))

	require.NoError(t, os.Mkdir(folder, 0o700))
	require.Equal(t, http.StatusOK, sendRevocations(t, keys, garage.Revocations{Keys: []string{id}}).Code)
	require.True(t, startRevokedKeys(path).has(id))
}

func TestANewGatewayWaitsForTheWholeListButNotForEver(t *testing.T) {
	keys, now := startRevokedKeys(""), time.Now()
	var reply garage.Revocations
	require.NoError(t, json.Unmarshal(sendRevocations(t, keys, garage.Revocations{Run: "an earlier one"}).Body.Bytes(), &reply))
	require.True(t, keys.isAwaited(now), "that message had only what an earlier run lacked")
	require.False(t, keys.isAwaited(now.Add(time.Hour)))

	sendRevocations(t, keys, garage.Revocations{Run: reply.Run})
	require.False(t, keys.isAwaited(now))
}
