package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/platformd/platformd/bucket/internal/precondition"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/writelock"
	"github.com/platformd/platformd/shared/accesskey"
)

// sequencer sends a change to Garage under a lock on the objects that it concerns, so that no other write comes between
// the check of a condition and the write that depends on it.
type sequencer struct {
	root    accesskey.Root
	s3      *upstream
	locks   *locks
	members *members
}

// storedName is the name of the request's object in Garage.
func (x *exchange) storedName() string {
	_, name, _ := strings.Cut(x.out.path[1:], "/")
	return name
}

// changedNames returns the objects that a request can replace or remove.
func changedNames(x *exchange) (names []writelock.Name) {
	var objects []string
	switch x.op {
	// An abort that meets the completion of its upload removes the object.
	case putObject, copyObject, completeUpload, abortUpload, deleteObject:
		objects = []string{x.storedName()}
	case deleteObjects:
		objects = x.batch
	}
	for _, object := range objects {
		names = append(names, writelock.NameOf(x.caller.Bucket, object))
	}
	return names
}

// send is upstream.do for a change. After an *s3error.Error nothing has been stored.
func (s *sequencer) send(ctx context.Context, x *exchange) (*http.Response, error) {
	names := changedNames(x)
	if len(names) == 0 {
		return s.s3.do(ctx, x.out)
	}
	condition, err := takeCondition(x)
	if err != nil {
		return nil, err
	}
	c := &sequencedChange{sequencer: s, x: x, names: names, condition: condition}
	outcomeKnown := false
	defer func() { c.unlock(outcomeKnown) }()
	resp, err := c.run(ctx)
	outcomeKnown = isRefusal(err) || (err == nil && resp.StatusCode < http.StatusInternalServerError)
	return resp, err
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*s3error.Error](err)
	return refused
}

// sequencedChange is one change on its way to Garage.
type sequencedChange struct {
	*sequencer
	x         *exchange
	names     []writelock.Name
	condition precondition.Condition

	// held is nil while the change has no lock.
	held    *lock
	inDoubt bool
	// committed is set once Garage may get the end of the request, without which it changes nothing.
	committed bool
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
		if !detach() {
			return ctx.Err()
		}
		c.committed = true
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
	if err := readReply(resp); err != nil {
		return nil, err
	}
	if !c.condition.IsSet() || resp.StatusCode/100 != 2 {
		return resp, nil
	}
	if err := c.confirmWrite(untilCommit, c.x, resp, c.inDoubt); err != nil {
		return nil, err
	}
	if c.inDoubt {
		c.held.settle()
	}
	return resp, nil
}

// prepareStream comes before a body that may take long.
//
// A plain write is locked throughout. Garage dates it by its start, so it would be acknowledged and then dropped if a
// conditional write came in between. A conditional write holds up nobody while it streams, and is checked twice: now, to
// spare the client a futile upload, and at its end.
func (c *sequencedChange) prepareStream(ctx context.Context) error {
	err := c.lockAndCheck(ctx)
	if c.condition.IsSet() {
		c.unlock(true)
	}
	return err
}

func (c *sequencedChange) lockAndCheck(ctx context.Context) (err error) {
	if c.held == nil {
		if c.held, err = c.locks.acquire(ctx, c.names, c.condition.IsSet()); err != nil {
			return err
		}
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

func (c *sequencedChange) unlock(outcomeKnown bool) {
	switch {
	case c.held == nil:
	case c.committed && !outcomeKnown:
		c.held.abandon()
	default:
		c.held.release()
	}
	c.held = nil
}

// readReply waits for the end of a reply, which is small, and keeps it in memory.
func readReply(resp *http.Response) error {
	stream := resp.Body
	defer stream.Close()
	body, err := io.ReadAll(stream)
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return err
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

// rewrite runs a change that reads the object and stores it again, with no other write in between.
func (s *sequencer) rewrite(ctx context.Context, x *exchange, change func(context.Context, *exchange) error) error {
	held, err := s.locks.acquire(ctx, []writelock.Name{writelock.NameOf(x.caller.Bucket, x.storedName())}, true)
	if err != nil {
		return err
	}
	c := &sequencedChange{held: held}
	outcomeKnown := false
	defer func() { c.unlock(outcomeKnown) }()
	if held.inDoubt() {
		if err := s.requireLatestIsRead(ctx, x); err != nil {
			return err
		}
	}
	c.committed = true
	err = change(context.WithoutCancel(ctx), x)
	outcomeKnown = err == nil || (isRefusal(err) && s3error.From(err).Status < http.StatusInternalServerError)
	return err
}
