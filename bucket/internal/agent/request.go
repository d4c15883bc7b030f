package agent

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

// request is what a program asked for, without its signature.
type request struct {
	method string
	target sigv4.Target
	header http.Header
	body   *payload
}

// connectionHeaders describe one connection, and are passed on in neither direction.
var connectionHeaders = []string{"Connection", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}

// droppedHeaders belong to the program's own key, or are set anew. The last two mean nothing to S3, and would let
// net/http send a request twice.
var droppedHeaders = []string{"Authorization", "X-Amz-Security-Token", "Content-Length", "Expect", "Idempotency-Key", "X-Idempotency-Key"}

// authenticate checks all of a request but its body, and returns it in path style with the headers of a presigned URL
// moved out of the query.
func authenticate(r *http.Request, bucket, secret string, now time.Time) (request, sigv4.Verified, error) {
	prefix := ""
	if isVirtualHost(r.Host, bucket) {
		prefix = "/" + bucket
	}
	target, err := sigv4.ParseTarget(prefix + r.RequestURI)
	if err != nil {
		return request{}, sigv4.Verified{}, err
	}
	verified, err := verify(r, &target, prefix, secret, now)
	if err != nil {
		return request{}, sigv4.Verified{}, explainSignature(err, secret)
	}
	header, err := verified.Headers(r, target)
	if err != nil {
		return request{}, sigv4.Verified{}, err
	}
	if verified.IsPresigned() {
		target.Query = slices.DeleteFunc(target.Query, func(p sigv4.Param) bool { return strings.HasPrefix(strings.ToLower(p.Name), "x-amz-") })
	}
	header = header.Clone()
	removeHeaders(header, connectionHeaders)
	removeHeaders(header, droppedHeaders)
	return request{method: r.Method, target: target, header: header}, verified, nil
}

// isVirtualHost reports whether the bucket is named by the host, as SDKs do for an endpoint such as http://localhost:9000.
func isVirtualHost(host, bucket string) bool {
	name, _, _ := strings.Cut(host, ":")
	return bucket != "" && name == bucket+".localhost"
}

// verify takes the parameters of a version 2 signature out of target. prefix is the part of its path that came from the host.
func verify(r *http.Request, target *sigv4.Target, prefix, secret string, now time.Time) (sigv4.Verified, error) {
	if sigv4.IsV2(*target) {
		presigned, err := sigv4.ParseV2(r, *target)
		if err != nil {
			return sigv4.Verified{}, err
		}
		if presigned.KeyID != KeyID {
			return sigv4.Verified{}, errWrongKeyID
		}
		target.Query = sigv4.WithoutV2Params(target.Query)
		return presigned.Verify(secret, now)
	}
	if r.Header.Get("Authorization") == "" && !target.Query.Has("X-Amz-Credential") {
		return sigv4.Verified{}, s3error.AccessDenied("The request is not signed. Give the program the access key id %s and the agent's secret key.", KeyID)
	}
	credential, err := sigv4.ParseCredential(r.Header, target.Query)
	if err != nil {
		return sigv4.Verified{}, err
	}
	if credential.KeyID != KeyID {
		return sigv4.Verified{}, errWrongKeyID
	}
	asSent := *target
	asSent.Path = strings.TrimPrefix(target.Path, prefix)
	asSent.RawPath = strings.TrimPrefix(target.RawPath, prefix)
	verified, err := credential.Verify(r, asSent, secret)
	if err != nil {
		return sigv4.Verified{}, err
	}
	return verified, verified.CheckTime(now)
}

var errWrongKeyID = s3error.UnknownKey("The agent takes only the access key id %s.", KeyID)

// explainSignature replaces the gateway's advice, which is about temporary keys.
func explainSignature(err error, secret string) error {
	refusal, ok := errors.AsType[*s3error.Error](err)
	switch {
	case !ok || refusal.Code != "SignatureDoesNotMatch":
		return err
	case secret == FixedSecret:
		return s3error.WrongSignature("The signature does not match. The agent's secret key is %s.", FixedSecret)
	default:
		return s3error.WrongSignature("The signature does not match. The agent's secret key is the one in its --key-file.")
	}
}

func removeHeaders(h http.Header, names []string) {
	for _, name := range names {
		delete(h, name)
	}
}
