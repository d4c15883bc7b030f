package gateway

import (
	"context"
	"net/http"
	"strings"

	"github.com/platformd/platformd/shared/accesskey"
)

// remove is never held back: deleting is how a full bucket or volume recovers.
func (g *Gateway) remove(ctx context.Context, x *exchange) error {
	defer g.written.record(x.caller.Bucket)
	defer g.quotas.freed(x.caller.Bucket)
	return g.forward(ctx, x)
}

// write forwards a request that takes room, if the bucket and the volumes have it.
func (g *Gateway) write(ctx context.Context, x *exchange) error {
	size, err := g.sizeOf(ctx, x)
	if err != nil {
		return err
	}
	peers, err := g.disk.peers(ctx)
	if err != nil {
		return err
	}
	settle, err := g.reserveQuota(ctx, x, size, peers)
	if err != nil {
		return err
	}
	claim, err := g.disk.reserve(size, peers)
	if err != nil {
		settle(false)
		return err
	}

	// Unless it is known otherwise, all of it counts as written.
	stored, unsent := true, int64(0)
	defer func() {
		claim.end(unsent)
		settle(stored)
		g.written.record(x.caller.Bucket)
	}()

	upload := &meter{content: x.out.payload.content, claim: claim}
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
				return slowDown("The source changed while it was being copied. Try again.")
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

func (g *Gateway) reserveQuota(ctx context.Context, x *exchange, size int64, peers survey) (settle func(stored bool), err error) {
	if x.op.effect == addsMetadata {
		return func(bool) {}, nil
	}
	w := write{
		bucket:    x.caller.Bucket,
		adds:      amount{bytes: size},
		completes: x.op == completeUpload,
		hasPeers:  peers.gateways > 1,
	}
	if x.op.effect == addsObject {
		w.adds.count = 1
		w.replaces = func(ctx context.Context) (amount, error) { return g.existing(ctx, x) }
	}
	return g.quotas.reserve(ctx, w)
}

// existing returns what the object at the request's path takes of the quota.
func (g *Gateway) existing(ctx context.Context, x *exchange) (amount, error) {
	// A key that only writes may replace an object too.
	req := garageRequest{key: g.root.Internal(x.caller.Bucket, x.caller.Grants|accesskey.Read), path: x.out.path, header: http.Header{}}
	for name, values := range x.out.header {
		if strings.HasPrefix(name, customerKeyPrefix) {
			req.header[name] = values
		}
	}
	status, _, size, err := g.head(ctx, req)
	if err != nil || status != http.StatusOK {
		return amount{}, err
	}
	return amount{bytes: size, count: 1}, nil
}
