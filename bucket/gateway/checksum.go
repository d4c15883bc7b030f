package gateway

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"net/http"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/zeebo/xxh3"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

var crc64NVMe = crc64.MakeTable(0x9a6c9329ac4bc9b5)

// checksums gives the algorithm of each header that holds a checksum of the body, in base64.
var checksums = map[string]func() hash.Hash{
	"Content-Md5":              md5.New,
	"X-Amz-Checksum-Md5":       md5.New,
	"X-Amz-Checksum-Crc32":     func() hash.Hash { return crc32.NewIEEE() },
	"X-Amz-Checksum-Crc32c":    func() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) },
	"X-Amz-Checksum-Crc64nvme": func() hash.Hash { return crc64.New(crc64NVMe) },
	"X-Amz-Checksum-Sha1":      sha1.New,
	"X-Amz-Checksum-Sha256":    sha256.New,
	"X-Amz-Checksum-Sha512":    sha512.New,
	"X-Amz-Checksum-Xxhash64":  func() hash.Hash { return xxhash.New() },
	"X-Amz-Checksum-Xxhash3":   func() hash.Hash { return xxh3.New() },
	"X-Amz-Checksum-Xxhash128": func() hash.Hash { return xxh3.New128() },
}

var errWrongContentHash = s3error.WrongContentHash("The body does not match x-amz-content-sha256.")

// checkContentHash checks a whole body against x-amz-content-sha256.
func checkContentHash(p payload, body []byte) error {
	if p.hash == sigv4.UnsignedPayload || p.hash == sigv4.UnsignedTrailer {
		return nil
	}
	if sum := sha256.Sum256(body); !strings.EqualFold(p.hash, hex.EncodeToString(sum[:])) {
		return errWrongContentHash
	}
	return nil
}

// checkSum compares what a hash has read with the value of its header.
func checkSum(name, value string, sum hash.Hash) error {
	switch {
	case value == base64.StdEncoding.EncodeToString(sum.Sum(nil)):
		return nil
	case name == "Content-Md5":
		return wrongMD5(value)
	default:
		return s3error.BadDigest("The body does not match %s.", strings.ToLower(name))
	}
}

// consumeChecksums checks a whole body against every checksum of the request, and removes their headers from h.
func consumeChecksums(h http.Header, p payload, body []byte) error {
	if err := checkContentHash(p, body); err != nil {
		return err
	}
	if p.trailer != nil {
		h.Add(p.trailer.Name, p.trailer.Value)
	}
	h.Del("X-Amz-Checksum-Algorithm")
	for name, values := range h {
		newHash := checksums[name]
		if newHash == nil && strings.HasPrefix(name, "X-Amz-Checksum-") {
			return s3error.NotImplemented("The header %s is not supported. Use CRC32, CRC32C, CRC64NVME, SHA1 or SHA256.", name)
		}
		if newHash == nil {
			continue
		}
		sum := newHash()
		sum.Write(body)
		for _, value := range values {
			if err := checkSum(name, value, sum); err != nil {
				return err
			}
		}
		delete(h, name)
	}
	return nil
}

// checksumHeaders returns the checksums of a request whose body has been read.
func checksumHeaders(request http.Header, trailers ...*sigv4.Param) http.Header {
	sums := http.Header{}
	for name, values := range request {
		if checksums[name] != nil {
			sums[name] = values
		}
	}
	for _, trailer := range trailers {
		if trailer != nil {
			sums.Set(trailer.Name, trailer.Value)
		}
	}
	return sums
}
