package agent

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// discardTimeout is how long a program may go on sending a body that has been answered.
const discardTimeout = 10 * time.Second

// programBody is a request's body. It is read on a goroutine of the transport.
type programBody struct {
	request *http.Request
	ended   atomic.Bool
}

func newProgramBody(r *http.Request) *programBody {
	b := &programBody{request: r}
	b.ended.Store(r.ContentLength == 0)
	return b
}

func (b *programBody) Read(p []byte) (int, error) {
	n, err := b.request.Body.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		b.ended.Store(true)
	case err != nil:
		err = s3error.IncompleteBody("The body ended early.")
	}
	return n, err
}

// discardRest follows an early reply. Closing with unread data resets the connection, and a program that writes before
// it reads would see that in place of the reply.
func (b *programBody) discardRest(control *http.ResponseController) {
	if b.ended.Load() {
		return
	}
	// A program that got no 100 Continue may have tired of waiting, and be sending all the same.
	_ = control.SetReadDeadline(time.Now().Add(discardTimeout))
	if control.Flush() == nil {
		_, _ = io.Copy(io.Discard, b.request.Body)
	}
}
