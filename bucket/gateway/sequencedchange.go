package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"

	"github.com/platformd/platformd/bucket/internal/precondition"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
	"github.com/platformd/platformd/bucket/internal/writelock"
)

// sequencedChange is one change on its way to Garage.
type sequencedChange struct {
	*sequencer
	x         *exchange
	names     []writelock.Name
	mode      lockMode
	condition precondition.Condition

	// held is nil while the change has no lock.
	held    *lock
	inDoubt bool
	// outcomeUnknown is set from when Garage may get the end of the request, without which it changes nothing, until
	// it is known what became of that.
	outcomeUnknown bool
}

func (c *sequencedChange) run(ctx context.Context) (*http.Response, error) {
	request := c.x.out
	if request.streams() {
		if err := c.prepareStream(ctx); err != nil {
			return nil, err
		}
	}

	// After the commit, a client that hangs up must not end the wait: the lock has to last until Garage has finished.
	untilCommit, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	detach := context.AfterFunc(ctx, cancel)
	defer detach()
	commit := func() error {
		if err := c.lockAndCheck(ctx); err != nil {
			return err
		}
		if err := c.prepareDeletion(ctx); err != nil {
			return err
		}
		if !detach() {
			return ctx.Err()
		}
		c.outcomeUnknown = true
		return nil
	}
	if request.hasBody() {
		request.payload.content = &committingReader{content: request.payload.content, commit: commit}
	} else if err := commit(); err != nil {
		return nil, err
	}

	resp, err := c.s3.do(untilCommit, request)
	if err != nil {
		return nil, err
	}
	reply, err := readReply(resp)
	if err != nil {
		return nil, err
	}
	if c.condition.IsSet() && resp.StatusCode/100 == 2 {
		if err := c.confirmWrite(untilCommit, c.x, resp, c.inDoubt); err != nil {
			c.outcomeUnknown = !isRefusal(err)
			return nil, err
		}
		if c.inDoubt {
			c.held.settle()
		}
	}
	c.outcomeUnknown = resp.StatusCode >= http.StatusInternalServerError || (c.x.op == deleteObjects && failedDeletion.Match(reply))
	return resp, nil
}

// failedDeletion finds an entry of a batch that Garage may or may not have deleted. The batch gets 200 all the same.
var failedDeletion = regexp.MustCompile("<Code>(InternalError|ServiceUnavailable)</Code>")

// prepareStream comes before a body that may take long.
//
// A plain write is locked throughout. Garage dates it by its start, so it would be acknowledged and then dropped if a
// conditional write came in between. A conditional write holds up nobody while it streams, and is checked twice: now, to
// spare the client a futile upload, and at its end.
func (c *sequencedChange) prepareStream(ctx context.Context) error {
	err := c.lockAndCheck(ctx)
	if c.condition.IsSet() {
		c.unlock()
	}
	return err
}

func (c *sequencedChange) lockAndCheck(ctx context.Context) (err error) {
	if c.held == nil {
		if c.held, err = c.locks.acquire(ctx, c.names, c.mode); err != nil {
			return err
		}
	}
	// The wait for the lock may have outlasted the key.
	if err := c.revoked.checkRevoked(c.x.caller.KeyID); err != nil {
		return err
	}
	if !c.condition.IsSet() {
		return nil
	}
	c.inDoubt = c.held.inDoubt()
	object, err := c.readObject(ctx, c.x, c.inDoubt)
	if err != nil {
		return err
	}
	return c.condition.Check(object)
}

// prepareDeletion runs under the lock, so that no conditional write comes between it and the deletion.
func (c *sequencedChange) prepareDeletion(ctx context.Context) error {
	for _, object := range c.x.deleted {
		if err := c.translator.requireVersion(ctx, c.x, object.Key, object.Version, checkDeletedVersion); err != nil {
			return err
		}
	}
	for i, object := range c.x.deleted {
		if !c.locks.wasCutShort(c.names[i]) {
			continue
		}
		// Garage records no deletion of a name that it finds no trace of, and a write that reached only another replica
		// would then come back. An upload is such a trace, and the deletion ends it.
		path := "/" + c.x.target.Bucket + "/" + object.Key
		trace := garageRequest{key: c.x.out.key, method: http.MethodPost, path: path, query: sigv4.Query{{Name: "uploads"}}, payload: noPayload}
		if _, err := c.s3.call(ctx, trace); err != nil {
			return err
		}
	}
	return nil
}

func (c *sequencedChange) unlock() {
	switch {
	case c.held == nil:
	case c.outcomeUnknown:
		c.held.abandon()
	default:
		c.held.release()
	}
	c.held = nil
}

// readReply waits for the end of a reply, which is small, and keeps it in memory.
func readReply(resp *http.Response) ([]byte, error) {
	stream := resp.Body
	defer stream.Close()
	body, err := io.ReadAll(stream)
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}

// committingReader calls commit before it reports the end of the content.
type committingReader struct {
	content io.Reader
	commit  func() error
}

func (r *committingReader) Read(p []byte) (int, error) {
	n, err := r.content.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if err := r.commit(); err != nil {
		// Only a refusal makes upstream break the request off.
		return 0, s3error.From(err)
	}
	return n, io.EOF
}
