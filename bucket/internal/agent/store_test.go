package agent

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/sigv4"
)

// step is one thing that a gateway does with a request. After its last step, the gateway freezes.
type step func(net.Conn, *http.Request)

func says(text string) step {
	return func(conn net.Conn, _ *http.Request) { _, _ = io.WriteString(conn, text) }
}

func waits(d time.Duration) step { return func(net.Conn, *http.Request) { time.Sleep(d) } }

func readsBody(_ net.Conn, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }

func hangsUp(conn net.Conn, _ *http.Request) { _ = conn.Close() }

// storeWith returns a client whose connections each follow one script. Those beyond the scripts are frozen.
func storeWith(t *testing.T, scripts [][]step) (*storeClient, *atomic.Int32) {
	connections := new(atomic.Int32)
	transport := newTransport("")
	transport.DialTLSContext = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		index := int(connections.Add(1)) - 1
		go func() {
			defer far.Close()
			r, err := http.ReadRequest(bufio.NewReader(far))
			if err == nil && index < len(scripts) {
				for _, act := range scripts[index] {
					act(far, r)
				}
			}
			<-t.Context().Done()
		}()
		return near, nil
	}
	keys := newKeyring(nil, slog.New(slog.DiscardHandler))
	keys.current = &key{id: "id", secret: "secret", expires: time.Now().Add(24 * time.Hour)}
	return &storeClient{endpoint: url.URL{Scheme: "https", Host: "store.invalid"}, transport: transport, keys: keys, retryFor: 30 * time.Second}, connections
}

// slowReader is a program that takes ten minutes over each read.
type slowReader struct{ io.Reader }

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(10 * time.Minute)
	return r.Reader.Read(p)
}

func TestAFrozenGatewayIsLeftAndASlowOneIsNot(t *testing.T) {
	proceed := says("HTTP/1.1 100 Continue\r\n\r\n")
	done := says("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndone")
	half := says("HTTP/1.1 200 OK\r\nEtag: e\r\nAccept-Ranges: bytes\r\nContent-Length: 4\r\n\r\ndo")
	rest := says("HTTP/1.1 206 Partial Content\r\nEtag: e\r\nContent-Range: bytes 2-3/4\r\nContent-Length: 2\r\n\r\nne")
	small := &payload{length: 4, buffered: []byte("body")}
	stream := func(r io.Reader) *payload { return &payload{length: -1, stream: r} }
	const unsure = "may or may not"
	for _, c := range []struct {
		name, method, header string
		body                 *payload
		scripts              [][]step
		want                 string
	}{
		{"a read goes to a new connection", "GET", "", noPayload, [][]step{{}, {done}}, "^done$"},
		{"a read that is never answered ends", "HEAD", "", noPayload, [][]step{{}, {}}, "silent"},
		{"a download goes on", "GET", "", noPayload, [][]step{{half}, {rest}}, "^done$"},
		{"a write that was not asked for goes to a new connection", "PUT", "", small, [][]step{{}, {proceed, readsBody, done}}, "^done$"},
		{"a write that is never asked for ends", "PUT", "", small, [][]step{{}, {}}, "cannot reach.*silent"},
		{"an upload that is no longer read ends", "PUT", "", stream(strings.NewReader("body")), [][]step{{proceed}}, unsure},
		{"a write that was read is not repeated", "PUT", "", small, [][]step{{proceed, readsBody}}, unsure},
		{"a deletion is not repeated", "DELETE", "", noPayload, [][]step{{hangsUp}}, unsure},
		{"nor is one whose body was not needed", "DELETE", "", small, [][]step{{hangsUp}}, unsure},
		{"a write may wait for a lock and the quota", "PUT", "", small, [][]step{{waits(61 * time.Second), proceed, readsBody, done}}, "^done$"},
		{"a copy may take long", "PUT", "X-Amz-Copy-Source", noPayload, [][]step{{waits(20 * time.Minute), done}}, "^done$"},
		{"a completion may take long", "POST", "", small, [][]step{{proceed, readsBody, half, waits(20 * time.Minute), says("ne")}}, "^done$"},
		{"a program may be slow", "PUT", "", stream(slowReader{strings.NewReader("body")}), [][]step{{proceed, readsBody, done}}, "^done$"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Hour)
				defer cancel()
				store, connections := storeWith(t, c.scripts)
				asked := request{method: c.method, target: sigv4.Target{Path: "/b/k"}, header: http.Header{}, body: c.body}
				if c.header != "" {
					asked.header.Set(c.header, "x")
				}
				program := httptest.NewRecorder()
				answer, err := store.do(ctx, asked)
				if err == nil {
					err = (&proxy{store: store}).relay(ctx, program, asked, answer)
				}
				got := program.Body.String()
				if err != nil {
					got = err.Error()
				}
				require.NoError(t, ctx.Err())
				require.Regexp(t, c.want, got)
				require.Len(t, c.scripts, int(connections.Load()))
			})
		})
	}
}
