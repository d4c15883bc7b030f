package agent

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/platformd/platformd/bucket/internal/sigv4"
)

// remainder is the part of a download that the program has not got yet.
type remainder struct {
	etag string
	// first and last are offsets in the object.
	first int64
	last  int64
}

// remainderOf returns what is left of a reply after some of its bytes. It returns false if the reply is not an object's
// content, or if nothing could show that the object is still the same.
func remainderOf(method string, response *http.Response, sent int64) (remainder, bool) {
	rest := remainder{etag: response.Header.Get("Etag"), last: response.ContentLength - 1}
	if method != http.MethodGet || rest.etag == "" || response.ContentLength < 0 {
		return remainder{}, false
	}
	switch response.StatusCode {
	case http.StatusOK:
		if response.Header.Get("Accept-Ranges") != "bytes" {
			return remainder{}, false
		}
	case http.StatusPartialContent:
		if _, err := fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/", &rest.first, &rest.last); err != nil {
			return remainder{}, false
		}
	default:
		return remainder{}, false
	}
	rest.first += sent
	return rest, rest.first <= rest.last
}

// request asks for the remainder, on the condition that the object has not been replaced.
func (rest remainder) request(original request) request {
	r := original
	r.target.Query = slices.DeleteFunc(slices.Clone(original.target.Query), func(p sigv4.Param) bool { return p.Name == "partNumber" })
	r.header = original.header.Clone()
	removeHeaders(r.header, []string{"If-None-Match", "If-Modified-Since", "If-Unmodified-Since", "If-Range"})
	r.header.Set("If-Match", rest.etag)
	r.header.Set("Range", fmt.Sprintf("bytes=%d-%d", rest.first, rest.last))
	return r
}

// isIn reports whether a reply holds exactly the remainder.
func (rest remainder) isIn(response *http.Response) bool {
	return response.StatusCode == http.StatusPartialContent &&
		response.Header.Get("Etag") == rest.etag &&
		strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-%d/", rest.first, rest.last))
}
