package gateway

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/sigv4"
	"github.com/platformd/platformd/shared/accesskey"
)

var (
	testRoot, _ = accesskey.ParseRoot([]byte("v1:" + strings.Repeat("ab", 32)))
	testNow     = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	// testKey is a constant, so that every process of a fuzzing run has the same.
	testKey = func() aws.Credentials {
		id := testRoot.Mint(accesskey.Claims{Grants: accesskey.ReadWrite, Expiry: testNow.Add(time.Hour)}).ID[:65] + "AAAAAAAAAAA"
		return aws.Credentials{AccessKeyID: id, SecretAccessKey: testRoot.Secret(id)}
	}()
)

// signedBySDK returns the bytes of a request that the AWS SDK has signed.
func signedBySDK(t testing.TB, method, key string, query url.Values, header http.Header, presign bool, at time.Time) []byte {
	t.Helper()
	if presign {
		query.Set("X-Amz-Expires", "600")
	}
	address := &url.URL{Scheme: "https", Host: "s3.example", Path: "/bucket/" + key, RawPath: httpbinding.EscapePath("/bucket/"+key, false), RawQuery: query.Encode()}
	request := &http.Request{Method: method, URL: address, Header: header, Host: address.Host}
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	if presign {
		signed, headers, err := signer.PresignHTTP(t.Context(), testKey, request, sigv4.UnsignedPayload, "s3", "garage", at)
		require.NoError(t, err)
		request.Header = headers
		request.URL, err = url.Parse(signed)
		require.NoError(t, err)
	} else {
		header.Set("X-Amz-Content-Sha256", sigv4.UnsignedPayload)
		require.NoError(t, signer.SignHTTP(t.Context(), testKey, request, sigv4.UnsignedPayload, "s3", "garage", at))
	}
	var wire bytes.Buffer
	require.NoError(t, request.Write(&wire))
	return wire.Bytes()
}

// meaning is all that an accepted request asks for.
func meaning(wire []byte, now time.Time) (string, error) {
	r, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(wire)))
	if err != nil {
		return "", err
	}
	t, err := sigv4.ParseTarget(r.RequestURI)
	if err != nil {
		return "", err
	}
	c, err := authenticate(r, &t, testRoot, now)
	if err != nil {
		return "", err
	}
	header, err := c.Headers(r, t)
	var amz []string
	for name, values := range headersForGarage(header) {
		if strings.HasPrefix(name, "X-Amz-") {
			amz = append(amz, name+"="+strings.Join(strings.Fields(values[0]), " "))
		}
	}
	slices.Sort(amz)
	return fmt.Sprintf("%v %s %q %q %q", c.Claims, r.Method, t.Path, queryForGarage(t.Query), amz), err
}

func TestWhateverTheSDKSignsIsAcceptedAndNoChangeOfItIs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(alphabet string) string {
		letters, word := []rune(alphabet), "x"
		for range random.IntN(10) {
			word += string(letters[random.IntN(len(letters))])
		}
		return word + "z"
	}
	const anything = "ab/ +%&=?#~*'é日\t.:;,"
	for range 300 {
		query := url.Values{text("ab-_."): {text(anything)}, "prefix": {text(anything)}}
		header := http.Header{"X-Amz-Meta-" + text("ab-"): {text("ab  ,=é")}}
		wire := signedBySDK(t, []string{"GET", "PUT", "DELETE"}[random.IntN(3)], text(anything), query, header, random.IntN(2) == 0, testNow)
		signed, err := meaning(wire, testNow)
		require.NoError(t, err, "%s", wire)
		for range 30 {
			changed := slices.Clone(wire)
			changed[random.IntN(len(changed))] = byte(32 + random.IntN(95))
			if accepted, err := meaning(changed, testNow); err == nil {
				require.Equal(t, signed, accepted, "%s", changed)
			}
		}
	}
}

func TestTimeLimits(t *testing.T) {
	for _, test := range []struct {
		presign       bool
		signed, asked time.Duration
		want          string
	}{
		{false, 0, 15 * time.Minute, ""},
		{false, 0, 15*time.Minute + time.Second, "RequestTimeTooSkewed"},
		{false, 15*time.Minute + time.Second, 0, "RequestTimeTooSkewed"},
		{true, 0, 10 * time.Minute, ""},
		{true, 0, 10*time.Minute + time.Second, "Request has expired"},
		{true, 59 * time.Minute, time.Hour, "ExpiredToken"},
		{false, time.Hour, time.Hour, "ExpiredToken"},
	} {
		_, err := meaning(signedBySDK(t, "GET", "key", url.Values{}, http.Header{}, test.presign, testNow.Add(test.signed)), testNow.Add(test.asked))
		if test.want == "" {
			require.NoError(t, err, "%+v", test)
		} else {
			require.ErrorContains(t, err, test.want, "%+v", test)
		}
	}
}

func presignedV2(expires time.Time) []byte {
	signature := hmac.New(sha1.New, []byte(testKey.SecretAccessKey))
	fmt.Fprintf(signature, "PUT\n\n\n%d\nx-amz-meta-a:b\n/bucket/key?partNumber=1&uploadId=u", expires.Unix())
	return fmt.Appendf(nil, "PUT /bucket/key?uploadId=u&partNumber=1&x-amz-meta-a=b&AWSAccessKeyId=%s&Expires=%d&Signature=%s HTTP/1.1\r\nHost: s3.example\r\n\r\n",
		testKey.AccessKeyID, expires.Unix(), url.QueryEscape(base64.StdEncoding.EncodeToString(signature.Sum(nil))))
}

func TestAVersion2URLCoversAllThatItAsks(t *testing.T) {
	wire := string(presignedV2(testNow))
	_, err := meaning([]byte(wire), testNow)
	require.NoError(t, err)
	for _, change := range [][2]string{
		{"PUT", "GET"}, {"/key", "/other"}, {"uploadId=u&", ""}, {"?", "?lifecycle&"}, {"meta-a=b", "meta-a=c"},
		{"Host:", "X-Amz-Copy-Source: bucket/secret\r\nHost:"}, {"uploadId=u&partNumber=1", "partNumber=1%26uploadId%3Du"},
	} {
		_, err := meaning([]byte(strings.Replace(wire, change[0], change[1], 1)), testNow)
		require.Error(t, err, change[1])
	}
	_, err = meaning([]byte(wire), testNow.Add(time.Second))
	require.ErrorContains(t, err, "Request has expired")
	_, err = meaning(presignedV2(testNow.Add(24*time.Hour)), testNow.Add(time.Hour))
	require.ErrorContains(t, err, "ExpiredToken")
}

func FuzzAuthenticate(f *testing.F) {
	signed := map[string]bool{}
	for _, wire := range [][]byte{
		signedBySDK(f, "PUT", "a b/é", url.Values{"partNumber": {"1"}}, http.Header{"X-Amz-Meta-A": {"b  c"}}, false, testNow),
		signedBySDK(f, "GET", "key", url.Values{"versionId": {"x y"}}, http.Header{"X-Amz-Meta-A": {"b"}}, true, testNow),
		presignedV2(testNow),
	} {
		asked, err := meaning(wire, testNow)
		require.NoError(f, err)
		signed[asked] = true
		f.Add(wire)
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		if asked, err := meaning(wire, testNow); err == nil {
			require.True(t, signed[asked], "accepted what nobody signed: %s", asked)
		}
	})
}
