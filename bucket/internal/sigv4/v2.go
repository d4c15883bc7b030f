package sigv4

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// boto3 presigns with signature version 2 unless told otherwise, so URLs of that form are accepted for single objects.
// Such a signature covers only some parameters, and a URL with any other is refused.

var (
	// v2Params carry the signature.
	v2Params = []string{"AWSAccessKeyId", "Expires", "Signature"}
	// v2Subresources are signed as part of the path. They are sorted.
	v2Subresources = []string{
		"partNumber", "response-cache-control", "response-content-disposition", "response-content-encoding", "response-content-language",
		"response-content-type", "response-expires", "uploadId", "uploads", "versionId",
	}
	// v2HeaderHints repeat headers that the client must send.
	v2HeaderHints = []string{"content-md5", "content-type"}
)

// V2URL is what a URL that is presigned with version 2 says about its own signature. None of it is checked yet.
type V2URL struct {
	KeyID        string
	stringToSign string
	signature    string
	expires      string
}

// IsV2 reports whether a request is presigned with version 2.
func IsV2(t Target) bool { return t.Query.Has("AWSAccessKeyId") }

// ParseV2 refuses a URL that asks for anything which its signature would not cover.
func ParseV2(r *http.Request, t Target) (V2URL, error) {
	if len(r.Header["Authorization"]) > 0 || slices.ContainsFunc(presignParams, t.Query.Has) {
		return V2URL{}, s3error.InvalidArgument("Sign with one method, not with several.")
	}
	text, covered := stringToSignV2(r, t)
	if !covered {
		return V2URL{}, s3error.InvalidRequest("Signature version 2 is supported only for plain requests about one object. Set the client's signature version to s3v4.")
	}
	return V2URL{
		KeyID:        t.Query.Get("AWSAccessKeyId"),
		stringToSign: text,
		signature:    t.Query.Get("Signature"),
		expires:      t.Query.Get("Expires"),
	}, nil
}

// Verify checks the signature and the URL's expiry.
func (u V2URL) Verify(secret string, now time.Time) (Verified, error) {
	signature := hmac.New(sha1.New, []byte(secret))
	signature.Write([]byte(u.stringToSign))
	if !sameSignature(base64.StdEncoding.EncodeToString(signature.Sum(nil)), u.signature) {
		return Verified{}, s3error.WrongSignature("The signature does not match. Send the Content-Type that the URL was signed for, and none if it was signed for none.")
	}
	expires, err := strconv.ParseInt(u.expires, 10, 64)
	if err != nil || now.Unix() > expires {
		return Verified{}, s3error.AccessDenied("Request has expired.")
	}
	// From here on it stands for a version 4 URL that was presigned just now.
	return Verified{Credential: Credential{KeyID: u.KeyID, PayloadHash: UnsignedPayload, signedAt: now, lifetime: maxPresignLife}}, nil
}

// WithoutV2Params removes the parameters that belong to a version 2 signature. It overwrites q.
func WithoutV2Params(q Query) Query {
	return slices.DeleteFunc(q, func(p Param) bool {
		return slices.Contains(v2Params, p.Name) || slices.Contains(v2HeaderHints, p.Name)
	})
}

// stringToSignV2 returns false if the text would leave out part of the request, or could stand for another request too.
func stringToSignV2(r *http.Request, t Target) (text string, covered bool) {
	expires := t.Query.Get("Expires")
	if t.Key == "" || strings.Contains(expires, "\n") {
		return "", false
	}
	headers, covered := amzHeadersV2(r.Header, t.Query)
	if !covered {
		return "", false
	}
	resource, covered := resourceV2(r.Method, t)
	if !covered {
		return "", false
	}
	lines := []string{r.Method, strings.Join(r.Header["Content-Md5"], ","), strings.Join(r.Header["Content-Type"], ","), expires}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		lines = append(lines, name+":"+strings.TrimSpace(headers[name]))
	}
	lines = append(lines, resource)
	return strings.Join(lines, "\n"), true
}

// amzHeadersV2 returns the x-amz-* headers, with those that the query carries. It returns false if the query has a
// parameter that version 2 does not sign.
func amzHeadersV2(h http.Header, q Query) (headers map[string]string, covered bool) {
	headers = map[string]string{}
	for name, values := range h {
		if strings.HasPrefix(name, "X-Amz-") {
			headers[strings.ToLower(name)] = strings.Join(values, ",")
		}
	}
	for _, p := range q {
		switch {
		case isHeaderInQueryV2(p):
			headers[p.Name] = p.Value // Verified.Headers refuses a header that says otherwise.
		case !slices.Contains(slices.Concat(v2Params, v2Subresources, v2HeaderHints), p.Name):
			return nil, false
		}
	}
	return headers, true
}

// isHeaderInQueryV2 reports whether a parameter is an x-amz-* header that makes exactly one line of the string to sign.
func isHeaderInQueryV2(p Param) bool {
	isAmz := strings.HasPrefix(p.Name, "x-amz-") && p.Name == strings.ToLower(p.Name)
	return isAmz && !strings.ContainsAny(p.Name, ":\n") && !strings.Contains(p.Value, "\n")
}

func resourceV2(method string, t Target) (resource string, covered bool) {
	resource = t.RawPath
	separator := "?"
	for _, name := range v2Subresources {
		if !t.Query.Has(name) {
			continue
		}
		value := t.Query.Get(name)
		if isAmbiguousV2(method, name, value) {
			return "", false
		}
		resource += separator + name
		if value != "" {
			resource += "=" + value
		}
		separator = "&"
	}
	return resource, true
}

// isAmbiguousV2 reports whether a value could stand for two parameters, since version 2 signs an ampersand unescaped.
// Only the response-* overrides of a GET have a use for one, as in a file name.
func isAmbiguousV2(method, name, value string) bool {
	if !strings.Contains(value, "&") {
		return false
	}
	isOverride := method == http.MethodGet && strings.HasPrefix(name, "response-")
	return !isOverride || strings.Contains(value, "&upload")
}
