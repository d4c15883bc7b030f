package gateway

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

var (
	forwardedHeaders = []string{
		"Cache-Control", "Content-Disposition", "Content-Language", "Content-Md5", "Content-Type", "Expires",
		"If-Match", "If-Modified-Since", "If-None-Match", "If-Unmodified-Since", "Range",
		metadataDirectiveHeader, redirectHeader,
	}
	forwardedPrefixes = []string{"X-Amz-Meta-", "X-Amz-Checksum-", "X-Amz-Copy-Source", customerKeyPrefix}
)

const (
	// customerKeyPrefix starts the headers of encryption with a caller's key (SSE-C).
	customerKeyPrefix       = "X-Amz-Server-Side-Encryption-Customer-"
	metadataDirectiveHeader = "X-Amz-Metadata-Directive"
	// redirectHeader is stored with an object, but does not go with its copy.
	redirectHeader = "X-Amz-Website-Redirect-Location"
)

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

// customerKey returns the headers that give the key of an encrypted object.
func customerKey(from http.Header) http.Header {
	h := http.Header{}
	for name, values := range from {
		if strings.HasPrefix(name, customerKeyPrefix) {
			h[name] = values
		}
	}
	return h
}

// isMetadata reports whether a header is stored with an object and goes with its copy.
func isMetadata(name string) bool {
	return strings.HasPrefix(name, "X-Amz-Meta-") || slices.Contains(overridable, strings.ToLower(name))
}

// metadataOf returns the headers that would store an object's metadata again.
func metadataOf(object http.Header) http.Header {
	h := object.Clone()
	maps.DeleteFunc(h, func(name string, _ []string) bool { return !isMetadata(name) })
	return h
}
