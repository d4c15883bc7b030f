package loop

import (
	"fmt"
	"runtime/debug"
)

// CatchPanic calls fn, and returns a panic in it as an error with the stack. A recover covers only its own goroutine, so
// work that a reconciler or a handler hands to another goroutine needs this, or one part's bug ends all parts.
func CatchPanic(fn func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return fn()
}
