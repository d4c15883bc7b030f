package sigv4

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// presignedV2 signs the text that the S3 reference specifies, which is written out by the caller.
func presignedV2(method, uri, amzHeaders, resource string) signedRequest {
	signature := hmac.New(sha1.New, []byte(testSecret))
	fmt.Fprintf(signature, "%s\n\n\n%d\n%s%s", method, testTime.Unix(), amzHeaders, resource)
	head := fmt.Sprintf("%s %s&AWSAccessKeyId=id&Expires=%d&Signature=%s HTTP/1.1\r\nHost: s3\r\n\r\n",
		method, uri, testTime.Unix(), url.QueryEscape(base64.StdEncoding.EncodeToString(signature.Sum(nil))))
	return signedRequest{head: head, secret: testSecret, at: testTime}
}

func TestAVersion2URLIsAcceptedOnlyForWhatItsSignatureCovers(t *testing.T) {
	const unsupported = "version 2 is supported only for"
	part := presignedV2("PUT", "/b/k?uploadId=u&partNumber=1&x-amz-meta-a=b", "x-amz-meta-a:b\n", "/b/k?partNumber=1&uploadId=u")
	a, err := part.check()
	require.NoError(t, err)
	require.Equal(t, "partNumber=1&uploadId=u&x-amz-meta-a=b", a.target.Query.Canonical())
	late := part
	late.at = testTime.Add(time.Second)

	for name, test := range map[string]struct {
		request signedRequest
		want    string
	}{
		"a parameter may have no value":       {presignedV2("POST", "/b/k?uploads", "", "/b/k?uploads"), ""},
		"a file name may hold an ampersand":   {presignedV2("GET", "/b/k?response-content-disposition=a%26b", "", "/b/k?response-content-disposition=a&b"), ""},
		"but not to hide an upload's id":      {presignedV2("GET", "/b/k?response-expires=a%26uploadId%3Du", "", "/b/k?response-expires=a&uploadId=u"), unsupported},
		"nor in a write":                      {presignedV2("DELETE", "/b/k?response-expires=a%26versionId%3Dv", "", "/b/k?response-expires=a&versionId=v"), unsupported},
		"two parameters cannot be made one":   {part.edit(t, "uploadId=u&partNumber=1", "partNumber=1%26uploadId%3Du"), unsupported},
		"a request about a bucket is refused": {presignedV2("GET", "/b?", "", "/b"), unsupported},
		"so is an unsigned parameter":         {part.edit(t, "?", "?tagging&"), unsupported},
		"so is a header of two lines":         {part.edit(t, "meta-a=b", "meta-a=b%0Ac"), unsupported},
		"so is a second kind of signature":    {part.edit(t, "Host:", "Authorization: x\r\nHost:"), "one method"},
		"a header cannot be added":            {part.edit(t, "Host:", "X-Amz-Copy-Source: b/secret\r\nHost:"), "SignatureDoesNotMatch"},
		"a header cannot override the query":  {part.edit(t, "Host:", "X-Amz-Meta-A: c\r\nHost:"), "one value in the query and another"},
		"it ends when it says":                {late, "Request has expired"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := test.request.check()
			requireOutcome(t, test.want, err)
		})
	}
}
