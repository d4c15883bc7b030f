package gateway

import (
	"context"
	"net/http"
	"strings"

	"github.com/platformd/platformd/bucket/internal/quota"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/shared/accesskey"
)

// writer serves the requests that change a bucket, and keeps the account of the room that they take.
type writer struct {
	root       accesskey.Root
	s3         *upstream
	sequencer  *sequencer
	translator *translator
	quotas     *quotaGuard
	disk       *diskGuard
	written    *writeLog
}

// remove forwards a deletion with no check for room: deleting is how a full bucket or volume recovers.
func (w *writer) remove(ctx context.Context, x *exchange) error {
	defer w.written.record(x.caller.Bucket)
	defer w.quotas.noteDeletion(x.caller.Bucket)
	resp, err := w.sequencer.send(ctx, x)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return x.relay(resp)
}

// write forwards a request that takes room, if the bucket and the volumes have it.
func (w *writer) write(ctx context.Context, x *exchange) error {
	size, err := w.sizeOf(ctx, x)
	if err != nil {
		return err
	}
	peers, err := w.disk.awaitSurvey(ctx)
	if err != nil {
		return err
	}
	finishQuota, err := w.reserveQuota(ctx, x, size, peers)
	if err != nil {
		return err
	}
	reservation, err := w.disk.reserve(size, peers)
	if err != nil {
		finishQuota(false)
		return err
	}

	// Unless it is known otherwise, all of it counts as written.
	stored := true
	var unsent int64
	defer func() {
		reservation.release(unsent)
		finishQuota(stored)
		w.written.record(x.caller.Bucket)
	}()

	upload := &meteredUpload{content: x.out.payload.content, reservation: reservation}
	x.out.payload.content = upload
	resp, err := w.sequencer.send(ctx, x)
	if x.op.uploads() {
		unsent = size - upload.read
		stored = unsent == 0
	}
	if isRefusal(err) {
		stored = false
		// Garage keeps what was streamed to it for some minutes.
		if !x.out.streams() {
			unsent = size
		}
	}
	if err != nil {
		return err
	}
	defer resp.Body.Close()

	switch resp.StatusCode / 100 {
	case 2: // Garage acknowledges a write even if the volume is full.
		if err := w.disk.confirm(); err != nil {
			return err
		}
	case 4: // Garage has refused it. After a 5xx, it may or may not be stored.
		stored = false
		if x.op.copies() {
			unsent = size
			if resp.StatusCode == http.StatusPreconditionFailed {
				return s3error.SlowDown("The source changed while it was being copied. Try again.")
			}
		}
	}
	return x.relay(resp)
}

// sizeOf returns how many bytes of object data the request stores.
func (w *writer) sizeOf(ctx context.Context, x *exchange) (int64, error) {
	switch {
	case x.op.copies():
		return w.pinSource(ctx, x)
	case x.op.uploads():
		return x.out.payload.size, nil
	default:
		return 0, nil
	}
}

func (w *writer) reserveQuota(ctx context.Context, x *exchange, size int64, peers quota.Survey) (finish func(stored bool), err error) {
	if x.op.effect == addsMetadata {
		return func(bool) {}, nil
	}
	request := write{
		Write:    quota.Write{Adds: quota.Amount{Bytes: size}, CompletesUpload: x.op == completeUpload},
		bucket:   x.caller.Bucket,
		hasPeers: peers.HasPeers(),
	}
	if x.op.effect == addsObject {
		request.Adds.Count = 1
		request.replaces = func(ctx context.Context) (quota.Amount, error) { return w.sizeOfExisting(ctx, x) }
	}
	return w.quotas.reserve(ctx, request)
}

// sizeOfExisting returns what the object at the request's path takes of the quota.
func (w *writer) sizeOfExisting(ctx context.Context, x *exchange) (quota.Amount, error) {
	// A key that only writes may replace an object too.
	req := garageRequest{key: w.root.Internal(x.caller.Bucket, x.caller.Grants|accesskey.Read), path: x.out.path, header: http.Header{}}
	for name, values := range x.out.header {
		if strings.HasPrefix(name, customerKeyPrefix) {
			req.header[name] = values
		}
	}
	status, _, size, err := w.s3.head(ctx, req)
	if err != nil || status != http.StatusOK {
		return quota.Amount{}, err
	}
	return quota.Amount{Bytes: size, Count: 1}, nil
}
