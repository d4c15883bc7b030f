package gateway

import (
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"net/http/httputil"
	"path"
	"strings"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/naming"
	"github.com/platformd/platformd/shared/accesskey"
)

// adminAPI serves the daemon and the other gateways: it passes Garage's admin calls through, and adds a few routes of its own.
type adminAPI struct {
	token     string
	transport http.RoundTripper
	quotas    *quotaGuard
	disk      *diskGuard
	names     *objectNames
	locks     *locks
	written   *writeLog
	revoked   *revokedKeys
	pause     *pause
}

// handler returns the routes. The token is checked here because Garage
// spends as much CPU on a wrong token as on a right one.
func (a *adminAPI) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle(garage.AdminRoute+"/", a.pause.guardAdmin(a.proxy()))
	mux.Handle("POST "+garage.PauseRoute, a.pause)
	mux.Handle("POST "+garage.RevokedRoute, a.revoked)
	mux.HandleFunc("POST "+locksRoute, a.locks.answerPeer)
	mux.HandleFunc("GET "+garage.WrittenRoute, func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, http.StatusOK, a.written.since(r.URL.Query().Get("cursor")))
	})
	mux.HandleFunc("GET "+garage.VolumeRoute, func(w http.ResponseWriter, _ *http.Request) {
		volume, err := a.disk.measure()
		if err != nil {
			writeJSON(w, http.StatusInternalServerError, garage.Error{Code: "InternalError", Message: err.Error()})
			return
		}
		pause := a.pause.state(time.Now())
		writeJSON(w, http.StatusOK, garage.Volume{Space: volume.Space, Floor: a.disk.floor(), NamingVersion: naming.Version, Pause: &pause})
	})

	expected := []byte("Bearer " + a.token)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hasToken := subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), expected) == 1
		if r.TLS == nil || !hasToken {
			w.Header().Set("Connection", "close") // so that a body is not waited for
			writeJSON(w, http.StatusForbidden, garage.Error{Code: "AccessDenied", Message: "this route needs TLS and the admin token of the replica's root secret"})
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (a *adminAPI) proxy() http.Handler {
	return &httputil.ReverseProxy{
		Transport: a.transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "garage"
			r.Out.URL.Path = strings.TrimPrefix(r.In.URL.Path, garage.AdminRoute)
			r.Out.URL.RawPath = ""
		},
		ModifyResponse: func(resp *http.Response) error {
			a.invalidateAfter(resp)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			writeJSON(w, http.StatusServiceUnavailable, garage.Error{Code: "ServiceUnavailable", Message: "Garage is not answering: " + err.Error()})
		},
	}
}

// invalidateAfter drops what the gateway has cached about whatever an admin call may have changed.
func (a *adminAPI) invalidateAfter(resp *http.Response) {
	id, _ := accesskey.ParseBucketID(resp.Request.URL.Query().Get("id"))
	switch path.Base(resp.Request.URL.Path) {
	case "UpdateBucket":
		a.quotas.invalidate(id)
	case "DeleteBucket":
		if resp.StatusCode/100 == 2 {
			a.quotas.forget(id)
		}
		a.written.forget(id)
		a.names.forget(id)
	case "ConnectClusterNodes", "ApplyClusterLayout":
		a.disk.invalidate()
		a.locks.viewWanted.raise()
	}
}

func writeJSON(w http.ResponseWriter, status int, document any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document)
}
