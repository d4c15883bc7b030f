package gateway

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"net/http"
	"strings"

	"github.com/platformd/platformd/bucket/internal/sigv4"
)

// Garage checks the checksums of an upload, where it can. These functions check or add one as the content streams by.

// unstoredChecksums are the headers that Garage would ignore, and refuse as trailers.
var unstoredChecksums = []string{
	"X-Amz-Checksum-Md5", "X-Amz-Checksum-Sha512", "X-Amz-Checksum-Xxhash64", "X-Amz-Checksum-Xxhash3", "X-Amz-Checksum-Xxhash128",
}

// checkUnstoredChecksums returns a payload that fails at its end unless it matches the checksums that Garage does not know.
func checkUnstoredChecksums(h http.Header, p payload) (payload, error) {
	for _, name := range unstoredChecksums {
		// Nobody reads a body that has no bytes.
		if h[name] != nil && p.size == 0 {
			if err := checkSum(name, h.Get(name), checksums[name]()); err != nil {
				return payload{}, err
			}
		}
		p = takeOverChecksum(h, p, name)
	}
	return p, nil
}

// takeOverChecksum takes a checksum out of the request for Garage, be it a header or a trailer, and checks it here.
func takeOverChecksum(h http.Header, p payload, name string) payload {
	if trailer := p.trailer; trailer != nil && strings.EqualFold(trailer.Name, name) {
		p.content = &hashingReader{p.content, checksums[name](), func(sum hash.Hash) error { return checkSum(name, trailer.Value, sum) }}
		p.trailer = nil
		p.hash = sigv4.UnsignedPayload
	}
	if values := h[name]; values != nil {
		p.content = &hashingReader{p.content, checksums[name](), func(sum hash.Hash) error { return checkSum(name, values[0], sum) }}
		delete(h, name)
	}
	return p
}

// withChecksum returns a payload that has a checksum of this algorithm. If it must be added, it goes as the trailer, and
// the checksums that the client sent are checked here.
func withChecksum(h http.Header, p payload, wanted algorithm) payload {
	name := wanted.header()
	hasIt := h[name] != nil || (p.trailer != nil && strings.EqualFold(p.trailer.Name, name))
	// An empty part never gets as far as its checksum.
	if hasIt || p.size == 0 {
		return p
	}
	for _, a := range storedAlgorithms {
		p = takeOverChecksum(h, p, a.header())
	}
	if want := p.hash; isSHA256(want) {
		p.content = &hashingReader{p.content, sha256.New(), func(sum hash.Hash) error {
			if !strings.EqualFold(want, hex.EncodeToString(sum.Sum(nil))) {
				return errWrongContentHash
			}
			return nil
		}}
	}
	trailer := &sigv4.Param{Name: strings.ToLower(name)}
	p.content = &hashingReader{p.content, checksums[name](), func(sum hash.Hash) error {
		trailer.Value = base64.StdEncoding.EncodeToString(sum.Sum(nil))
		return nil
	}}
	p.trailer = trailer
	p.hash = sigv4.UnsignedTrailer
	return p
}

// hashingReader calls atEnd with the hash of the whole content, and gives its error in place of io.EOF.
type hashingReader struct {
	content io.Reader
	sum     hash.Hash
	atEnd   func(hash.Hash) error
}

func (r *hashingReader) Read(p []byte) (int, error) {
	n, err := r.content.Read(p)
	r.sum.Write(p[:n])
	if errors.Is(err, io.EOF) {
		return n, cmp.Or(r.atEnd(r.sum), err)
	}
	return n, err
}
