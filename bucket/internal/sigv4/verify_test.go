package sigv4

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"
)

const testSecret = "secret"

var testTime = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

// signedBySDK has the AWS SDK sign a PUT. It is presigned if the URI has X-Amz-Expires.
func signedBySDK(t testing.TB, uri string, header http.Header) signedRequest {
	t.Helper()
	request, err := http.NewRequest(http.MethodPut, "https://s3.example"+uri, nil)
	require.NoError(t, err)
	maps.Copy(request.Header, header)
	key := aws.Credentials{AccessKeyID: "id", SecretAccessKey: testSecret}
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	if request.URL.Query().Has("X-Amz-Expires") {
		signed, _, err := signer.PresignHTTP(t.Context(), key, request, UnsignedPayload, "s3", "garage", testTime)
		require.NoError(t, err)
		request.URL, err = url.Parse(signed)
		require.NoError(t, err)
	} else {
		request.Header.Set("X-Amz-Content-Sha256", UnsignedPayload)
		require.NoError(t, signer.SignHTTP(t.Context(), key, request, UnsignedPayload, "s3", "garage", testTime))
	}
	var wire strings.Builder
	require.NoError(t, request.Write(&wire))
	return signedRequest{head: wire.String(), secret: testSecret, at: testTime}
}

func TestAHeaderSignatureIsRefusedIfAnythingIsChanged(t *testing.T) {
	signed := signedBySDK(t, "/bucket/a%20b?partNumber=1&uploadId=u", http.Header{"X-Amz-Meta-A": {"b  c", "d"}})
	for name, test := range map[string]struct{ from, to, want string }{
		"the order of the query does not matter": {"partNumber=1&uploadId=u", "uploadId=u&partNumber=1", ""},
		"nor how the path is encoded":            {"/a%20b", "/%61%20b", ""},
		"nor the length of a run of spaces":      {"b  c", "b c", ""},
		"nor a header that is not Amazon's":      {"Host:", "Accept: x\r\nHost:", ""},

		"another method":               {"PUT", "DELETE", "SignatureDoesNotMatch"},
		"another object":               {"/a%20b", "/a+b", "SignatureDoesNotMatch"},
		"another parameter":            {"partNumber=1", "partNumber=2", "SignatureDoesNotMatch"},
		"another host":                 {"s3.example", "s4.example", "SignatureDoesNotMatch"},
		"another region":               {"/garage/", "/other/", "SignatureDoesNotMatch"},
		"another payload hash":         {UnsignedPayload, EmptyHash, "SignatureDoesNotMatch"},
		"another value of a header":    {"b  c", "b  e", "SignatureDoesNotMatch"},
		"a signed header that is gone": {"SignedHeaders=", "SignedHeaders=accept;", "SignatureDoesNotMatch"},
		"an added x-amz header":        {"Host:", "X-Amz-Copy-Source: bucket/secret\r\nHost:", "x-amz-copy-source is not signed"},

		"no signature":               {"Authorization:", "Note:", "The request is not signed"},
		"two dates":                  {"Host:", "X-Amz-Date: 20260131T120000Z\r\nHost:", "X-Amz-Date is repeated"},
		"a second kind of signature": {"?", "?X-Amz-Signature=0&", "not with both"},
		"another algorithm":          {"AWS4-HMAC-SHA256", "AWS4-ECDSA-P256-SHA256", "Only AWS4-HMAC-SHA256"},
		"a field twice":              {"Signature=", "Signature=0, Signature=", "once each"},
		"an unknown field":           {"Signature=", "Note=0, Signature=", "once each"},
		"no payload hash":            {"X-Amz-Content-Sha256:", "Note:", "x-amz-content-sha256 is missing"},
		"a fraction of a second":     {"T120000Z", "T120000.5Z", "X-Amz-Date must look like"},
		"a scope of another day":     {"id/20260131", "id/20260130", "The credential must be"},
		"a scope of another service": {"/s3/", "/sts/", "The credential must be"},
		"unsorted signed headers":    {"host;x-amz-content-sha256", "x-amz-content-sha256;host", "sorted and distinct"},
		"a signed header twice":      {"host;", "host;host;", "sorted and distinct"},
		"an empty signed header":     {"SignedHeaders=", "SignedHeaders=;", "sorted and distinct"},
		"an upper-case one":          {"=host;", "=Host;", "sorted and distinct"},
		"an unsigned host":           {"=host;", "=", "Host header must be signed"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := signed.edit(t, test.from, test.to).check()
			requireOutcome(t, test.want, err)
		})
	}

	signed.secret = "another"
	_, err := signed.check()
	require.ErrorContains(t, err, "SignatureDoesNotMatch")
}

