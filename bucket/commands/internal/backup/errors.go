package backup

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// errChanged says that an object was replaced or deleted while it was being read.
var errChanged = errors.New("it keeps changing while it is read")

// sourceError is a failure to read one object, which says nothing about the others.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// statusOf returns the HTTP status of a refusal, or 0.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return refusal.HTTPStatusCode()
	}
	return 0
}

// isAbsent reports whether an object or an upload does not exist, in a bucket that does.
func isAbsent(err error) bool {
	refusal, refused := errors.AsType[smithy.APIError](err)
	return refused && statusOf(err) == http.StatusNotFound && refusal.ErrorCode() != "NoSuchBucket"
}

func unlessAbsent(err error) error {
	if isAbsent(err) {
		return nil
	}
	return err
}

// brief leaves out the layers that the SDK puts around a cause.
func brief(err error) error {
	operation, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return fmt.Errorf("%s got %d %s: %s", operation.OperationName, statusOf(err), refusal.ErrorCode(), refusal.ErrorMessage())
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%s: %w", operation.OperationName, failure.Err)
	}
	return operation
}
