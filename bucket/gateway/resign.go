package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

// garageRequest is a request to Garage under one of a bucket's internal keys.
type garageRequest struct {
	key     accesskey.Pair
	method  string
	path    string
	query   query
	header  http.Header
	payload payload
}

func (r garageRequest) streams() bool { return r.payload.size > smallBody }

// head returns the request line and the headers, signed.
func (r garageRequest) head(now time.Time) []byte {
	s := newSigner(r.key.Secret, now.UTC().Format(timeLayout), garage.Region)
	signed := canonicalRequest{
		method: r.method, path: pathForGarage(r.path), query: r.query.forGarage(), payloadHash: r.payload.hash,
		headers: []param{{"host", "garage"}, {"x-amz-content-sha256", r.payload.hash}, {"x-amz-date", s.timestamp}},
	}
	var unsigned []param
	encoding := r.header["Content-Encoding"]
	if trailer := r.payload.trailer; trailer != nil {
		signed.headers = append(signed.headers, param{"x-amz-trailer", trailer.name})
		// Garage takes this coding off again only if it comes first.
		encoding = append([]string{"aws-chunked"}, encoding...)
	}
	if len(encoding) > 0 {
		unsigned = append(unsigned, param{"content-encoding", strings.Join(encoding, ",")})
	}
	for name, values := range r.header {
		// Values are signed as they are: Garage does not squeeze their spaces.
		if field := (param{strings.ToLower(name), values[0]}); strings.HasPrefix(field.name, "x-amz-") {
			signed.headers = append(signed.headers, field)
		} else if field.name != "content-encoding" {
			unsigned = append(unsigned, field)
		}
	}
	slices.SortFunc(signed.headers, func(a, b param) int { return cmp.Compare(a.name, b.name) })
	unsigned = append(unsigned, param{"authorization", algorithm + " Credential=" + r.key.ID + "/" + s.scope +
		",SignedHeaders=" + signed.signedHeaders() + ",Signature=" + s.request(signed)})

	// A body is sent in HTTP chunks so that Garage sees its end only after the
	// gateway has: one that fails its last check then never becomes an object.
	if r.streams() {
		unsigned = append(unsigned, param{"expect", "100-continue"})
	}
	if r.hasBody() {
		unsigned = append(unsigned, param{"transfer-encoding", "chunked"})
	}

	head := make([]byte, 0, 1024)
	head = append(head, r.method+" "+signed.path...)
	if signed.query != "" {
		head = append(head, "?"+signed.query...)
	}
	head = append(head, " HTTP/1.1\r\n"...)
	for _, field := range slices.Concat(signed.headers, unsigned) {
		head = append(append(head, field.name...), ": "...)
		head = append(append(head, field.value...), "\r\n"...)
	}
	return append(head, "\r\n"...)
}

// hasBody is true for an empty aws-chunked body too, whose framing is still to be checked.
func (r garageRequest) hasBody() bool {
	return r.payload.size > 0 || r.payload.chunked
}

func (r garageRequest) appendBody(head []byte) ([]byte, error) {
	if !r.hasBody() {
		return head, nil
	}
	message := bytes.NewBuffer(slices.Grow(head, int(r.payload.size)+256))
	err := r.streamBody(message)
	return message.Bytes(), err
}

// streamBody writes the payload as HTTP chunks. With a trailer, which Garage
// checks and stores, each of those holds one aws-chunk; Garage keeps a whole
// aws-chunk in memory, so their size is not left to the client.
func (r garageRequest) streamBody(w io.Writer) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	for {
		n, err := fill(r.payload.content, buffer[frameRoom:bufferSize-frameRoom])
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if n > 0 {
			start, end := frame(buffer[:], frameRoom, frameRoom+n)
			if r.payload.trailer != nil {
				start, end = frame(buffer[:], start, end)
			}
			if _, err := w.Write(buffer[start:end]); err != nil {
				return err
			}
		}
		if err != nil {
			break
		}
	}
	var last bytes.Buffer
	if trailer := r.payload.trailer; trailer != nil {
		_, _ = fmt.Fprintf(httputil.NewChunkedWriter(&last), "0\r\n%s:%s\r\n\r\n", trailer.name, trailer.value)
	}
	last.WriteString("0\r\n\r\n")
	_, err := w.Write(last.Bytes())
	return err
}

// frameRoom is kept free on both sides of a buffer's data, for two frames.
const frameRoom = 32

// frame puts a chunk's size line before buffer[start:end] and a line end after it.
func frame(buffer []byte, start, end int) (newStart, newEnd int) {
	line := strconv.FormatInt(int64(end-start), 16) + "\r\n"
	copy(buffer[start-len(line):], line)
	copy(buffer[end:], "\r\n")
	return start - len(line), end + 2
}

// fill reads until p is full. Unlike io.ReadFull it keeps the reader's own error.
func fill(r io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var read int
		read, err = r.Read(p[n:])
		n += read
	}
	return n, err
}