func TestAPresignedURLCarriesItsHeadersInItsQuery(t *testing.T) {
	const presigned = "/bucket/key?X-Amz-Expires=600"
	a, err := signedBySDK(t, presigned+"&x-amz-meta-a=b&prefix=c", nil).check()
	require.NoError(t, err)
	require.Equal(t, "b", a.header.Get("X-Amz-Meta-A"))
	require.Empty(t, a.header.Get("X-Amz-Signature"))

	for name, test := range map[string]struct {
		request signedRequest
		want    string
	}{
		"it may last a week":          {signedBySDK(t, "/bucket/key?X-Amz-Expires=604800", nil), ""},
		"but no longer":               {signedBySDK(t, "/bucket/key?X-Amz-Expires=604801", nil), "AuthorizationQueryParametersError: X-Amz-Expires must be"},
		"nor for no time at all":      {signedBySDK(t, "/bucket/key?X-Amz-Expires=0", nil), "AccessDenied: Request has expired. X-Amz-Expires must be"},
		"nor for less than that":      {signedBySDK(t, "/bucket/key?X-Amz-Expires=-1", nil), "AccessDenied: Request has expired"},
		"its life cannot be extended": {signedBySDK(t, presigned, nil).edit(t, "=600", "=601"), "SignatureDoesNotMatch"},
		"its algorithm must be ours":  {signedBySDK(t, presigned, nil).edit(t, "HMAC", "ECDSA"), "Only AWS4-HMAC-SHA256"},
		"a payload hash cannot be added": {
			signedBySDK(t, presigned, nil).edit(t, "Host:", "X-Amz-Content-Sha256: "+EmptyHash+"\r\nHost:"), "SignatureDoesNotMatch",
		},
		"a parameter cannot hold a second header": {signedBySDK(t, presigned+"&x-amz-meta-a=b%0D%0Ac:d", nil), "cannot be a header"},
		"a header may not contradict the query": {
			signedBySDK(t, presigned+"&x-amz-meta-a=b", http.Header{"X-Amz-Meta-A": {"c"}}), "one value in the query and another",
		},
		"a write that is not presigned may have no header in its query": {signedBySDK(t, "/bucket/key?x-amz-copy-source=a", nil), "as a header"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := test.request.check()
			requireOutcome(t, test.want, err)
		})
	}
}

func TestHowLongASignatureIsGood(t *testing.T) {
	for name, test := range map[string]struct {
		uri  string
		age  time.Duration
		want string
	}{
		"a header signature lasts 15 minutes": {"/b/k", 15 * time.Minute, ""},
		"and no longer":                       {"/b/k", 15*time.Minute + time.Second, "RequestTimeTooSkewed"},
		"a clock may be 15 minutes ahead":     {"/b/k", -15 * time.Minute, ""},
		"and no more":                         {"/b/k", -15*time.Minute - time.Second, "RequestTimeTooSkewed"},
		"a URL lasts as long as it says":      {"/b/k?X-Amz-Expires=3600", time.Hour, ""},
		"and not a second more":               {"/b/k?X-Amz-Expires=3600", time.Hour + time.Second, "Request has expired"},
		"a URL cannot be dated ahead":         {"/b/k?X-Amz-Expires=3600", -time.Hour, "RequestTimeTooSkewed"},
	} {
		t.Run(name, func(t *testing.T) {
			request := signedBySDK(t, test.uri, nil)
			request.at = testTime.Add(test.age)
			_, err := request.check()
			requireOutcome(t, test.want, err)
		})
	}
}

