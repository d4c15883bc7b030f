package gateway

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// clientBody reads a request's body. It gives up on a client that stalls,
// whose upload would otherwise hold its share of the quota and the disk.
type clientBody struct {
	body    io.Reader
	control *http.ResponseController
	timeout time.Duration
	// deadline is moved only now and then, which is cheaper than for every read.
	deadline time.Time
	started  bool
	ended    bool
}

func (b *clientBody) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	b.started = true
	now := time.Now()
	if b.deadline.Sub(now) < b.timeout {
		b.deadline = now.Add(b.timeout + b.timeout/8)
		_ = b.control.SetReadDeadline(b.deadline)
	}
	n, err := b.body.Read(p)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF):
		// Clear the deadline: net/http goes on reading to notice a hang-up, and would mistake a timeout for one.
		b.ended = true
		_ = b.control.SetReadDeadline(time.Time{})
		return n, io.EOF
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, s3error.StalledBody("The client sent nothing for %s.", b.timeout)
	case isRefusal(err):
		return n, err
	default:
		return n, s3error.IncompleteBody("The body ended early.")
	}
}

// drain reads what is left of the body after an early reply. Closing with
// unread data resets the connection, and a client that writes before it reads
// would see that in place of the reply.
func (b *clientBody) drain(r *http.Request) {
	const drainTimeout = 10 * time.Second
	if b.ended {
		return
	}
	// Such a client still waits for our 100 Continue, and sends no body.
	neverSent := !b.started && strings.EqualFold(r.Header.Get("Expect"), "100-continue")
	_ = b.control.SetReadDeadline(time.Now().Add(min(drainTimeout, b.timeout)))
	if b.control.Flush() == nil && !neverSent {
		_, _ = io.Copy(io.Discard, b.body)
	}
}
