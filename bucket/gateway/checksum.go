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
}

// consumeChecksums checks a whole body against every checksum of the request, and removes their headers from h.
func consumeChecksums(h http.Header, p payload, body []byte) error {
	if p.hash != sigv4.UnsignedPayload && p.hash != sigv4.UnsignedTrailer {
		sum := sha256.Sum256(body)
		if !strings.EqualFold(p.hash, hex.EncodeToString(sum[:])) {
			return s3error.WrongContentHash("The body does not match x-amz-content-sha256.")
		}
	}
	if p.trailer != nil {
		h.Add(p.trailer.Name, p.trailer.Value)
	}
	h.Del("X-Amz-Sdk-Checksum-Algorithm")
	h.Del("X-Amz-Checksum-Algorithm")
	for name, values := range h {
		algorithm := checksums[name]
		if algorithm == nil && strings.HasPrefix(name, "X-Amz-Checksum-") {
			return s3error.NotImplemented("The header %s is not supported. Use CRC32, CRC32C, CRC64NVME, SHA1 or SHA256.", name)
		}
		if algorithm == nil {
			continue
		}
		sum := algorithm()
		sum.Write(body)
		for _, value := range values {
			if value != base64.StdEncoding.EncodeToString(sum.Sum(nil)) {
				return s3error.BadDigest("The body does not match %s.", strings.ToLower(name))
			}
		}
		delete(h, name)
	}
	return nil
}
