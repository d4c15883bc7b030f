package gateway

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/sigv4"
	"github.com/platformd/platformd/shared/accesskey"
)

// garageRequest is a request to Garage under one of a bucket's internal keys.
type garageRequest struct {
	key     accesskey.Pair
	method  string
	path    string
	query   sigv4.Query
	header  http.Header
	payload payload
}

// streams reports whether the body is sent as it arrives, and not read whole first.
func (r garageRequest) streams() bool { return r.payload.size > smallBody }

// head returns the request line and the headers, signed.
func (r garageRequest) head(now time.Time) []byte {
	signer := sigv4.NewSigner(r.key.Secret, garage.Region, now)
	signed := sigv4.CanonicalRequest{
		Method:      r.method,
		Path:        pathForGarage(r.path),
		Query:       queryForGarage(r.query),
		PayloadHash: r.payload.hash,
		Headers: []sigv4.Param{
			{Name: "host", Value: "garage"},
			{Name: "x-amz-content-sha256", Value: r.payload.hash},
			{Name: "x-amz-date", Value: signer.Timestamp()},
		},
	}
	var unsigned []sigv4.Param
	encoding := r.header["Content-Encoding"]
	if trailer := r.payload.trailer; trailer != nil {
		signed.Headers = append(signed.Headers, sigv4.Param{Name: "x-amz-trailer", Value: trailer.Name})
		// Garage takes this coding off again only if it comes first.
		encoding = append([]string{"aws-chunked"}, encoding...)
	}
	if len(encoding) > 0 {
		unsigned = append(unsigned, sigv4.Param{Name: "content-encoding", Value: strings.Join(encoding, ",")})
	}
	for name, values := range r.header {
		// Values are signed as they are: Garage does not collapse their spaces.
		field := sigv4.Param{Name: strings.ToLower(name), Value: values[0]}
		switch {
		case strings.HasPrefix(field.Name, "x-amz-"):
			signed.Headers = append(signed.Headers, field)
		case field.Name != "content-encoding":
			unsigned = append(unsigned, field)
		}
	}
	slices.SortFunc(signed.Headers, func(a, b sigv4.Param) int { return cmp.Compare(a.Name, b.Name) })
	unsigned = append(unsigned, sigv4.Param{Name: "authorization", Value: signer.Authorization(r.key.ID, signed)})

	if r.streams() {
		unsigned = append(unsigned, sigv4.Param{Name: "expect", Value: "100-continue"})
	}
	// A body is sent in HTTP chunks so that Garage sees its end only after the
	// gateway has: one that fails its last check then never becomes an object.
	if r.hasBody() {
		unsigned = append(unsigned, sigv4.Param{Name: "transfer-encoding", Value: "chunked"})
	}
	return formatHead(signed, unsigned)
}

func formatHead(signed sigv4.CanonicalRequest, unsigned []sigv4.Param) []byte {
	head := make([]byte, 0, 1024)
	head = append(head, signed.Method+" "+signed.Path...)
	if signed.Query != "" {
		head = append(head, "?"+signed.Query...)
	}
	head = append(head, " HTTP/1.1\r\n"...)
	for _, field := range slices.Concat(signed.Headers, unsigned) {
		head = append(head, field.Name...)
		head = append(head, ": "...)
		head = append(head, field.Value...)
		head = append(head, "\r\n"...)
	}
	return append(head, "\r\n"...)
}

// pathForGarage encodes /bucket/key. Garage drops the slashes at the start of a key, unless the first is encoded.
func pathForGarage(path string) string {
	escaped := sigv4.EscapePath(path)
	bucket, key, _ := strings.Cut(escaped[1:], "/")
	if rest, leadingSlash := strings.CutPrefix(key, "/"); leadingSlash {
		return "/" + bucket + "/%2F" + rest
	}
	return escaped
}

// queryForGarage is the query as Garage signs it, sorted as whole pairs, and without
// the parameters that stand in for headers.
func queryForGarage(q sigv4.Query) string {
	pairs := make([]string, 0, len(q))
	for _, p := range q {
		if !isExtension(p.Name) {
			pairs = append(pairs, sigv4.Escape(p.Name)+"="+sigv4.Escape(p.Value))
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs, "&")
}

// isExtension reports whether a parameter is one that never selects an
// operation: X-Amz-*, the SDKs' x-id, or a caller's own x-note.
func isExtension(name string) bool {
	return strings.HasPrefix(name, "x-") || strings.HasPrefix(name, "X-")
}
