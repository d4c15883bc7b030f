package sigv4

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"
)

const (
	algorithm  = "AWS4-HMAC-SHA256"
	timeLayout = "20060102T150405Z"
	dayLength  = len("20060102")
)

// Values of x-amz-content-sha256.
const (
	// EmptyHash is the SHA-256 of an empty body.
	EmptyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	// UnsignedPayload is a plain body that the signature does not cover.
	UnsignedPayload = "UNSIGNED-PAYLOAD"
	// UnsignedTrailer is a body in unsigned aws-chunks, followed by a checksum.
	UnsignedTrailer = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
	// SignedChunks is a body in signed aws-chunks.
	SignedChunks = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
	// SignedTrailer is a body in signed aws-chunks, followed by a signed checksum.
	SignedTrailer = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER"
)

// CanonicalRequest is what a request's signature covers. It is signed exactly as given.
type CanonicalRequest struct {
	Method string
	// Path and Query are percent-encoded, and Query is sorted.
	Path  string
	Query string
	// Headers have lower-case names, and are sorted by them.
	Headers     []Param
	PayloadHash string
}

func (c CanonicalRequest) signedHeaders() string {
	names := make([]string, len(c.Headers))
	for i, header := range c.Headers {
		names[i] = header.Name
	}
	return strings.Join(names, ";")
}

// Signer makes the signatures of one key at one time.
type Signer struct {
	key       []byte
	timestamp string
	scope     string
}

// NewSigner returns a signer for a request that is sent now.
func NewSigner(secret, region string, now time.Time) Signer {
	return newSigner(secret, region, now.UTC().Format(timeLayout))
}

// newSigner takes a timestamp in timeLayout.
func newSigner(secret, region, timestamp string) Signer {
	day := timestamp[:dayLength]
	key := []byte("AWS4" + secret)
	for _, step := range []string{day, region, "s3", "aws4_request"} {
		key = mac(key, step)
	}
	return Signer{key: key, timestamp: timestamp, scope: day + "/" + region + "/s3/aws4_request"}
}

// Timestamp returns the value for the header x-amz-date.
func (s Signer) Timestamp() string { return s.timestamp }

// Authorization returns the value for the header of that name.
func (s Signer) Authorization(keyID string, c CanonicalRequest) string {
	return algorithm + " Credential=" + keyID + "/" + s.scope + ",SignedHeaders=" + c.signedHeaders() + ",Signature=" + s.SignRequest(c)
}

// SignRequest returns the signature of a request.
func (s Signer) SignRequest(c CanonicalRequest) string {
	text := make([]byte, 0, 1024)
	for _, line := range []string{c.Method, c.Path, c.Query} {
		text = append(text, line...)
		text = append(text, '\n')
	}
	for _, header := range c.Headers {
		text = append(text, header.Name...)
		text = append(text, ':')
		text = append(text, header.Value...)
		text = append(text, '\n')
	}
	text = append(text, "\n"+c.signedHeaders()+"\n"+c.PayloadHash...)
	return s.sign(algorithm, hashHex(text))
}

// SignChunk returns the signature of one chunk of a body. previous is the signature of the chunk before it, or for the
// first chunk that of the request.
func (s Signer) SignChunk(previous string, data []byte) string {
	return s.sign(algorithm+"-PAYLOAD", previous+"\n"+EmptyHash+"\n"+hashHex(data))
}

// SignTrailer returns the signature of a body's trailer. previous is the signature of the last, empty chunk.
func (s Signer) SignTrailer(previous string, field Param) string {
	return s.sign(algorithm+"-TRAILER", previous+"\n"+hashHex([]byte(field.Name+":"+field.Value+"\n")))
}

func (s Signer) sign(kind, subject string) string {
	return hex.EncodeToString(mac(s.key, kind+"\n"+s.timestamp+"\n"+s.scope+"\n"+subject))
}

// sameSignature compares in constant time.
func sameSignature(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }

func mac(key []byte, message string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(message))
	return h.Sum(nil)
}

func hashHex(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
