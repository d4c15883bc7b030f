package sigv4

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// Headers returns the request's headers together with those that a
// presigned URL carries in its query.
func (v Verified) Headers(r *http.Request, t Target) (http.Header, error) {
	if !v.IsPresigned() {
		return r.Header, rejectHeadersInQuery(r.Method, t.Query)
	}
	h := r.Header.Clone()
	for _, p := range t.Query {
		name := http.CanonicalHeaderKey(p.Name)
		if !strings.HasPrefix(name, "X-Amz-") || slices.Contains(presignParams, p.Name) {
			continue
		}
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(p.Value) {
			return nil, s3error.InvalidArgument("The query parameter %q cannot be a header.", p.Name)
		}
		if len(h[name]) > 0 && !slices.Equal(h[name], []string{p.Value}) {
			return nil, s3error.InvalidRequest("%s has one value in the query and another in the headers.", name)
		}
		h[name] = []string{strings.TrimSpace(p.Value)}
	}
	return h, nil
}

// rejectHeadersInQuery is for a request that is not presigned, whose x-amz-* parameters would be ignored. A copy that
// named its source there would store an empty object.
func rejectHeadersInQuery(method string, q Query) error {
	if method == http.MethodGet || method == http.MethodHead {
		return nil
	}
	for _, p := range q {
		if strings.HasPrefix(strings.ToLower(p.Name), "x-amz-") {
			return s3error.InvalidArgument("Send %q as a header. Only a presigned URL may have it in its query.", p.Name)
		}
	}
	return nil
}
