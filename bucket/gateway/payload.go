package gateway

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

const (
	// maxDocument bounds the bodies that are not object data. The largest is the
	// list of 1,000 names in DeleteObjects, each of which XML may make six times longer.
	maxDocument = 8 << 20
	// maxUpload is S3's limit on an object. It keeps sums of sizes far from overflow.
	maxUpload = 5 << 40
)

// payload is a request's body with the client's framing taken off.
type payload struct {
	// content yields size bytes and then io.EOF, or fails with a refusal.
	content io.Reader
	size    int64
	// chunked is set if the client sent aws-chunks.
	chunked bool
	// hash is what Garage is told in x-amz-content-sha256.
	hash string
	// trailer is the checksum that follows the content, if any. It has its
	// value once content is at io.EOF.
	trailer *sigv4.Param
}

var noPayload = payload{content: http.NoBody, hash: sigv4.EmptyHash}

// payloadOf returns a body that the gateway has made or checked itself.
func payloadOf(body []byte) payload {
	return payload{content: bytes.NewReader(body), size: int64(len(body)), hash: sigv4.UnsignedPayload}
}

// openPayload reads from body only if the request does not give its length.
func openPayload(body io.Reader, length int64, h http.Header, c caller, op operation) (payload, error) {
	p, err := unframe(body, length, h, c)
	if err != nil {
		return payload{}, err
	}
	if p.size < 0 {
		if op.uploads() {
			return payload{}, s3error.MissingLength("An upload must give its length, to be checked against the quota. Use a multipart upload for a stream.")
		}
		document, err := io.ReadAll(io.LimitReader(body, maxDocument+1))
		if err != nil {
			return payload{}, err
		}
		p.content = bytes.NewReader(document)
		p.size = int64(len(document))
	}
	limit := int64(maxDocument)
	if op.uploads() {
		limit = maxUpload
	}
	if p.size > limit {
		return payload{}, s3error.TooLarge("The body of %s may have at most %d bytes.", op.name, limit)
	}
	return p, nil
}

// unframe takes off the aws-chunks, if the body has them.
func unframe(body io.Reader, length int64, h http.Header, c caller) (payload, error) {
	if !c.IsChunked() {
		if c.PayloadHash != sigv4.UnsignedPayload && !isSHA256(c.PayloadHash) {
			return payload{}, s3error.InvalidArgument("x-amz-content-sha256 must be a SHA-256 in hex, %s or a STREAMING value.", sigv4.UnsignedPayload)
		}
		// Garage checks the hash, which saves computing it twice.
		return payload{content: body, size: length, hash: c.PayloadHash}, nil
	}
	chunks, err := c.OpenChunks(body, h)
	if err != nil {
		return payload{}, err
	}
	p := payload{content: chunks, size: chunks.Size(), chunked: true, hash: sigv4.UnsignedPayload, trailer: chunks.Trailer()}
	if p.trailer != nil {
		p.hash = sigv4.UnsignedTrailer
	}
	return p, nil
}

func isSHA256(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == sha256.Size
}
