package sigv4

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

const (
	signatureParam = "X-Amz-Signature"
	maxPresignLife = 7 * 24 * time.Hour
)

// presignParams carry a presigned URL's signature.
var presignParams = []string{
	"X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires", "X-Amz-SignedHeaders", signatureParam,
}

// Credential is what a request says about its own signature. None of it is checked yet.
type Credential struct {
	KeyID string
	// PayloadHash is the value of x-amz-content-sha256.
	PayloadHash string

	region        string
	timestamp     string
	signedAt      time.Time
	signedHeaders []string
	signature     string
	// lifetime is how long a presigned URL lasts, and zero for a header signature.
	lifetime time.Duration
}

// IsPresigned reports whether the signature is in the URL.
func (c Credential) IsPresigned() bool { return c.lifetime > 0 }

// ParseCredential reads the signature from the Authorization header or from the query.
func ParseCredential(h http.Header, q Query) (Credential, error) {
	inHeader := len(h["Authorization"]) > 0
	inQuery := slices.ContainsFunc(presignParams, q.Has)
	for _, name := range []string{"Authorization", "X-Amz-Date", "X-Amz-Content-Sha256"} {
		if len(h[name]) > 1 {
			return Credential{}, s3error.InvalidArgument("The header %s is repeated.", name)
		}
	}
	switch {
	case inHeader && inQuery:
		return Credential{}, s3error.InvalidArgument("Sign with the Authorization header or with query parameters, not with both.")
	case inHeader:
		return credentialFromHeader(h)
	case inQuery:
		return credentialFromQuery(h, q)
	default:
		return Credential{}, s3error.AccessDenied("The request is not signed. Get a key from the bucket's STS endpoint.")
	}
}

func credentialFromHeader(h http.Header) (Credential, error) {
	list, ok := strings.CutPrefix(h.Get("Authorization"), algorithm+" ")
	if !ok {
		return Credential{}, s3error.InvalidRequest("Only %s signatures are supported.", algorithm)
	}
	fields := make(map[string]string, 3)
	for field := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		_, repeated := fields[name]
		known := name == "Credential" || name == "SignedHeaders" || name == "Signature"
		if repeated || !known {
			return Credential{}, s3error.MalformedAuth("The Authorization header must have Credential, SignedHeaders and Signature, once each.")
		}
		fields[name] = value
	}
	c := Credential{timestamp: h.Get("X-Amz-Date"), signature: fields["Signature"], PayloadHash: h.Get("X-Amz-Content-Sha256")}
	if c.PayloadHash == "" {
		return Credential{}, s3error.InvalidRequest("The header x-amz-content-sha256 is missing.")
	}
	if c.timestamp == "" {
		if date, err := http.ParseTime(h.Get("Date")); err == nil {
			c.timestamp = date.UTC().Format(timeLayout)
		}
	}
	return c.complete(fields["Credential"], fields["SignedHeaders"])
}

func credentialFromQuery(h http.Header, q Query) (Credential, error) {
	if q.Get("X-Amz-Algorithm") != algorithm {
		return Credential{}, s3error.InvalidRequest("Only %s signatures are supported.", algorithm)
	}
	seconds, err := strconv.ParseInt(q.Get("X-Amz-Expires"), 10, 32)
	lifetime := time.Duration(seconds) * time.Second
	switch {
	case err != nil || lifetime > maxPresignLife:
		return Credential{}, s3error.MalformedPresign("X-Amz-Expires must be from 1 to %.0f seconds.", maxPresignLife.Seconds())
	case lifetime <= 0:
		return Credential{}, s3error.AccessDenied("Request has expired. X-Amz-Expires must be at least 1 second.")
	}
	c := Credential{timestamp: q.Get("X-Amz-Date"), signature: q.Get(signatureParam), PayloadHash: UnsignedPayload, lifetime: lifetime}
	for _, hash := range []string{q.Get("X-Amz-Content-Sha256"), h.Get("X-Amz-Content-Sha256")} {
		if hash != "" {
			c.PayloadHash = hash
		}
	}
	return c.complete(q.Get("X-Amz-Credential"), q.Get("X-Amz-SignedHeaders"))
}

// complete adds the two fields that a header and a presigned URL write alike.
func (c Credential) complete(scope, signedHeaders string) (Credential, error) {
	malformed := s3error.MalformedAuth
	if c.IsPresigned() {
		malformed = s3error.MalformedPresign
	}
	var err error
	c.signedAt, err = time.Parse(timeLayout, c.timestamp)
	// The length rules out fractions of a second, which time.Parse lets pass.
	if err != nil || len(c.timestamp) != len(timeLayout) {
		return Credential{}, malformed("X-Amz-Date must look like 20260131T235959Z.")
	}
	parts := strings.Split(scope, "/")
	if len(parts) != 5 || parts[1] != c.timestamp[:dayLength] || parts[3] != "s3" || parts[4] != "aws4_request" {
		return Credential{}, malformed("The credential must be KEY/DAY/REGION/s3/aws4_request, with the day of X-Amz-Date.")
	}
	c.KeyID = parts[0]
	// Any region will do: a key is good for one store only, and some clients
	// sign for us-east-1 until they are told otherwise.
	c.region = parts[2]

	c.signedHeaders = strings.Split(signedHeaders, ";")
	if !areCanonicalNames(c.signedHeaders) {
		return Credential{}, malformed("The signed headers must be lower-case, sorted and distinct.")
	}
	if !slices.Contains(c.signedHeaders, "host") {
		return Credential{}, malformed("The Host header must be signed.")
	}
	return c, nil
}

// areCanonicalNames reports whether names are lower-case, sorted, distinct and not empty.
func areCanonicalNames(names []string) bool {
	previous := ""
	for _, name := range names {
		if name <= previous || name != strings.ToLower(name) {
			return false
		}
		previous = name
	}
	return true
}
