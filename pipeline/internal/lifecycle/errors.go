package lifecycle

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

var (
	// ErrUnknownKind says that discovery does not have the object's kind. Its CRD may be yet to come, or gone.
	ErrUnknownKind = errors.New("the cluster does not serve the kind")
	// ErrStale asks for another reconcile at once, with a fresh read of the object.
	ErrStale = errors.New("the object has changed")
	// ErrChanged refuses a declaration of a program's run that resumes.
	ErrChanged = errors.New("it differs from what this run has declared before; declare it as before, or use another run id")
)

// RecordError says that the Record could not be written, or that this process may not write at all just now. It says
// nothing about the resource, so it never counts against it.
type RecordError struct{ Cause error }

func (e RecordError) Error() string { return e.Cause.Error() }

func (e RecordError) Unwrap() error { return e.Cause }

// KubeconfigError says why a Secret leads to no cluster. It never quotes the Secret's content.
type KubeconfigError struct {
	Secret string
	// Refused is set if the Secret was read, and its content will not do.
	Refused bool
	Cause   error
}

func (e *KubeconfigError) Error() string {
	return fmt.Sprintf("the kubeconfig in Secret %s: %v", e.Secret, e.Cause)
}

func (e *KubeconfigError) Unwrap() error { return e.Cause }

// Failure is an error with the reason that the Record shows for it, and the way in which it is retried.
type Failure struct {
	reason, message string
	retry           retryClass
	// cause is what a user's own check returned.
	cause error
}

func (f *Failure) Error() string { return f.message }

type retryClass int

// maxFailures is how many calls may fail in a row.
const maxFailures = 10

const (
	// counted errors are retried until there have been maxFailures in a row, or the deadline passes.
	counted retryClass = iota
	// transient errors are retried until the deadline passes.
	transient
	// terminal errors fail a converging resource at once.
	terminal
)

func terminalError(reason, format string, args ...any) *Failure {
	return &Failure{reason: reason, message: fmt.Sprintf(format, args...), retry: terminal}
}

func transientError(format string, args ...any) *Failure {
	return &Failure{reason: v1alpha1.ReasonWaiting, message: fmt.Sprintf(format, args...), retry: transient}
}

// CheckFailed makes a terminal error of what a user's own check returned.
func CheckFailed(err error) error {
	return &Failure{reason: v1alpha1.ReasonFailed, message: err.Error(), retry: terminal, cause: err}
}

// classify says what an error from the object's cluster means for a declaration.
func classify(err error, policy Policy) *Failure {
	if known, ok := errors.AsType[*Failure](err); ok {
		return known
	}
	as := func(reason string, class retryClass) *Failure {
		return &Failure{reason: reason, message: err.Error(), retry: class}
	}
	kubeconfig, isKubeconfig := errors.AsType[*KubeconfigError](err)
	switch {
	case isKubeconfig && kubeconfig.Refused && policy.Final:
		return as(v1alpha1.ReasonBadKubeconfig, terminal)
	case isKubeconfig:
		return as(v1alpha1.ReasonBadKubeconfig, counted)
	case errors.Is(err, ErrUnknownKind), apierrors.IsNotFound(err): // Its CRD or its namespace may still come.
		return as(v1alpha1.ReasonWaiting, transient)
	case isMalformed(err):
		return as(v1alpha1.ReasonInvalid, terminal)
	}
	return as(v1alpha1.ReasonRetrying, counted)
}

// isMalformed reports whether the server refuses the manifest itself. It answers an unknown field with a 500.
func isMalformed(err error) bool {
	isUnknownField := strings.Contains(err.Error(), "failed to create typed patch object")
	return isUnknownField || apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// isRefusal reports whether a request is sure to have changed nothing.
func isRefusal(err error) bool {
	reply, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && (reply.ErrStatus.Code/100 == 4 || isMalformed(err))
}
