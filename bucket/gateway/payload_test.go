package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

func TestWhatGarageIsToldOfABody(t *testing.T) {
	const chunks = "5\r\nhello\r\n0\r\n"
	chunked := http.Header{"X-Amz-Decoded-Content-Length": {"5"}}
	trailed := http.Header{"X-Amz-Decoded-Content-Length": {"5"}, "X-Amz-Trailer": {"x-amz-checksum-crc32"}}
	for name, test := range map[string]struct {
		op     operation
		hash   string
		header http.Header
		body   string
		length int64
		// want is the hash and the trailer that Garage gets, or the code of the refusal.
		want string
	}{
		"a hash is left for Garage to check": {putObject, sigv4.EmptyHash, nil, "hello", 5, sigv4.EmptyHash + " <nil>"},
		"chunks are taken off":               {putObject, sigv4.UnsignedTrailer, chunked, chunks, -1, sigv4.UnsignedPayload + " <nil>"},
		"a trailer is passed on": {
			putObject, sigv4.UnsignedTrailer, trailed, chunks + "x-amz-checksum-crc32:NhCmhg==\r\n", -1, sigv4.UnsignedTrailer + " &{x-amz-checksum-crc32 NhCmhg==}",
		},
		"a document needs no length":  {deleteObjects, sigv4.UnsignedPayload, nil, "hello", -1, sigv4.UnsignedPayload + " <nil>"},
		"an upload does":              {putObject, sigv4.UnsignedPayload, nil, "hello", -1, "MissingContentLength"},
		"so do chunks":                {putObject, sigv4.UnsignedTrailer, nil, chunks, 13, "MissingContentLength"},
		"a document has a size limit": {deleteObjects, sigv4.UnsignedPayload, nil, "", maxDocument + 1, "MaxMessageLengthExceeded"},
		"a short hash is refused":     {putObject, "abcd", nil, "hello", 5, "InvalidArgument"},
	} {
		t.Run(name, func(t *testing.T) {
			var c caller
			c.PayloadHash = test.hash
			p, err := openPayload(strings.NewReader(test.body), test.length, test.header, c, test.op)
			if err != nil {
				require.Equal(t, test.want, s3error.From(err).Code)
				return
			}
			content, err := io.ReadAll(p.content)
			require.NoError(t, err)
			require.Equal(t, "hello", string(content))
			require.EqualValues(t, len(content), p.size)
			require.Equal(t, test.want, fmt.Sprintf("%s %v", p.hash, p.trailer))
		})
	}
}
