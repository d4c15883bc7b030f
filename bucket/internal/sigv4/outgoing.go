package sigv4

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// Sign signs a request that a proxy sends on, as AWS specifies. It sets the URL's path and query from t, and covers the
// host and every x-amz-* header.
func (s Signer) Sign(r *http.Request, t Target, keyID, payloadHash string) {
	r.URL.Path = t.Path
	r.URL.RawPath = EscapePath(t.Path)
	r.URL.RawQuery = t.Query.Canonical()
	r.Header.Set("X-Amz-Date", s.timestamp)
	r.Header.Set("X-Amz-Content-Sha256", payloadHash)

	signed := []Param{{"host", r.URL.Host}}
	for name, values := range r.Header {
		if strings.HasPrefix(name, "X-Amz-") {
			signed = append(signed, Param{strings.ToLower(name), collapseBlanks(values, isSpace)})
		}
	}
	slices.SortFunc(signed, func(a, b Param) int { return cmp.Compare(a.Name, b.Name) })
	request := CanonicalRequest{Method: r.Method, Path: r.URL.RawPath, Query: r.URL.RawQuery, Headers: signed, PayloadHash: payloadHash}
	r.Header.Set("Authorization", s.Authorization(keyID, request))
}
