package sigv4

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// maxSignedChunk bounds memory, since a chunk is held until its signature is
// checked. SDKs send 64 or 128 KiB.
const maxSignedChunk = 4 << 20

// ChunkReader decodes an aws-chunked body. It yields exactly the declared
// number of bytes, none before its chunk's signature is checked, and io.EOF
// only after the last chunk and the trailer were found in order.
type ChunkReader struct {
	source *bufio.Reader
	// signer is nil if the chunks are not signed.
	signer *Signer
	// previousSignature is that of the last chunk, and at first that of the request.
	previousSignature string
	// size is x-amz-decoded-content-length, and remaining what is left of it for further chunks.
	size      int64
	remaining int64
	// trailer has the announced name, and at io.EOF its value.
	trailer Param

	// buffer holds a signed chunk, and verified is the part of it that has not been read yet.
	buffer   []byte
	verified []byte
	// unsignedLeft is what is left of an unsigned chunk, which is passed on without a buffer.
	unsignedLeft int64
	err          error
}

// IsChunked reports whether the body is in aws-chunks.
func (c Credential) IsChunked() bool {
	return c.PayloadHash == UnsignedTrailer || c.PayloadHash == SignedChunks || c.PayloadHash == SignedTrailer
}

// OpenChunks returns a reader of an aws-chunked body. h is the result of Headers.
func (v Verified) OpenChunks(body io.Reader, h http.Header) (*ChunkReader, error) {
	size, err := strconv.ParseUint(h.Get("X-Amz-Decoded-Content-Length"), 10, 63)
	if err != nil {
		return nil, s3error.MissingLength("An aws-chunked body needs x-amz-decoded-content-length. Use a multipart upload for a stream.")
	}
	chunks := &ChunkReader{source: bufio.NewReader(body), previousSignature: v.signature, size: int64(size), remaining: int64(size)}
	if v.PayloadHash != UnsignedTrailer {
		chunks.signer = new(v.signer)
	}
	name := strings.ToLower(h.Get("X-Amz-Trailer"))
	if name == "" || v.PayloadHash == SignedChunks {
		return chunks, nil
	}
	if !strings.HasPrefix(name, "x-amz-checksum-") || strings.ContainsAny(name, ", \t") {
		return nil, s3error.InvalidRequest("x-amz-trailer must name one x-amz-checksum header.")
	}
	chunks.trailer.Name = name
	return chunks, nil
}

// Size returns the declared length of the content.
func (c *ChunkReader) Size() int64 { return c.size }

// Trailer returns the checksum that follows the content, or nil if none is announced. It gets its value when Read
// returns io.EOF. Comparing it with the content is left to the caller.
func (c *ChunkReader) Trailer() *Param {
	if c.trailer.Name == "" {
		return nil
	}
	return &c.trailer
}

func (c *ChunkReader) Read(p []byte) (int, error) {
	for c.err == nil && len(c.verified) == 0 && c.unsignedLeft == 0 {
		c.err = c.nextChunk()
	}
	if c.err != nil {
		return 0, c.err
	}
	if len(c.verified) > 0 {
		n := copy(p, c.verified)
		c.verified = c.verified[n:]
		return n, nil
	}
	n, err := c.source.Read(p[:min(int64(len(p)), c.unsignedLeft)])
	c.unsignedLeft -= int64(n)
	if err != nil {
		c.err = unexpectedEnd(err)
	} else if c.unsignedLeft == 0 {
		c.err = c.readChunkEnd()
	}
	return n, c.err
}

func (c *ChunkReader) nextChunk() error {
	line, err := c.readLine()
	if err != nil {
		return unexpectedEnd(err)
	}
	digits, signature, signed := strings.Cut(line, ";chunk-signature=")
	parsed, err := strconv.ParseUint(digits, 16, 63)
	size := int64(parsed)
	switch {
	case err != nil || signed != (c.signer != nil):
		return s3error.InvalidRequest("The body is not in the aws-chunked form that x-amz-content-sha256 announces.")
	case size > c.remaining:
		return s3error.InvalidRequest("The body is longer than x-amz-decoded-content-length.")
	case size == 0 && c.remaining > 0:
		return s3error.IncompleteBody("The body is %d bytes shorter than x-amz-decoded-content-length.", c.remaining)
	case signed && size > maxSignedChunk:
		return s3error.InvalidRequest("A signed chunk may have at most %d bytes.", maxSignedChunk)
	}
	c.remaining -= size
	if signed {
		if err := c.readSigned(int(size), signature); err != nil {
			return err
		}
	} else {
		c.unsignedLeft = size
	}
	switch {
	case size == 0:
		return c.readTrailer()
	case signed:
		return c.readChunkEnd()
	default:
		return nil
	}
}

func (c *ChunkReader) readSigned(size int, signature string) error {
	c.buffer = slices.Grow(c.buffer[:0], size)[:size]
	if _, err := io.ReadFull(c.source, c.buffer); err != nil {
		return unexpectedEnd(err)
	}
	if !sameSignature(c.signer.SignChunk(c.previousSignature, c.buffer), signature) {
		return s3error.WrongSignature("The signature of a chunk does not match.")
	}
	c.previousSignature = signature
	c.verified = c.buffer
	return nil
}

func (c *ChunkReader) readChunkEnd() error {
	line, err := c.readLine()
	if err != nil {
		return unexpectedEnd(err)
	}
	if line != "" {
		return s3error.InvalidRequest("A chunk is longer than its header says.")
	}
	return nil
}

// readTrailer reads to the end of the body, and returns io.EOF if all is well.
func (c *ChunkReader) readTrailer() error {
	fields, err := c.trailingFields()
	if err != nil {
		return err
	}
	var expected []string
	if c.trailer.Name != "" {
		expected = append(expected, c.trailer.Name)
		if c.signer != nil {
			expected = append(expected, "x-amz-trailer-signature")
		}
	}
	if !slices.EqualFunc(fields, expected, func(f Param, name string) bool { return f.Name == name }) {
		return s3error.InvalidRequest("The body must end with the trailer that x-amz-trailer announces, and nothing else.")
	}
	hasSignature := len(fields) == 2
	if hasSignature && !sameSignature(c.signer.SignTrailer(c.previousSignature, fields[0]), fields[1].Value) {
		return s3error.WrongSignature("The signature of the trailer does not match.")
	}
	if len(fields) > 0 {
		c.trailer = fields[0]
	}
	return io.EOF
}

// trailingFields skips empty lines, which clients place differently.
func (c *ChunkReader) trailingFields() ([]Param, error) {
	const maxLines = 8
	var fields []Param
	for range maxLines {
		line, err := c.readLine()
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if !httpguts.ValidHeaderFieldValue(line) {
			return nil, s3error.InvalidRequest("The trailer has a control character.")
		}
		if line != "" {
			name, value, _ := strings.Cut(line, ":")
			fields = append(fields, Param{strings.ToLower(name), strings.TrimSpace(value)})
		}
		if err != nil {
			return fields, nil
		}
	}
	return nil, s3error.InvalidRequest("The body goes on after its last chunk.")
}

func (c *ChunkReader) readLine() (string, error) {
	line, err := c.source.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return "", s3error.InvalidRequest("The body is not in the aws-chunked form that x-amz-content-sha256 announces.")
	}
	line = bytes.TrimSuffix(line, []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	return string(line), err
}

// unexpectedEnd turns the end of the body into a refusal, for places where more must follow.
func unexpectedEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return s3error.IncompleteBody("The body ended early.")
	}
	return err
}
