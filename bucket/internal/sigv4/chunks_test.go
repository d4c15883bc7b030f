package sigv4

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

// chunkContent is that of testdata/minio-one-chunk.http.
var chunkContent = bytes.Repeat([]byte("0123456789"), 8)

// signedBody returns a request's body, and a way to read any body under its signature.
func signedBody(t testing.TB, request signedRequest) ([]byte, func(body []byte) ([]byte, error)) {
	t.Helper()
	a, err := request.check()
	require.NoError(t, err)
	require.True(t, a.IsChunked())
	return []byte(request.body), func(body []byte) ([]byte, error) { return readChunks(a.Verified, a.header, body) }
}

func readChunks(v Verified, header http.Header, body []byte) ([]byte, error) {
	chunks, err := v.OpenChunks(bytes.NewReader(body), header)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(chunks)
}

func TestNoByteOfABadChunkIsReleased(t *testing.T) {
	content := bytes.Repeat([]byte("x"), 150<<10)
	body, read := signedBody(t, signedByMinio(t, "three-chunks"))
	got, err := read(body)
	require.NoError(t, err)
	require.Equal(t, content, got)

	body[100<<10] = 'y'
	got, err = read(body)
	require.ErrorContains(t, err, "SignatureDoesNotMatch")
	require.Len(t, got, 64<<10)
}

func readUnsigned(body []byte, declared int) ([]byte, error) {
	header := http.Header{"X-Amz-Decoded-Content-Length": {strconv.Itoa(declared)}, "X-Amz-Trailer": {"x-amz-checksum-crc32"}}
	return readChunks(Verified{Credential: Credential{PayloadHash: UnsignedTrailer}}, header, body)
}

const unsignedBody = "5\r\nhello\r\n0\r\nx-amz-checksum-crc32:NhCmhg==\r\n\r\n"

func TestABodyMustBeAsLongAsItDeclares(t *testing.T) {
	got, err := readUnsigned([]byte(unsignedBody), 5)
	require.NoError(t, err)
	require.Equal(t, "hello", string(got))
	_, err = readUnsigned([]byte(unsignedBody), 4)
	require.ErrorContains(t, err, "longer than")
	_, err = readUnsigned([]byte(unsignedBody), 6)
	require.ErrorContains(t, err, "shorter than")
}

func FuzzChunks(f *testing.F) {
	body, read := signedBody(f, signedByMinio(f, "one-chunk"))
	f.Add(body)
	f.Add([]byte(unsignedBody))
	f.Fuzz(func(t *testing.T, body []byte) {
		got, err := read(body)
		require.True(t, bytes.HasPrefix(chunkContent, got), "released bytes that nobody signed")
		require.True(t, err != nil || len(got) == len(chunkContent))
		got, err = readUnsigned(body, 5)
		require.True(t, len(got) == 5 || err != nil && len(got) < 5)
	})
}

func TestBodiesThatOthersSignedAreRead(t *testing.T) {
	for name, test := range map[string]struct {
		request signedRequest
		content string
		trailer *Param
	}{
		"AWS's example of signed chunks":                       {awsChunks, awsContent, nil},
		"AWS's example of a signed trailer":                    {awsTrailer, awsContent, &Param{"x-amz-checksum-crc32c", "sOO8/Q=="}},
		"minio-go's trailer, which ends its lines differently": {signedByMinio(t, "trailer"), "hello", &Param{"x-amz-checksum-crc32", "NhCmhg=="}},
	} {
		t.Run(name, func(t *testing.T) {
			a, err := test.request.check()
			require.NoError(t, err)
			chunks, err := a.OpenChunks(iotest.OneByteReader(strings.NewReader(test.request.body)), a.header)
			require.NoError(t, err)
			require.EqualValues(t, len(test.content), chunks.Size())
			got, err := io.ReadAll(chunks)
			require.NoError(t, err)
			require.Equal(t, test.content, string(got))
			require.Equal(t, test.trailer, chunks.Trailer())
		})
	}
}

