package gateway

import (
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strconv"
)

// refusal is an error that the client is told about, in S3's terms.
type refusal struct {
	XMLName xml.Name `xml:"Error"`
	Code    string
	Message string
	status  int
}

func (r *refusal) Error() string { return r.Code + ": " + r.Message }

// refusalOf returns a constructor of one kind of refusal.
func refusalOf(status int, code string) func(format string, args ...any) error {
	return func(format string, args ...any) error {
		return &refusal{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
	}
}

var (
	accessDenied     = refusalOf(http.StatusForbidden, "AccessDenied")
	unknownKey       = refusalOf(http.StatusForbidden, "InvalidAccessKeyId")
	expiredKey       = refusalOf(http.StatusForbidden, "ExpiredToken")
	wrongSignature   = refusalOf(http.StatusForbidden, "SignatureDoesNotMatch")
	skewedClock      = refusalOf(http.StatusForbidden, "RequestTimeTooSkewed")
	malformedAuth    = refusalOf(http.StatusBadRequest, "AuthorizationHeaderMalformed")
	invalidRequest   = refusalOf(http.StatusBadRequest, "InvalidRequest")
	invalidArgument  = refusalOf(http.StatusBadRequest, "InvalidArgument")
	invalidURI       = refusalOf(http.StatusBadRequest, "InvalidURI")
	incompleteBody   = refusalOf(http.StatusBadRequest, "IncompleteBody")
	stalledBody      = refusalOf(http.StatusBadRequest, "RequestTimeout")
	tooLarge         = refusalOf(http.StatusBadRequest, "MaxMessageLengthExceeded")
	keyTooLong       = refusalOf(http.StatusBadRequest, "KeyTooLongError")
	malformedXML     = refusalOf(http.StatusBadRequest, "MalformedXML")
	badDigest        = refusalOf(http.StatusBadRequest, "BadDigest")
	wrongContentHash = refusalOf(http.StatusBadRequest, "XAmzContentSHA256Mismatch")
	noSuchVersion    = refusalOf(http.StatusNotFound, "NoSuchVersion")
	conflict         = refusalOf(http.StatusConflict, "OperationAborted")
	noSuchKey        = refusalOf(http.StatusNotFound, "NoSuchKey")
	methodNotAllowed = refusalOf(http.StatusMethodNotAllowed, "MethodNotAllowed")
	missingLength    = refusalOf(http.StatusLengthRequired, "MissingContentLength")
	failedCondition  = refusalOf(http.StatusPreconditionFailed, "PreconditionFailed")
	notImplemented   = refusalOf(http.StatusNotImplemented, "NotImplemented")
	unavailable      = refusalOf(http.StatusServiceUnavailable, "ServiceUnavailable")
	slowDown         = refusalOf(http.StatusServiceUnavailable, "SlowDown")
	storeFull        = refusalOf(http.StatusInsufficientStorage, "InsufficientStorage")
)

// writeXML sends a whole reply.
func writeXML(w http.ResponseWriter, status int, document any) {
	body, _ := xml.Marshal(document) // of this package's types, which all encode
	body = append([]byte(xml.Header), body...)
	w.Header().Set("Content-Type", "application/xml")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// asRefusal hides from the client the details of an error that is not about its request.
func asRefusal(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	return &refusal{status: http.StatusServiceUnavailable, Code: "ServiceUnavailable", Message: "The store did not answer. Try again."}
}
