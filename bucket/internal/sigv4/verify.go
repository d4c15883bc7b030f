package sigv4

import (
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

const maxClockSkew = 15 * time.Minute

// Verified is the credential of a request whose signature matches.
type Verified struct {
	Credential
	// signer checks the chunks of the body.
	signer Signer
}

// Verify checks all that the signature covers, except for the body and the time.
func (c Credential) Verify(r *http.Request, t Target, secret string) (Verified, error) {
	for name := range r.Header {
		if mustBeSigned(name) && !slices.Contains(c.signedHeaders, strings.ToLower(name)) {
			return Verified{}, s3error.AccessDenied("The header %s is not signed.", strings.ToLower(name))
		}
	}
	signer := newSigner(secret, c.region, c.timestamp)
	if !c.matches(signer, r, t) {
		return Verified{}, s3error.WrongSignature("The signature does not match. Check the secret key; if the store's root secret was replaced, get a new key.")
	}
	return Verified{Credential: c, signer: signer}, nil
}

// mustBeSigned leaves out the payload hash, which every signature covers as the last line of the canonical request.
func mustBeSigned(header string) bool {
	return strings.HasPrefix(header, "X-Amz-") && header != "X-Amz-Content-Sha256"
}

// matches tries the canonical request that AWS specifies, and then the two ways in which stock clients depart from it:
// they sign the path as they sent it, or collapse all white space in a header and not only spaces.
func (c Credential) matches(signer Signer, r *http.Request, t Target) bool {
	request := CanonicalRequest{Method: r.Method, Query: t.Query.Canonical(), PayloadHash: c.PayloadHash}
	for _, isBlank := range []func(rune) bool{isSpace, unicode.IsSpace} {
		request.Headers = request.Headers[:0]
		for _, name := range c.signedHeaders {
			values := headerValues(r, name)
			if len(values) == 0 {
				return false
			}
			request.Headers = append(request.Headers, Param{name, collapseBlanks(values, isBlank)})
		}
		for _, path := range slices.Compact([]string{EscapePath(t.Path), t.RawPath}) {
			request.Path = path
			if sameSignature(signer.SignRequest(request), c.signature) {
				return true
			}
		}
	}
	return false
}

// headerValues includes the headers that net/http moves out of the map.
func headerValues(r *http.Request, name string) []string {
	switch name {
	case "host":
		return []string{r.Host}
	case "transfer-encoding":
		return r.TransferEncoding
	default:
		return r.Header.Values(name)
	}
}

func isSpace(r rune) bool { return r == ' ' }

// collapseBlanks trims each value, turns each run of blanks in it into one space, and joins the values with commas.
func collapseBlanks(values []string, isBlank func(rune) bool) string {
	if len(values) == 1 && !strings.ContainsFunc(values[0], isBlank) {
		return values[0]
	}
	collapsed := make([]string, len(values))
	for i, value := range values {
		collapsed[i] = strings.Join(strings.FieldsFunc(value, isBlank), " ")
	}
	return strings.Join(collapsed, ",")
}

// CheckTime refuses a request that was signed too long ago, or too far in the future.
func (v Verified) CheckTime(now time.Time) error {
	age := now.Sub(v.signedAt)
	switch {
	case age < -maxClockSkew, !v.IsPresigned() && age > maxClockSkew:
		return s3error.SkewedClock("The request was signed at %s, more than 15 minutes from the store's time, %s. Check the client's clock.",
			v.signedAt.Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	case v.IsPresigned() && age > v.lifetime:
		return s3error.AccessDenied("Request has expired.")
	}
	return nil
}
