package garage_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
)

func TestAPodWithoutTheSnapshotRouteIsAskedThroughGarage(t *testing.T) {
	asked := make(chan struct{}, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /_platformd/garage/v2/CreateMetadataSnapshot", func(w http.ResponseWriter, _ *http.Request) {
		asked <- struct{}{}
		_, _ = fmt.Fprint(w, `{"success": {"node": null}, "error": {}}`)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	require.NoError(t, garage.New(server.URL, "token", server.Client().Transport).SnapshotAndWait(t.Context()))
	require.Len(t, asked, 1)
}
