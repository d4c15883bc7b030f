package agent

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

// maxBuffered is the largest body that is kept in memory, and so can always be sent again.
const maxBuffered = 64 << 10

// payload is a request's body as the store gets it.
type payload struct {
	// hash is the value of x-amz-content-sha256. The store checks the body against it.
	hash string
	// length is -1 if it is not known.
	length int64
	// The body is in stream, or else in buffered.
	stream   io.Reader
	buffered []byte
}

var noPayload = &payload{hash: sigv4.EmptyHash}

// openPayload reads a small body, and leaves a large one unread. It may change header.
func openPayload(body io.Reader, length int64, header http.Header, signature sigv4.Verified) (*payload, error) {
	p := &payload{hash: signature.PayloadHash, length: length, stream: body}
	contentSize := length
	if signature.IsChunked() {
		chunks, err := signature.OpenChunks(body, header)
		if err != nil {
			return nil, err
		}
		if chunks.Trailer() == nil {
			header.Del("X-Amz-Trailer")
		}
		p = &payload{hash: sigv4.UnsignedTrailer, length: -1, stream: asOneChunk(chunks)}
		contentSize = chunks.Size()
	}
	if contentSize < 0 || contentSize > maxBuffered {
		return p, nil
	}
	if p.length == 0 {
		return &payload{hash: p.hash}, nil
	}
	buffer := bytes.NewBuffer(make([]byte, 0, contentSize+bytes.MinRead))
	if _, err := buffer.ReadFrom(p.stream); err != nil {
		return nil, err
	}
	return &payload{hash: p.hash, length: int64(buffer.Len()), buffered: buffer.Bytes()}, nil
}

// asOneChunk frames verified content as one unsigned aws-chunk. The closing chunk follows only once the program's last
// signature has been checked, so a body that fails there never becomes an object.
func asOneChunk(chunks *sigv4.ChunkReader) io.Reader {
	opening := ""
	if chunks.Size() > 0 {
		opening = strconv.FormatInt(chunks.Size(), 16) + "\r\n"
	}
	return io.MultiReader(strings.NewReader(opening), chunks, &closingChunk{chunks: chunks})
}

// closingChunk is written at its first Read, when the trailer has its value.
type closingChunk struct {
	chunks *sigv4.ChunkReader
	text   *bytes.Buffer
}

func (c *closingChunk) Read(p []byte) (int, error) {
	if c.text == nil {
		c.text = new(bytes.Buffer)
		if c.chunks.Size() > 0 {
			c.text.WriteString("\r\n")
		}
		c.text.WriteString("0\r\n")
		if trailer := c.chunks.Trailer(); trailer != nil {
			c.text.WriteString(trailer.Name + ":" + trailer.Value + "\r\n")
		}
		c.text.WriteString("\r\n")
	}
	return c.text.Read(p)
}

// bodyLoan lends a body to one attempt. net/http may go on reading a body after the attempt has ended, so one that is to
// be used again has to be taken back first.
type bodyLoan struct {
	body  io.Reader
	state atomic.Int32
	// fault is set if the program's own body was at fault.
	fault atomic.Pointer[s3error.Error]
}

const (
	loanUnread int32 = iota
	loanRead
	loanTakenBack
)

var errTakenBack = errors.New("the attempt is over")

func (p *payload) lend() *bodyLoan {
	if p.stream != nil {
		return &bodyLoan{body: p.stream}
	}
	return &bodyLoan{body: bytes.NewReader(p.buffered)}
}

func (l *bodyLoan) Read(p []byte) (int, error) {
	l.state.CompareAndSwap(loanUnread, loanRead)
	if l.state.Load() == loanTakenBack {
		return 0, errTakenBack
	}
	n, err := l.body.Read(p)
	if refusal, ok := errors.AsType[*s3error.Error](err); ok {
		l.fault.Store(refusal)
	}
	return n, err
}

func (*bodyLoan) Close() error { return nil }

// takeBack reports whether none of the body was read, in which case none will be.
func (l *bodyLoan) takeBack() (unread bool) { return l.state.CompareAndSwap(loanUnread, loanTakenBack) }
