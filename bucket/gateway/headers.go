package gateway

import (
	"net/http"
	"slices"
	"strings"
)

var (
	forwardedHeaders = []string{
		"Cache-Control", "Content-Disposition", "Content-Language", "Content-Md5", "Content-Type", "Expires",
		"If-Match", "If-Modified-Since", "If-None-Match", "If-Unmodified-Since", "Range",
		"X-Amz-Metadata-Directive", "X-Amz-Sdk-Checksum-Algorithm", "X-Amz-Website-Redirect-Location",
	}
	forwardedPrefixes = []string{"X-Amz-Meta-", "X-Amz-Checksum-", "X-Amz-Copy-Source", customerKeyPrefix}
)

// customerKeyPrefix starts the headers of encryption with a caller's key (SSE-C).
const customerKeyPrefix = "X-Amz-Server-Side-Encryption-Customer-"

// headersForGarage keeps the headers that describe the object or the
// operation. Those of the signature and of the body's framing are made anew.
func headersForGarage(from http.Header) http.Header {
	h := make(http.Header, len(from))
	for name, values := range from {
		hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		if slices.Contains(forwardedHeaders, name) || slices.ContainsFunc(forwardedPrefixes, hasPrefix) {
			h[name] = []string{strings.Join(values, ",")}
		}
	}
	if encoding := objectEncoding(from["Content-Encoding"]); encoding != "" {
		h.Set("Content-Encoding", encoding)
	}
	return h
}

// objectEncoding drops aws-chunked, which describes the request and not the object.
func objectEncoding(values []string) string {
	codings := slices.DeleteFunc(strings.Split(strings.Join(values, ","), ","), func(coding string) bool {
		return strings.EqualFold(strings.TrimSpace(coding), "aws-chunked")
	})
	return strings.TrimSpace(strings.Join(codings, ","))
}

// markCompositeChecksums ends the checksum of a multipart object with the
// number of parts, as S3 does. Without that, SDKs take the checksum of the
// parts' checksums for one of the content, and reject a good download.
func markCompositeChecksums(h http.Header) {
	_, parts, multipart := strings.Cut(strings.Trim(h.Get("Etag"), `"`), "-")
	if !multipart || h.Get("X-Amz-Checksum-Type") == "FULL_OBJECT" {
		return
	}
	for _, name := range []string{"X-Amz-Checksum-Crc32", "X-Amz-Checksum-Crc32c", "X-Amz-Checksum-Sha1", "X-Amz-Checksum-Sha256"} {
		if sum := h.Get(name); sum != "" && !strings.Contains(sum, "-") {
			h.Set(name, sum+"-"+parts)
		}
	}
}
