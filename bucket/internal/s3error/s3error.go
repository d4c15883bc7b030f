// Package s3error has the errors that an S3 client is told about, each with S3's code and HTTP status.
package s3error

import (
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
)

// CodeHeader repeats the code of a refusal in the reply's headers.
const CodeHeader = "X-Amz-Error-Code"

// Error is the refusal of a request. It encodes as the XML body that S3 sends.
type Error struct {
	XMLName xml.Name `xml:"Error"`
	Code    string
	Message string
	// RequestID is set on the copy that is sent.
	RequestID string `xml:"RequestId,omitempty"`
	Status    int    `xml:"-"`
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Each of these makes an *Error of one code, and formats its message as fmt.Sprintf does.
var (
	AccessDenied     = constructor(http.StatusForbidden, "AccessDenied")
	UnknownKey       = constructor(http.StatusForbidden, "InvalidAccessKeyId")
	ExpiredKey       = constructor(http.StatusForbidden, "ExpiredToken")
	WrongSignature   = constructor(http.StatusForbidden, "SignatureDoesNotMatch")
	SkewedClock      = constructor(http.StatusForbidden, "RequestTimeTooSkewed")
	MalformedAuth    = constructor(http.StatusBadRequest, "AuthorizationHeaderMalformed")
	MalformedPresign = constructor(http.StatusBadRequest, "AuthorizationQueryParametersError")
	InvalidRequest   = constructor(http.StatusBadRequest, "InvalidRequest")
	InvalidArgument  = constructor(http.StatusBadRequest, "InvalidArgument")
	InvalidURI       = constructor(http.StatusBadRequest, "InvalidURI")
	IncompleteBody   = constructor(http.StatusBadRequest, "IncompleteBody")
	StalledBody      = constructor(http.StatusBadRequest, "RequestTimeout")
	TooLarge         = constructor(http.StatusBadRequest, "MaxMessageLengthExceeded")
	KeyTooLong       = constructor(http.StatusBadRequest, "KeyTooLongError")
	MalformedXML     = constructor(http.StatusBadRequest, "MalformedXML")
	BadDigest        = constructor(http.StatusBadRequest, "BadDigest")
	InvalidDigest    = constructor(http.StatusBadRequest, "InvalidDigest")
	InvalidPart      = constructor(http.StatusBadRequest, "InvalidPart")
	InvalidTag       = constructor(http.StatusBadRequest, "InvalidTag")
	WrongContentHash = constructor(http.StatusBadRequest, "XAmzContentSHA256Mismatch")
	NoSuchVersion    = constructor(http.StatusNotFound, "NoSuchVersion")
	Conflict         = constructor(http.StatusConflict, "OperationAborted")
	WriteConflict    = constructor(http.StatusConflict, "ConditionalRequestConflict")
	NoSuchKey        = constructor(http.StatusNotFound, "NoSuchKey")
	NoSuchBucket     = constructor(http.StatusNotFound, "NoSuchBucket")
	NoSuchUpload     = constructor(http.StatusNotFound, "NoSuchUpload")
	NoLifecycle      = constructor(http.StatusNotFound, "NoSuchLifecycleConfiguration")
	MethodNotAllowed = constructor(http.StatusMethodNotAllowed, "MethodNotAllowed")
	MissingLength    = constructor(http.StatusLengthRequired, "MissingContentLength")
	FailedCondition  = constructor(http.StatusPreconditionFailed, "PreconditionFailed")
	NotImplemented   = constructor(http.StatusNotImplemented, "NotImplemented")
	Unavailable      = constructor(http.StatusServiceUnavailable, "ServiceUnavailable")
	SlowDown         = constructor(http.StatusServiceUnavailable, "SlowDown")
	StoreFull        = constructor(http.StatusInsufficientStorage, "InsufficientStorage")
)

func constructor(status int, code string) func(format string, args ...any) error {
	return func(format string, args ...any) error {
		return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
	}
}

// From returns what to tell the client about err. An error that is not about its request becomes a 503 with no details.
func From(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	return &Error{Status: http.StatusServiceUnavailable, Code: "ServiceUnavailable", Message: "The store did not answer. Try again."}
}
