package replica

import (
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

const maxRequestBytes = 4 << 10

// withRoutes serves the keeper's routes to the holder of the admin token. All else goes to the gateway, which also refuses
// a wrong token.
func (k *keeper) withRoutes(gateway http.Handler, root accesskey.Root) http.Handler {
	// A ServeMux would rewrite the names of objects.
	routes := map[string]http.HandlerFunc{
		"POST " + garage.SnapshotRoute: func(w http.ResponseWriter, r *http.Request) {
			reply(w, struct{}{}, k.snapshots.take(r.Context()))
		},
		"POST " + garage.IntegrityRoute: answering(k.report),
		"POST " + garage.ScrubRoute:     answering(k.scrubber.request),
		"GET " + garage.DamagedBlocksRoute: func(w http.ResponseWriter, r *http.Request) {
			hashes, err := k.surveyor.lackingBlocks(r.Context())
			reply(w, hashes, err)
		},
		"POST " + garage.RestoreRoute: k.serveRestore,
	}
	expected := []byte("Bearer " + root.AdminToken())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isAdmin := subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), expected) == 1
		if !isAdmin || routes[r.Method+" "+r.URL.Path] == nil {
			gateway.ServeHTTP(w, r)
			return
		}
		routes[r.Method+" "+r.URL.Path](w, r)
	})
}

// serveRestore ends the replica, since all that its gateway remembers is from after the snapshot.
func (k *keeper) serveRestore(w http.ResponseWriter, _ *http.Request) {
	restored, err := k.restore()
	reply(w, restored, err)
	if err == nil {
		_ = http.NewResponseController(w).Flush() // The restore holds, whether or not the caller hears of it.
		k.restored <- fmt.Errorf("its metadata was restored from the snapshot of %s", restored.Snapshot.UTC().Format(time.RFC3339))
	}
}

func answering[Request, Reply any](answer func(Request) Reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(io.LimitReader(r.Body, maxRequestBytes)).Decode(&request); err != nil {
			writeJSON(w, http.StatusBadRequest, garage.Error{Code: "InvalidRequest", Message: "the body is not the JSON that this route takes: " + err.Error()})
			return
		}
		writeJSON(w, http.StatusOK, answer(request))
	}
}

func reply[T any](w http.ResponseWriter, document T, err error) {
	if err != nil {
		writeJSON(w, http.StatusInternalServerError, garage.Error{Code: "InternalError", Message: err.Error()})
		return
	}
	writeJSON(w, http.StatusOK, document)
}

// writeJSON gives the length, so that a reply is whole once it is flushed.
func writeJSON[T any](w http.ResponseWriter, status int, document T) {
	body, _ := json.Marshal(document) // These documents always encode.
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
