package agent

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheFixedKeyIsNotForWebPages(t *testing.T) {
	// The requests are not signed, which is the next check.
	const admitted, refused = "not signed", "--key-file"
	for _, c := range []struct {
		name, secret, apiServer, host string
		header                        http.Header
		want                          string
	}{
		{"a program is admitted", FixedSecret, "", "127.0.0.1:9000", nil, admitted},
		{"also over IPv6", FixedSecret, "", "[::1]:9000", nil, admitted},
		{"also with the bucket in the host", FixedSecret, "", "data.localhost:9000", nil, admitted},
		{"a page's script is refused", FixedSecret, "", "localhost", http.Header{"Origin": {"null"}}, refused},
		{"also in a pod", FixedSecret, "api", "localhost", http.Header{"Origin": {"null"}}, refused},
		{"a page's image is refused", FixedSecret, "", "localhost", http.Header{"Sec-Fetch-Site": {"cross-site"}}, refused},
		{"a URL in the address bar is admitted", FixedSecret, "", "localhost", http.Header{"Sec-Fetch-Site": {"none"}}, admitted},
		{"another name is refused", FixedSecret, "", "localhost.example:9000", nil, refused},
		{"in a pod, it may be a host alias", FixedSecret, "api", "s3.example", nil, admitted},
		{"a key of its own needs no such checks", "own", "", "s3.example", http.Header{"Origin": {"null"}}, admitted},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("KUBERNETES_SERVICE_HOST", c.apiServer)
			r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/data/key", nil)
			r.Host = c.host
			r.Header = c.header
			w := httptest.NewRecorder()
			newProxy("data", c.secret, nil, slog.New(slog.DiscardHandler)).ServeHTTP(w, r)
			require.Equal(t, http.StatusForbidden, w.Code)
			require.Contains(t, w.Body.String(), c.want)
		})
	}
}
