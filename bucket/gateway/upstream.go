package gateway

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

const (
	maxIdleConns = 64
	// smallBody is what is read whole before Garage is asked. Anything larger
	// waits for Garage's 100 Continue.
	smallBody  = 64 << 10
	bufferSize = 128 << 10
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// upstream is a small HTTP/1.1 client of Garage's S3 socket. Unlike
// http.Transport it works on the caller's goroutine, so nothing reads the
// client's body once the exchange has returned, and a small request costs no
// handoff between goroutines.
type upstream struct {
	socket string
	idle   chan *upstreamConn
}

type upstreamConn struct {
	net.Conn
	reader *bufio.Reader
}

func newUpstream(socket string) *upstream {
	return &upstream{socket: socket, idle: make(chan *upstreamConn, maxIdleConns)}
}

// errNoReply marks a failure after which the request can be sent again: none
// of a streamed body was consumed, and nothing came back.
var errNoReply = errors.New("garage closed the connection")

// do sends a request. An error from the payload is returned as it is. The
// caller must close the reply's body.
func (u *upstream) do(ctx context.Context, req garageRequest) (*http.Response, error) {
	message := req.head(time.Now())
	if !req.streams() {
		var err error
		if message, err = req.appendBody(message); err != nil {
			return nil, err
		}
	}
	for {
		conn, reused, err := u.connect(ctx)
		if err != nil {
			return nil, err
		}
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		resp, reusable, err := conn.roundTrip(message, req)
		if err == nil {
			release := func(ended bool) {
				stillOpen := stop()
				u.release(conn, stillOpen && reusable && ended && !resp.Close)
			}
			resp.Body = &replyBody{content: resp.Body, ended: resp.Body == http.NoBody, release: release}
			return resp, nil
		}
		stop()
		_ = conn.Close()
		// An idle connection may be from before Garage restarted.
		if !reused || !errors.Is(err, errNoReply) || ctx.Err() != nil {
			return nil, err
		}
	}
}

func (u *upstream) connect(ctx context.Context) (conn *upstreamConn, reused bool, err error) {
	select {
	case conn := <-u.idle:
		return conn, true, nil
	default:
	}
	raw, err := new(net.Dialer).DialContext(ctx, "unix", u.socket)
	if err != nil {
		return nil, false, err
	}
	return &upstreamConn{raw, bufio.NewReaderSize(raw, 16<<10)}, false, nil
}

func (u *upstream) release(conn *upstreamConn, reusable bool) {
	if reusable {
		select {
		case u.idle <- conn:
			return
		default:
		}
	}
	_ = conn.Close()
}

func (u *upstream) close() {
	for {
		select {
		case conn := <-u.idle:
			_ = conn.Close()
		default:
			return
		}
	}
}

// roundTrip sends message, and the streamed body if Garage asks for it. reusable is false if part of the request may
// be left unread on the connection.
func (c *upstreamConn) roundTrip(message []byte, req garageRequest) (resp *http.Response, reusable bool, err error) {
	// Garage may refuse and hang up in mid-write; its reply is still there to read.
	_, writeErr := c.Write(message)
	if _, err := c.reader.Peek(1); err != nil {
		return nil, false, fmt.Errorf("%w: %w", errNoReply, err)
	}
	request := &http.Request{Method: req.method}
	if resp, err = http.ReadResponse(c.reader, request); err != nil {
		return nil, false, err
	}
	if resp.StatusCode != http.StatusContinue {
		// After a refusal Garage may not have read the body, however small.
		bodyConsumed := !req.streams() && (req.payload.size == 0 || resp.StatusCode < 300)
		return resp, writeErr == nil && bodyConsumed, nil
	}

	writeErr = req.streamBody(c)
	if _, refused := errors.AsType[*s3error.Error](writeErr); refused {
		return nil, false, writeErr
	}
	if resp, err = http.ReadResponse(c.reader, request); err != nil {
		return nil, false, errors.Join(writeErr, err)
	}
	return resp, writeErr == nil && resp.StatusCode < 300, nil
}

// replyBody gives the connection back when it is closed.
type replyBody struct {
	content io.Reader
	ended   bool
	release func(ended bool)
}

func (b *replyBody) Read(p []byte) (int, error) {
	n, err := b.content.Read(p)
	if errors.Is(err, io.EOF) {
		b.ended = true
	}
	return n, err
}

func (b *replyBody) Close() error {
	if b.release != nil {
		b.release(b.ended)
		b.release = nil
	}
	return nil
}
