package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http/httputil"
	"slices"
	"strconv"
)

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
		n, err := readFull(r.payload.content, buffer[frameRoom:bufferSize-frameRoom])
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
		_, _ = fmt.Fprintf(httputil.NewChunkedWriter(&last), "0\r\n%s:%s\r\n\r\n", trailer.Name, trailer.Value)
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

// readFull reads until p is full. Unlike io.ReadFull it keeps the reader's own error.
func readFull(r io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var read int
		read, err = r.Read(p[n:])
		n += read
	}
	return n, err
}
