package sigv4

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The files in testdata are requests as minio-go v7.4.1 signed them, with its StreamingSignV4, this secret and this
// time. To keep them short, a long run of one letter is written as {N times x}.
const minioSecret = "example-secret"

var (
	minioTime = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	letterRun = regexp.MustCompile(`\{\d+ times x\}`)
)

func signedByMinio(t testing.TB, name string) signedRequest {
	t.Helper()
	recorded, err := os.ReadFile("testdata/minio-" + name + ".http")
	require.NoError(t, err)
	wire := letterRun.ReplaceAllStringFunc(string(recorded), func(run string) string {
		var length int
		_, err := fmt.Sscanf(run, "{%d", &length)
		require.NoError(t, err)
		return strings.Repeat("x", length)
	})
	head, body, _ := strings.Cut(wire, "\r\n\r\n")
	return signedRequest{head: head + "\r\n\r\n", body: body, secret: minioSecret, at: minioTime}
}

// awsExample is one of the two uploads in the S3 API reference's pages on aws-chunked signatures. Both hold 66,560
// times the letter a. signatures are those of the request and of its three chunks.
func awsExample(headers, signedHeaders string, signatures [4]string, trailer string) signedRequest {
	return signedRequest{
		secret: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
		at:     time.Date(2013, 5, 24, 0, 0, 0, 0, time.UTC),
		head: "PUT /examplebucket/chunkObject.txt HTTP/1.1\r\nHost: s3.amazonaws.com\r\nx-amz-date: 20130524T000000Z\r\n" +
			"x-amz-storage-class: REDUCED_REDUNDANCY\r\nContent-Encoding: aws-chunked\r\nx-amz-decoded-content-length: 66560\r\n" + headers +
			"Authorization: AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request," +
			"SignedHeaders=" + signedHeaders + ",Signature=" + signatures[0] + "\r\n\r\n",
		body: "10000;chunk-signature=" + signatures[1] + "\r\n" + strings.Repeat("a", 65536) + "\r\n" +
			"400;chunk-signature=" + signatures[2] + "\r\n" + strings.Repeat("a", 1024) + "\r\n" +
			"0;chunk-signature=" + signatures[3] + "\r\n" + trailer + "\r\n",
	}
}

const (
	awsChecksumLine  = "x-amz-checksum-crc32c:sOO8/Q==\r\n"
	awsSignatureLine = "x-amz-trailer-signature:d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435\r\n"
)

var (
	awsContent = strings.Repeat("a", 66560)
	awsChunks  = awsExample(
		"x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD\r\nContent-Length: 66824\r\n",
		"content-encoding;content-length;host;x-amz-content-sha256;x-amz-date;x-amz-decoded-content-length;x-amz-storage-class",
		[4]string{
			"4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9",
			"ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648",
			"0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497",
			"b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9",
		}, "")
	awsTrailer = awsExample(
		"x-amz-content-sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER\r\nx-amz-trailer: x-amz-checksum-crc32c\r\n",
		"content-encoding;host;x-amz-content-sha256;x-amz-date;x-amz-decoded-content-length;x-amz-storage-class;x-amz-trailer",
		[4]string{
			"106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e",
			"b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2",
			"1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
			"2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992",
		}, awsChecksumLine+awsSignatureLine)
)

// signedRequest is a request as it goes over the wire, with what it takes to check it.
type signedRequest struct {
	head, body string
	secret     string
	at         time.Time
}

// edit replaces the first occurrence of a text, which must exist.
func (s signedRequest) edit(t *testing.T, from, to string) signedRequest {
	t.Helper()
	if strings.Contains(s.head, from) {
		s.head = strings.Replace(s.head, from, to, 1)
		return s
	}
	require.True(t, strings.Contains(s.body, from), "the request has no %q", from)
	s.body = strings.Replace(s.body, from, to, 1)
	return s
}

// accepted is a request that has passed every check of its head.
type accepted struct {
	Verified
	method string
	target Target
	header http.Header
}

// check takes the steps that the package's comment lists.
func (s signedRequest) check() (accepted, error) {
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(s.head)))
	if err != nil {
		return accepted{}, err
	}
	a := accepted{method: r.Method}
	if a.target, err = ParseTarget(r.RequestURI); err != nil {
		return a, err
	}
	if a.Verified, err = s.verify(r, a.target); err != nil {
		return a, err
	}
	if IsV2(a.target) {
		a.target.Query = WithoutV2Params(a.target.Query)
	}
	if err := a.CheckTime(s.at); err != nil {
		return a, err
	}
	a.header, err = a.Headers(r, a.target)
	return a, err
}

func (s signedRequest) verify(r *http.Request, target Target) (Verified, error) {
	if IsV2(target) {
		presigned, err := ParseV2(r, target)
		if err != nil {
			return Verified{}, err
		}
		return presigned.Verify(s.secret, s.at)
	}
	credential, err := ParseCredential(r.Header, target.Query)
	if err != nil {
		return Verified{}, err
	}
	return credential.Verify(r, target, s.secret)
}

// requireOutcome requires an error that contains want, or none if want is empty.
func requireOutcome(t *testing.T, want string, err error) {
	t.Helper()
	if want == "" {
		require.NoError(t, err)
	} else {
		require.ErrorContains(t, err, want)
	}
}
