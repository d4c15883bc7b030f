package gateway

import (
	"context"
	"errors"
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
	root       accesskey.Root
	s3         *upstream
	locks      *locks
	members    *members
	translator *translator
	revoked    *revokedKeys
}

// storedName is the name of the request's object in Garage.
func (x *exchange) storedName() string {
	_, name, _ := strings.Cut(x.out.path[1:], "/")
	return name
}

// lockFor returns what a change must lock. It is nothing for one that replaces and removes no object.
func lockFor(x *exchange, condition precondition.Condition) (names []writelock.Name, mode lockMode) {
	if condition.IsSet() {
		mode = exclusive
	}
	bucket := x.caller.Bucket
	switch x.op {
	// A change of tags ends the uploads that began before it, so it must know of them.
	case putObject, copyObject, createUpload:
		names = append(names, writelock.NameOf(bucket, x.storedName()))
	case completeUpload:
		names = append(names, writelock.NameOf(bucket, x.storedName()), writelock.NameOfUpload(bucket, x.target.Query.Get("uploadId")))
	case abortUpload:
		// In Garage an abort that meets the completion of its upload removes the object.
		names = append(names, writelock.NameOfUpload(bucket, x.target.Query.Get("uploadId")))
		mode = exclusiveIfPossible
	}
	for _, object := range x.deleted {
		names = append(names, writelock.NameOf(bucket, object.Key))
	}
	return names, mode
}

// send is upstream.do for a change. After an *s3error.Error nothing has been stored.
func (s *sequencer) send(ctx context.Context, x *exchange) (*http.Response, error) {
	condition, err := takeCondition(x)
	if err != nil {
		return nil, err
	}
	names, mode := lockFor(x, condition)
	if len(names) == 0 {
		return s.s3.do(ctx, x.out)
	}
	c := &sequencedChange{sequencer: s, x: x, names: names, mode: mode, condition: condition}
	defer c.unlock()
	return c.run(ctx)
}

// rewrite runs a change that reads the object and stores it again, with no other write in between.
func (s *sequencer) rewrite(ctx context.Context, x *exchange, change func(context.Context, *exchange) error) error {
	c := &sequencedChange{sequencer: s, x: x, names: []writelock.Name{writelock.NameOf(x.caller.Bucket, x.storedName())}, mode: exclusive}
	defer c.unlock()
	if err := c.lockAndCheck(ctx); err != nil {
		return err
	}
	if c.held.inDoubt() {
		if err := s.requireLatestIsRead(ctx, x); err != nil {
			return err
		}
	}
	c.outcomeUnknown = true
	err := change(context.WithoutCancel(ctx), x)
	c.outcomeUnknown = err != nil && s3error.From(err).Status >= http.StatusServiceUnavailable
	return err
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*s3error.Error](err)
	return refused
}
