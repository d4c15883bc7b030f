package gateway

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/objectnote"
)

// documentedHeaders returns the headers in the first column of a section of the page on S3.
func documentedHeaders(t *testing.T, heading string) (names []string) {
	t.Helper()
	page, err := os.ReadFile("../../docs/s3.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "### "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	for _, cell := range regexp.MustCompile("(?m)^\\| `[^|]*").FindAllString(section, -1) {
		for _, quoted := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cell, -1) {
			names = append(names, http.CanonicalHeaderKey(strings.ReplaceAll(quoted[1], "*", "any")))
		}
	}
	require.NotEmpty(t, names, heading)
	return names
}

func TestHeadersAreTreatedAsTheManualSays(t *testing.T) {
	for _, name := range documentedHeaders(t, "Refused") {
		err := rejectUnsupportedHeaders(putObject, http.Header{name: {"ON"}})
		require.Error(t, err, name)
		require.Contains(t, strings.ToLower(err.Error()), strings.ToLower(name))
	}
	for _, name := range documentedHeaders(t, "No effect") {
		h := http.Header{name: {"ON"}}
		require.NoError(t, rejectUnsupportedHeaders(putObject, h), name)
		require.Empty(t, headersForGarage(h), name)
	}
	honoured := documentedHeaders(t, "Honoured")
	for _, name := range forwardedHeaders {
		require.Contains(t, honoured, name)
	}
}

func TestWhichRequestsForEncryptionAreRefused(t *testing.T) {
	const sse = "X-Amz-Server-Side-Encryption"
	for name, test := range map[string]struct {
		op      operation
		header  http.Header
		refused bool
	}{
		"one on a copy":                        {copyObject, http.Header{sse: {"AES256"}}, true},
		"one on the start of an upload":        {createUpload, http.Header{sse: {"aws:kms"}}, true},
		"one that follows an empty value":      {putObject, http.Header{sse: {"", "AES256"}}, true},
		"an empty value asks for nothing":      {putObject, http.Header{sse: {""}}, false},
		"a caller's own key is honoured":       {putObject, http.Header{sse + "-Customer-Algorithm": {"AES256"}}, false},
		"a deletion stores nothing to encrypt": {deleteObject, http.Header{sse: {"AES256"}}, false},
	} {
		require.Equal(t, test.refused, rejectUnsupportedHeaders(test.op, test.header) != nil, name)
	}
}

func TestWhichMetadataACopyGets(t *testing.T) {
	source := http.Header{"Content-Type": {"a/source"}, "Etag": {"e"}, redirectHeader: {"/x"}, objectnote.Header: {"v1:full-checksum=&tag.of=source"}}
	for name, test := range map[string]struct{ metadata, tags, want string }{
		"with no directive Garage copies both": {"", "", " a/request de "},
		"new metadata keeps the source's tags": {"REPLACE", "COPY", "REPLACE a/request de v1:tag.of=source"},
		"new tags keep the source's metadata":  {"COPY", "REPLACE", "REPLACE a/source  v1:tag.of=request"},
		"both may be new":                      {"REPLACE", "REPLACE", "REPLACE a/request de v1:tag.of=request"},
	} {
		request := http.Header{
			"Content-Type": {"a/request"}, "Content-Language": {"de"}, "X-Amz-Tagging": {"of=request"},
			metadataDirectiveHeader: {test.metadata}, "X-Amz-Tagging-Directive": {test.tags},
		}
		h := headersForGarage(request)
		require.NoError(t, chooseMetadata(h, request, source), name)
		got := []string{h.Get(metadataDirectiveHeader), h.Get("Content-Type"), h.Get("Content-Language"), h.Get(objectnote.Header)}
		require.Equal(t, test.want, strings.Join(got, " "), name)
		require.Empty(t, h.Get("Etag")+h.Get(redirectHeader), name)
	}
}
