package gateway

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/objectnote"
)

func TestWhenA304MayDescribeTheObject(t *testing.T) {
	const noon, earlier = "Wed, 01 Jan 2020 12:00:00 GMT", "Wed, 01 Jan 2020 11:59:59 GMT"
	object := http.Header{"Etag": {`"a"`}, "Last-Modified": {noon}}
	for name, test := range map[string]struct {
		request http.Header
		want    bool
	}{
		"its ETag is among those given":      {http.Header{"If-None-Match": {`"b", "a"`}}, true},
		"quotes may be left out":             {http.Header{"If-None-Match": {"a"}}, true},
		"any object matches a star":          {http.Header{"If-None-Match": {"*"}}, true},
		"it has been replaced":               {http.Header{"If-None-Match": {`"b"`}}, false},
		"the ETag counts before the date":    {http.Header{"If-None-Match": {`"b"`}, "If-Modified-Since": {noon}}, false},
		"it was written in that same second": {http.Header{"If-Modified-Since": {noon}}, true},
		"it has been written since":          {http.Header{"If-Modified-Since": {earlier}}, false},
	} {
		require.Equal(t, test.want, isUnmodified(test.request, object), name)
	}
}

func TestWhatARangeSelectsOfFiveBytes(t *testing.T) {
	for name, test := range map[string]struct{ header, want string }{
		"both ends count":                 {"bytes=1-3", "1-3"},
		"the end may be left out":         {"bytes=2-", "2-4"},
		"or be too large":                 {"bytes=2-99999999999999999999", "2-4"},
		"a suffix is counted backwards":   {"bytes=-2", "3-4"},
		"and may be longer than the rest": {"bytes=-9", "0-4"},
		"spaces are allowed":              {"bytes= 1 - 2", "1-2"},
		"a start past the end":            {"bytes=5-", "nothing"},
		"a suffix of no bytes":            {"bytes=-0", "nothing"},
		"an end before the start":         {"bytes=3-1", "malformed"},
		"no number at all":                {"bytes=-", "malformed"},
		"another unit":                    {"lines=1-2", "malformed"},
		"several ranges":                  {"bytes=0-0,2-3", "malformed"},
	} {
		span, wellFormed := parseRange(test.header)
		first, last, satisfiable := span.within(5)
		got := fmt.Sprintf("%d-%d", first, last)
		if !wellFormed {
			got = "malformed"
		} else if !satisfiable {
			got = "nothing"
		}
		require.Equal(t, test.want, got, name)
	}
}

func FuzzRange(f *testing.F) {
	f.Add("bytes=1-2", uint32(5))
	f.Fuzz(func(t *testing.T, header string, size uint32) {
		span, wellFormed := parseRange(header)
		if first, last, satisfiable := span.within(int64(size)); wellFormed && satisfiable {
			require.True(t, 0 <= first && first <= last && last < int64(size), "%d-%d", first, last)
		}
	})
}

func TestHowAStoredChecksumIsReported(t *testing.T) {
	for name, test := range map[string]struct {
		etag      string
		algorithm algorithm
		note      objectnote.Note
		want      string
	}{
		"one of a plain object covers its content":   {`"e"`, "SHA1", objectnote.Note{}, "sum FULL_OBJECT"},
		"one of a multipart object counts its parts": {`"e-12"`, "CRC32", objectnote.Note{}, "sum-12 COMPOSITE"},
		"unless its upload asked for the whole":      {`"e-12"`, "CRC32", objectnote.Note{FullChecksum: true}, "sum FULL_OBJECT"},
		"as CRC64NVME always does":                   {`"e-12"`, "CRC64NVME", objectnote.Note{}, "sum FULL_OBJECT"},
	} {
		sum, found := storedChecksum(http.Header{"Etag": {test.etag}, test.algorithm.header(): {"sum"}}, test.note)
		require.True(t, found, name)
		require.Equal(t, test.want, sum.text()+" "+sum.kind, name)
	}
}

func TestAPageOfThreeParts(t *testing.T) {
	for name, test := range map[string]struct {
		request attributesRequest
		want    string
	}{
		"all fit":                       {attributesRequest{maxParts: 3}, "3 parts, next 3, truncated false"},
		"the first two":                 {attributesRequest{maxParts: 2}, "2 parts, next 2, truncated true"},
		"the rest":                      {attributesRequest{maxParts: 2, partMarker: 2}, "1 parts, next 3, truncated false"},
		"a marker past the end":         {attributesRequest{maxParts: 2, partMarker: 9}, "0 parts, next 3, truncated false"},
		"a limit of zero ends the list": {attributesRequest{}, "0 parts, next 0, truncated false"},
	} {
		page := test.request.pageOfParts([]int64{5, 5, 1})
		got := fmt.Sprintf("%d parts, next %s, truncated %s", len(page.Remove("Part")), page.Get("NextPartNumberMarker"), page.Get("IsTruncated"))
		require.Equal(t, test.want, got, name)
	}
}
