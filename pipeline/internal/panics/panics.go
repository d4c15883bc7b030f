// Package panics keeps a panic in one of the pipeline's goroutines from ending the process, which may be the daemon with
// all its other parts, or a user's program.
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
