package gateway

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// requestHeaders returns the request's headers together with those that a
// presigned URL carries in its query.
func requestHeaders(r *http.Request, t target, c caller) (http.Header, error) {
	if c.lifetime == 0 {
		return r.Header, rejectHeadersInQuery(r.Method, t.query)
	}
	h := r.Header.Clone()
	for _, p := range t.query {
		name := http.CanonicalHeaderKey(p.name)
		if !strings.HasPrefix(name, "X-Amz-") || slices.Contains(presignParams, p.name) {
			continue
		}
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(p.value) {
			return nil, invalidArgument("The query parameter %q cannot be a header.", p.name)
		}
		if len(h[name]) > 0 && !slices.Equal(h[name], []string{p.value}) {
			return nil, invalidRequest("%s has one value in the query and another in the headers.", name)
		}
		h[name] = []string{strings.TrimSpace(p.value)}
	}
	return h, nil
}

// rejectHeadersInQuery is for a request that is not presigned. A copy whose source went unread would store an empty object.
func rejectHeadersInQuery(method string, q query) error {
	if method == http.MethodGet || method == http.MethodHead {
		return nil
	}
	for _, p := range q {
		if strings.HasPrefix(strings.ToLower(p.name), "x-amz-") {
			return invalidArgument("Send %q as a header. Only a presigned URL may have it in its query.", p.name)
		}
	}
	return nil
}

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
