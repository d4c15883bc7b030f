// Package panics keeps a panic in one of the pipeline's goroutines from ending the process, which may be the daemon with
// all its other parts, or a user's program.
//
// It does not use shared/loop.CatchPanic, because that package would bring the Prometheus client into every such program.
package panics

import (
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Catch calls fn. If that panics, it logs the stack and returns the panic as an error.
func Catch(log *slog.Logger, what string, fn func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s panicked: %v", what, cause)
			log.Error("Recovered from a panic", "error", err, "stack", string(debug.Stack()))
		}
	}()
	return fn()
}

// Call turns a panic in call, which is mostly a user's function, into its error. The caller reports that.
func Call[T any](what string, call func() (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s panicked: %v", what, cause)
		}
	}()
	return call()
}