func TestOurSignatureIsThatOfAWSsExample(t *testing.T) {
	signer := NewSigner(awsChunks.secret, "us-east-1", awsChunks.at.In(time.FixedZone("west", -3600)))
	authorization := signer.Authorization("AKIAIOSFODNN7EXAMPLE", CanonicalRequest{
		Method:      http.MethodPut,
		Path:        "/examplebucket/chunkObject.txt",
		PayloadHash: SignedChunks,
		Headers: []Param{
			{"content-encoding", "aws-chunked"},
			{"content-length", "66824"},
			{"host", "s3.amazonaws.com"},
			{"x-amz-content-sha256", SignedChunks},
			{"x-amz-date", signer.Timestamp()},
			{"x-amz-decoded-content-length", "66560"},
			{"x-amz-storage-class", "REDUCED_REDUNDANCY"},
		},
	})
	require.Contains(t, awsChunks.head, "\r\nAuthorization: "+authorization+"\r\n")
}

func TestTheWaysInWhichClientsDepartFromTheSpecificationAreAccepted(t *testing.T) {
	const date = "Sat, 31 Jan 2026 12:00:00 GMT"
	for name, test := range map[string]struct {
		path string
		// sent is a header as it goes over the wire, and signed as the client signs it.
		sent   string
		signed Param
	}{
		"the path is signed as it was sent": {"/bucket/a(b)", "Note: a", Param{"note", "a"}},
		"a tab is signed as a space":        {"/bucket/key", "Note: a\tb", Param{"note", "a b"}},
		"the transfer encoding is signed":   {"/bucket/key", "Transfer-Encoding: chunked", Param{"transfer-encoding", "chunked"}},
	} {
		authorization := NewSigner(testSecret, "garage", testTime).Authorization("id", CanonicalRequest{
			Method: http.MethodGet, Path: test.path, PayloadHash: EmptyHash, Headers: []Param{{"date", date}, {"host", "s3"}, test.signed},
		})
		head := fmt.Sprintf("GET %s HTTP/1.1\r\nHost: s3\r\nDate: %s\r\n%s\r\nX-Amz-Content-Sha256: %s\r\nAuthorization: %s\r\n\r\n",
			test.path, date, test.sent, EmptyHash, authorization)
		_, err := signedRequest{head: head, secret: testSecret, at: testTime}.check()
		require.NoError(t, err, name)
	}
}

func TestWhichURIsAreRefused(t *testing.T) {
	var manyParams strings.Builder
	for i := range 129 {
		fmt.Fprintf(&manyParams, "p%d&", i)
	}
	for name, test := range map[string]struct{ uri, want string }{
		"the root is not":                   {"/", ""},
		"nor a name of 1,024 bytes":         {"/b/" + strings.Repeat("x", 1024), ""},
		"a longer name is":                  {"/b/" + strings.Repeat("x", 1025), "KeyTooLongError"},
		"a whole URL is":                    {"http://s3/b/k", "InvalidURI"},
		"a broken escape is":                {"/b/%zz", "InvalidURI"},
		"a path that is not UTF-8 is":       {"/b/%ff", "InvalidURI"},
		"an empty bucket name is":           {"//k", "empty bucket name"},
		"a query that is not UTF-8 is":      {"/b?a=%ff", "InvalidURI"},
		"a parameter twice, in any case is": {"/b?uploadId=a&UPLOADID=b", "is repeated"},
		"too many parameters are":           {"/b?" + manyParams.String(), "more than 128"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ParseTarget(test.uri)
			requireOutcome(t, test.want, err)
		})
	}
}

func FuzzVerify(f *testing.F) {
	meaning := func(a accepted) string {
		query := slices.DeleteFunc(a.target.Query, func(p Param) bool { return slices.Contains(presignParams, p.Name) })
		return fmt.Sprintf("%s %q %q %q", a.method, a.target.Path, query.Canonical(), a.header.Get("X-Amz-Copy-Source"))
	}
	signed := map[string]bool{}
	for _, request := range []signedRequest{
		signedBySDK(f, "/bucket/a%20b?partNumber=1", http.Header{"X-Amz-Copy-Source": {"bucket/c"}}),
		signedBySDK(f, "/bucket/key?X-Amz-Expires=600&versionId=x", nil),
	} {
		a, err := request.check()
		require.NoError(f, err)
		signed[meaning(a)] = true
		f.Add(request.head)
	}
	f.Fuzz(func(t *testing.T, head string) {
		if a, err := (signedRequest{head: head, secret: testSecret, at: testTime}).check(); err == nil {
			require.True(t, signed[meaning(a)], "accepted what nobody signed: %s", head)
		}
	})
}
