package gateway

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/platformd/platformd/bucket/internal/objectnote"
	"github.com/platformd/platformd/bucket/internal/s3xml"
)

// algorithm is S3's name of a kind of checksum.
type algorithm string

// storedAlgorithms are those whose checksums Garage checks and keeps.
var storedAlgorithms = []algorithm{"CRC32", "CRC32C", "CRC64NVME", "SHA1", "SHA256"}

const (
	algorithmHeader    = "X-Amz-Checksum-Algorithm"
	checksumTypeHeader = "X-Amz-Checksum-Type"
	checksumModeHeader = "X-Amz-Checksum-Mode"

	// fullObject is the type of a checksum of the content, and composite that of a checksum of the parts' checksums.
	fullObject = "FULL_OBJECT"
	composite  = "COMPOSITE"
)

func (a algorithm) header() string { return http.CanonicalHeaderKey("X-Amz-Checksum-" + string(a)) }

func (a algorithm) element() string { return "Checksum" + string(a) }

// typeInParts returns the type of a multipart object's checksum. full is set if the upload asked for FULL_OBJECT.
func (a algorithm) typeInParts(full bool) string {
	if full || a == "CRC64NVME" {
		return fullObject
	}
	return composite
}

// objectChecksum is the checksum that is stored with an object.
type objectChecksum struct {
	algorithm algorithm
	value     string
	// kind is fullObject or composite.
	kind  string
	parts int
}

// storedChecksum reads the checksum from Garage's reply to a GET or HEAD that asked for it.
func storedChecksum(object http.Header, note objectnote.Note) (sum objectChecksum, found bool) {
	for _, a := range storedAlgorithms {
		value := object.Get(a.header())
		if value == "" {
			continue
		}
		sum = objectChecksum{algorithm: a, value: value, kind: fullObject, parts: partCount(object.Get("Etag"))}
		if sum.parts > 0 {
			sum.kind = a.typeInParts(note.FullChecksum)
		}
		return sum, true
	}
	return objectChecksum{}, false
}

// checksumIn finds a checksum among the elements of a part, or of a completed upload.
func checksumIn(elements s3xml.Elements) (a algorithm, value string) {
	for _, a := range storedAlgorithms {
		if value := elements.Get(a.element()); value != "" {
			return a, value
		}
	}
	return "", ""
}

// partCount returns the number at the end of a multipart object's ETag, and zero for any other.
func partCount(etag string) int {
	_, suffix, _ := strings.Cut(unquote(etag), "-")
	count, _ := strconv.Atoi(suffix)
	return count
}

// text ends a composite checksum with the number of parts, as S3 does. Without that, SDKs take it for one of the
// content, and reject a good download.
func (c objectChecksum) text() string {
	if c.kind == composite {
		return c.value + "-" + strconv.Itoa(c.parts)
	}
	return c.value
}

func (c objectChecksum) setHeaders(h http.Header) {
	h.Set(c.algorithm.header(), c.text())
	h.Set(checksumTypeHeader, c.kind)
}

func (c objectChecksum) setElements(elements *s3xml.Elements) {
	elements.Set(c.algorithm.element(), c.text())
	elements.Set("ChecksumType", c.kind)
}
