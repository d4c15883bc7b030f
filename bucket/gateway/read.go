package gateway

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/platformd/platformd/bucket/internal/objectnote"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

// read serves GetObject and HeadObject.
func (g *Gateway) read(ctx context.Context, x *exchange) error {
	dropMalformedHeaders(x.out.header)
	x.mendSuccess = func(resp *http.Response) error {
		mendObject(resp, x.out)
		return nil
	}
	const attempts = 3
	for range attempts {
		if answered, err := g.tryRead(ctx, x); answered || err != nil {
			return err
		}
	}
	return s3error.SlowDown("The object keeps changing while its conditions are checked. Try again.")
}

// tryRead answers nothing if the object changed between Garage's reply and a second look at it.
func (g *Gateway) tryRead(ctx context.Context, x *exchange) (answered bool, err error) {
	resp, err := g.s3.do(ctx, x.out)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	if x.op == getObject && resp.StatusCode/100 == 2 {
		if unchanged, err := g.checkContent(ctx, x, resp); !unchanged {
			return false, err
		}
	}
	if resp.StatusCode != http.StatusNotModified {
		return true, x.relay(resp)
	}

	// Garage's 304 has no headers, and a cache needs them to renew its entry.
	status, object, _, err := g.s3.head(ctx, garageRequest{key: x.out.key, path: x.out.path, header: customerKey(x.out.header)})
	switch {
	case err != nil:
		return false, err
	case status == http.StatusBadRequest:
		// The object is encrypted, and the request lacks its key.
	case status != http.StatusOK || !isUnmodified(x.out.header, object):
		// With the ETag of a newer object, a cache would take its old content for that object's.
		return false, nil
	default:
		for _, name := range []string{"Etag", "Last-Modified", "Cache-Control", "Expires"} {
			if values := object[name]; values != nil {
				resp.Header[name] = values
			}
		}
	}
	return true, x.relay(resp)
}

// isUnmodified reports whether a request's conditions give 304 for an object.
func isUnmodified(request, object http.Header) bool {
	if list := request.Get("If-None-Match"); list != "" {
		return slices.ContainsFunc(strings.Split(list, ","), func(etag string) bool {
			etag = unquote(strings.TrimSpace(etag))
			return etag == "*" || etag == unquote(object.Get("Etag"))
		})
	}
	since, sinceErr := http.ParseTime(request.Get("If-Modified-Since"))
	modified, modifiedErr := http.ParseTime(object.Get("Last-Modified"))
	return sinceErr == nil && modifiedErr == nil && !modified.After(since)
}

func unquote(etag string) string { return strings.Trim(etag, `"`) }

// dropMalformedHeaders removes a date or a range that makes no sense. HTTP says to ignore them, and Garage refuses them.
func dropMalformedHeaders(h http.Header) {
	for _, name := range []string{"If-Modified-Since", "If-Unmodified-Since"} {
		if h[name] == nil {
			continue
		}
		if date, err := http.ParseTime(h.Get(name)); err == nil {
			h.Set(name, date.UTC().Format(http.TimeFormat))
		} else {
			h.Del(name)
		}
	}
	if h["Range"] == nil {
		return
	}
	if _, wellFormed := parseRange(h.Get("Range")); !wellFormed {
		h.Del("Range")
	}
}

// byteRange is the value of a Range header. A number that it leaves out is -1.
type byteRange struct{ first, last int64 }

var rangePattern = regexp.MustCompile(`^bytes=[ \t,]*(\d*)[ \t]*-[ \t]*(\d*)[ \t,]*$`)

// parseRange returns false for several ranges too, to which S3 answers with the whole object.
func parseRange(header string) (span byteRange, wellFormed bool) {
	match := rangePattern.FindStringSubmatch(header)
	if match == nil {
		return byteRange{}, false
	}
	number := func(digits string) int64 {
		if digits == "" {
			return -1
		}
		n, _ := strconv.ParseInt(digits, 10, 64) // A number that is too large becomes the largest.
		return n
	}
	span = byteRange{number(match[1]), number(match[2])}
	if span.last < 0 {
		return span, span.first >= 0
	}
	return span, span.first <= span.last
}

// within returns the bytes that the range selects of an object, and false if there are none.
func (r byteRange) within(size int64) (first, last int64, satisfiable bool) {
	first, last = r.first, size-1
	switch {
	case r.first < 0:
		first = max(size-r.last, 0)
	case r.last >= 0:
		last = min(r.last, last)
	}
	return first, last, first <= last
}

// overridable are the headers that a parameter such as response-content-type replaces.
var overridable = []string{"cache-control", "content-disposition", "content-encoding", "content-language", "content-type", "expires"}

// mendObject gives a successful GET or HEAD the headers that it has in S3.
func mendObject(resp *http.Response, request garageRequest) {
	h := resp.Header
	// The content of an object whose note is of a later release can still be read.
	note, _ := objectnote.Read(h)
	h.Del(objectnote.Header)
	if len(note.Tags) > 0 {
		h.Set("X-Amz-Tagging-Count", strconv.Itoa(len(note.Tags)))
	}
	if h.Get("Content-Type") == "" {
		h.Set("Content-Type", "binary/octet-stream")
	}
	overrideHeaders(h, request.query)
	mendRange(resp, request)

	sum, found := storedChecksum(h, note)
	switch {
	case found && resp.StatusCode == http.StatusOK:
		sum.setHeaders(h)
	case found:
		// It is the whole object's, and would not match this piece.
		h.Del(sum.algorithm.header())
	}
}

// overrideHeaders is for a range and a HEAD. Garage does the same for a whole GET only.
func overrideHeaders(h http.Header, query sigv4.Query) {
	for _, p := range query {
		name, isOverride := strings.CutPrefix(p.Name, "response-")
		if isOverride && slices.Contains(overridable, name) && p.Value != "" && httpguts.ValidHeaderFieldValue(p.Value) {
			h.Set(name, p.Value)
		}
	}
}

func mendRange(resp *http.Response, request garageRequest) {
	if resp.StatusCode == http.StatusPartialContent && resp.ContentLength == 0 {
		// An empty object has no last byte, and Garage names byte 2^64-1.
		resp.StatusCode = http.StatusOK
		resp.Header.Del("Content-Range")
	}
	// Garage ignores the range of a HEAD.
	if request.method != http.MethodHead || resp.StatusCode != http.StatusOK || request.header["Range"] == nil {
		return
	}
	span, wellFormed := parseRange(request.header.Get("Range"))
	if first, last, satisfiable := span.within(resp.ContentLength); wellFormed && satisfiable {
		resp.StatusCode = http.StatusPartialContent
		resp.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, last, resp.ContentLength))
		resp.Header.Set("Content-Length", strconv.FormatInt(last-first+1, 10))
	}
}