func TestASignedTrailerMustBeWholeAndUnchanged(t *testing.T) {
	const both = awsChecksumLine + awsSignatureLine
	const wrongSignature, wrongFields = "SignatureDoesNotMatch: The signature of the trailer", "must end with the trailer"
	for name, test := range map[string]struct{ from, to, want string }{
		"the last empty line may be left out":  {both + "\r\n", both, ""},
		"its name may be in any case":          {"crc32c:sOO8", "CRC32C: sOO8", ""},
		"another checksum is refused":          {"sOO8/Q==", "AAAAAA==", wrongSignature},
		"another signature is refused":         {"signature:d81f", "signature:e81f", wrongSignature},
		"a signature that is cut short is too": {"e435\r\n\r\n", "", wrongSignature},
		"another algorithm is refused":         {"crc32c:sOO8", "crc32:sOO8", wrongFields},
		"a missing trailer is refused":         {both, "", wrongFields},
		"a missing signature is refused":       {awsSignatureLine, "", wrongFields},
		"a missing checksum is refused":        {awsChecksumLine, "", wrongFields},
		"the wrong order is refused":           {both, awsSignatureLine + awsChecksumLine, wrongFields},
		"a field after the signature is too":   {both, both + "x-amz-meta-a:b\r\n", wrongFields},
		"a control character is refused":       {"sOO8/Q==", "sOO8\x00", "control character"},
		"endless empty lines are refused":      {both, both + strings.Repeat("\r\n", 8), "goes on after its last chunk"},
		"an endless line is refused":           {"sOO8/Q==", strings.Repeat("A", 5000), "not in the aws-chunked form"},
	} {
		t.Run(name, func(t *testing.T) {
			body, read := signedBody(t, awsTrailer.edit(t, test.from, test.to))
			_, err := read(body)
			requireOutcome(t, test.want, err)
		})
	}
}

func TestABodyThatIsCutAnywhereBeforeTheEndOfItsSignatureIsRefused(t *testing.T) {
	body, read := signedBody(t, signedByMinio(t, "trailer"))
	for length := range len(bytes.TrimRight(body, "\r\n")) {
		_, err := read(body[:length])
		require.Error(t, err, "%q", body[:length])
	}
}

func TestSignedChunksMustKeepTheirForm(t *testing.T) {
	const firstSignature = ";chunk-signature=ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648"
	for name, test := range map[string]struct{ from, to, want string }{
		"a chunk may not drop its signature":         {firstSignature, "", "not in the aws-chunked form"},
		"its size must be in hex":                    {"10000;", "-1;", "not in the aws-chunked form"},
		"it may not have more bytes":                 {"a\r\n400;", "aa\r\n400;", "longer than its header says"},
		"the last, empty one is checked too":         {"signature=b6c6", "signature=c6c6", "The signature of a chunk"},
		"a trailer that is not announced is refused": {"9df9\r\n", "9df9\r\n" + awsChecksumLine, "must end with the trailer"},
	} {
		t.Run(name, func(t *testing.T) {
			body, read := signedBody(t, awsChunks.edit(t, test.from, test.to))
			_, err := read(body)
			require.ErrorContains(t, err, test.want)
		})
	}
}

func TestBodiesThatAreRefusedWithNoSignatureToCheck(t *testing.T) {
	for name, test := range map[string]struct{ hash, length, trailer, body, want string }{
		"one with no length":                  {UnsignedTrailer, "", "", "", "MissingContentLength"},
		"a trailer that is no checksum":       {UnsignedTrailer, "0", "x-amz-meta-a", "", "must name one x-amz-checksum"},
		"two trailers":                        {UnsignedTrailer, "0", "x-amz-checksum-a,x-amz-checksum-b", "", "must name one x-amz-checksum"},
		"an unsigned chunk that ends early":   {UnsignedTrailer, "5", "", "5\r\nhel", "IncompleteBody"},
		"a signed chunk too large to be held": {SignedChunks, "9000000", "", "400001;chunk-signature=0\r\n", "at most 4194304 bytes"},
	} {
		header := http.Header{"X-Amz-Decoded-Content-Length": {test.length}, "X-Amz-Trailer": {test.trailer}}
		_, err := readChunks(Verified{Credential: Credential{PayloadHash: test.hash}}, header, []byte(test.body))
		require.ErrorContains(t, err, test.want, name)
	}
}

func TestAnErrorOfTheConnectionIsPassedOn(t *testing.T) {
	chunks, err := Verified{}.OpenChunks(iotest.ErrReader(os.ErrDeadlineExceeded), http.Header{"X-Amz-Decoded-Content-Length": {"5"}})
	require.NoError(t, err)
	_, err = io.ReadAll(chunks)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

func FuzzSignedTrailer(f *testing.F) {
	request := signedByMinio(f, "trailer")
	a, err := request.check()
	require.NoError(f, err)
	f.Add(request.body)
	f.Fuzz(func(t *testing.T, body string) {
		chunks, err := a.OpenChunks(strings.NewReader(body), a.header)
		require.NoError(t, err)
		if got, err := io.ReadAll(chunks); err == nil {
			require.Equal(t, "hello", string(got))
			require.Equal(t, &Param{"x-amz-checksum-crc32", "NhCmhg=="}, chunks.Trailer())
		}
	})
}
