package gateway

import (
	"context"
	"net/http"
	"strings"

	"github.com/platformd/platformd/bucket/internal/quota"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/shared/accesskey"
)

// remove forwards a deletion with no check for room: deleting is how a full bucket or volume recovers.
func (g *Gateway) remove(ctx context.Context, x *exchange) error {
	defer g.written.record(x.caller.Bucket)
	defer g.quotas.noteDeletion(x.caller.Bucket)
	return g.forward(ctx, x)
}

// write forwards a request that takes room, if the bucket and the volumes have it.
func (g *Gateway) write(ctx context.Context, x *exchange) error {
	size, err := g.sizeOf(ctx, x)
	if err != nil {
		return err
	}
	peers, err := g.disk.awaitSurvey(ctx)
	if err != nil {
		return err
	}
	finishQuota, err := g.reserveQuota(ctx, x, size, peers)
	if err != nil {
		return err
	}
	reservation, err := g.disk.reserve(size, peers)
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
		g.written.record(x.caller.Bucket)
	}()

	upload := &meteredUpload{content: x.out.payload.content, reservation: reservation}
	x.out.payload.content = upload
	resp, err := g.s3.do(ctx, x.out)
	if x.op.uploads() {
		unsent = size - upload.read
		stored = unsent == 0
	}
	if err != nil {
		return err
	}
	defer resp.Body.Close()

	switch resp.StatusCode / 100 {
	case 2:
		if err := g.disk.confirm(); err != nil {
			return err
		}
	case 4:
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
func (g *Gateway) sizeOf(ctx context.Context, x *exchange) (int64, error) {
	switch {
	case x.op.copies():
		return g.pinSource(ctx, x)
	case x.op.uploads():
		return x.out.payload.size, nil
	default:
		return 0, nil
	}
}

func (g *Gateway) reserveQuota(ctx context.Context, x *exchange, size int64, peers quota.Survey) (finish func(stored bool), err error) {
	if x.op.effect == addsMetadata {
		return func(bool) {}, nil
	}
	w := write{
		Write:    quota.Write{Adds: quota.Amount{Bytes: size}, CompletesUpload: x.op == completeUpload},
		bucket:   x.caller.Bucket,
		hasPeers: peers.HasPeers(),
	}
	if x.op.effect == addsObject {
		w.Adds.Count = 1
		w.replaces = func(ctx context.Context) (quota.Amount, error) { return g.sizeOfExisting(ctx, x) }
	}
	return g.quotas.reserve(ctx, w)
}

// sizeOfExisting returns what the object at the request's path takes of the quota.
func (g *Gateway) sizeOfExisting(ctx context.Context, x *exchange) (quota.Amount, error) {
	// A key that only writes may replace an object too.
	req := garageRequest{key: g.root.Internal(x.caller.Bucket, x.caller.Grants|accesskey.Read), path: x.out.path, header: http.Header{}}
	for name, values := range x.out.header {
		if strings.HasPrefix(name, customerKeyPrefix) {
			req.header[name] = values
		}
	}
	status, _, size, err := g.head(ctx, req)
	if err != nil || status != http.StatusOK {
		return quota.Amount{}, err
	}
	return quota.Amount{Bytes: size, Count: 1}, nil
}
