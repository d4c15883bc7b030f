package sigv4

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

const maxKeyBytes = 1024

// Target is a request's path and query, decoded once. A proxy passes on its own encoding of it and never the client's
// text, so that the next server cannot disagree about what was asked.
type Target struct {
	// RawPath is the path as the client sent it.
	RawPath string
	// Path is /Bucket/Key.
	Path   string
	Bucket string
	Key    string
	Query  Query
}

// Param is a query parameter, a header or a trailer.
type Param struct{ Name, Value string }

// Query holds each name at most once.
type Query []Param

// ParseTarget decodes the URI of a path-style request.
func ParseTarget(requestURI string) (Target, error) {
	rawPath, rawQuery, _ := strings.Cut(requestURI, "?")
	path, err := url.PathUnescape(rawPath)
	if err != nil || !strings.HasPrefix(path, "/") || !utf8.ValidString(path) {
		return Target{}, s3error.InvalidURI("The path must be /bucket/key, in percent-encoded UTF-8.")
	}
	t := Target{RawPath: rawPath, Path: path}
	t.Bucket, t.Key, _ = strings.Cut(path[1:], "/")
	if t.Bucket == "" && path != "/" {
		return Target{}, s3error.InvalidURI("The path has an empty bucket name.")
	}
	if len(t.Key) > maxKeyBytes {
		return Target{}, s3error.KeyTooLong("The object's name has %d bytes; the limit is %d.", len(t.Key), maxKeyBytes)
	}
	t.Query, err = parseQuery(rawQuery)
	return t, err
}

func parseQuery(raw string) (Query, error) {
	const maxParams = 128
	var q Query
	for pair := range strings.SplitSeq(raw, "&") {
		if pair == "" {
			continue
		}
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, validName := unescapeParam(rawName)
		value, validValue := unescapeParam(rawValue)
		switch {
		case !validName || !validValue:
			return nil, s3error.InvalidURI("The query must be percent-encoded UTF-8.")
		case slices.ContainsFunc(q, func(p Param) bool { return strings.EqualFold(p.Name, name) }):
			return nil, s3error.InvalidArgument("The query parameter %q is repeated.", name)
		case len(q) == maxParams:
			return nil, s3error.InvalidArgument("The query has more than %d parameters.", maxParams)
		}
		q = append(q, Param{name, value})
	}
	return q, nil
}

func unescapeParam(raw string) (text string, valid bool) {
	text, err := url.QueryUnescape(raw)
	return text, err == nil && utf8.ValidString(text)
}

// Has reports whether the parameter is present, even with no value.
func (q Query) Has(name string) bool {
	return slices.ContainsFunc(q, func(p Param) bool { return p.Name == name })
}

// Get returns a parameter's value, or "" if it is absent.
func (q Query) Get(name string) string {
	for _, p := range q {
		if p.Name == name {
			return p.Value
		}
	}
	return ""
}

// Canonical returns the query as SigV4 signs it: sorted by name, without the signature.
func (q Query) Canonical() string {
	escaped := make(Query, 0, len(q))
	for _, p := range q {
		if p.Name != signatureParam {
			escaped = append(escaped, Param{Escape(p.Name), Escape(p.Value)})
		}
	}
	slices.SortFunc(escaped, func(a, b Param) int { return cmp.Compare(a.Name, b.Name) })
	pairs := make([]string, len(escaped))
	for i, p := range escaped {
		pairs[i] = p.Name + "=" + p.Value
	}
	return strings.Join(pairs, "&")
}

// Escape percent-encodes everything but RFC 3986's unreserved characters.
func Escape(s string) string { return escape(s, false) }

// EscapePath is Escape, but leaves slashes as they are.
func EscapePath(s string) string { return escape(s, true) }

func escape(s string, keepSlash bool) string {
	const digits = "0123456789ABCDEF"
	var out strings.Builder
	out.Grow(len(s))
	for _, c := range []byte(s) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9',
			c == '-', c == '.', c == '_', c == '~', c == '/' && keepSlash:
			out.WriteByte(c)
		default:
			out.Write([]byte{'%', digits[c>>4], digits[c&15]})
		}
	}
	return out.String()
}
