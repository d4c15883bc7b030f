package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/objectnote"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

// exchange is one S3 request on its way through the gateway.
type exchange struct {
	w       http.ResponseWriter
	control *http.ResponseController
	body    *clientBody

	// id is told to the client and logged with a refusal.
	id     string
	target sigv4.Target
	// header has the client's headers, with those of a presigned URL's query.
	header http.Header
	caller caller
	op     operation
	out    garageRequest
	// deleted holds what DeleteObject or DeleteObjects deletes, by the names that Garage reads.
	deleted []deletedObject
	// tags are those that PutObjectTagging sets.
	tags objectnote.Tags
	// mendSuccess, if set, edits a successful reply of Garage before it is relayed.
	mendSuccess func(*http.Response) error
	// status is zero until the reply has begun.
	status int
}

// errReplyBroken means that a reply failed after its status was sent.
var errReplyBroken = errors.New("the reply was cut short")

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, garage.RoutePrefix) {
		g.admin.ServeHTTP(w, r)
		return
	}
	start := time.Now()
	x := &exchange{w: w, control: http.NewResponseController(w), op: operation{name: "Unknown"}}
	x.id = fmt.Sprintf("%016X", rand.Uint64())
	w.Header().Set("X-Amz-Request-Id", x.id)
	x.body = &clientBody{body: r.Body, control: x.control, timeout: g.stallTimeout, ended: r.ContentLength == 0}
	// Without this, net/http would wait for an unread body before it sends a refusal.
	_ = x.control.EnableFullDuplex()

	err := g.prepare(x, r, start)
	if err == nil {
		err = g.serve(r.Context(), x)
	}
	if err != nil && x.status == 0 {
		g.refuse(x, r, err)
	}
	g.metrics.requests.WithLabelValues(x.op.name, strconv.Itoa(x.status)).Inc()
	g.metrics.duration.WithLabelValues(x.op.name).Observe(time.Since(start).Seconds())
	if errors.Is(err, errReplyBroken) {
		// Break the connection. After a normal return, the client would take a chunked reply for complete.
		panic(http.ErrAbortHandler)
	}
	x.body.drain(r)
}

// prepare decides whether the request is allowed, and builds the one for Garage.
func (g *Gateway) prepare(x *exchange, r *http.Request, now time.Time) (err error) {
	if x.target, err = sigv4.ParseTarget(r.RequestURI); err != nil {
		return err
	}
	if err := checkMethod(r.Method, x.target); err != nil {
		return err
	}
	if err := g.identify(x, r, now); err != nil {
		return err
	}
	header, err := x.caller.Headers(r, x.target)
	if err != nil {
		return err
	}
	op, err := classify(r.Method, x.target, header)
	if err != nil {
		return err
	}
	x.op = op
	x.header = header
	// Garage checks the grants too, and it alone checks the bucket.
	if !x.caller.Grants.Has(op.needs) {
		return s3error.AccessDenied("%s needs the grant %q, and this key has %q.", op.name, op.needs, x.caller.Grants)
	}
	x.out = garageRequest{
		key:    g.root.Internal(x.caller.Bucket, x.caller.Grants),
		method: r.Method,
		path:   x.target.Path,
		query:  x.target.Query,
		header: headersForGarage(header),
	}
	x.out.payload, err = openPayload(x.body, r.ContentLength, header, x.caller, op)
	return err
}

func (g *Gateway) serve(ctx context.Context, x *exchange) error {
	if x.op.effect != reads {
		if err := g.pause.beginWrite(time.Now()); err != nil {
			return err
		}
		defer g.pause.endWrite()
	}
	if err := g.rekeying.check(ctx, x); err != nil {
		return err
	}
	if err := g.translator.translate(ctx, x); err != nil {
		return err
	}
	switch x.op {
	case getObject, headObject:
		return g.read(ctx, x)
	case putObject, uploadPart:
		return g.upload(ctx, x)
	case copyObject, uploadPartCopy:
		return g.copy(ctx, x)
	case createUpload:
		return g.beginUpload(ctx, x)
	case completeUpload:
		return g.complete(ctx, x)
	case listParts:
		return g.listParts(ctx, x)
	case getAttributes:
		return g.getAttributes(ctx, x)
	case getTags:
		return g.getTags(ctx, x)
	case putTags, deleteTags:
		return g.writer.sequencer.rewrite(ctx, x, g.retag)
	case deleteObject, deleteObjects, abortUpload, deleteLifecycle:
		return g.writer.remove(ctx, x)
	case putLifecycle:
		return g.writer.write(ctx, x)
	case listBuckets:
		return g.listBuckets(ctx, x)
	case readBucket:
		return g.readBucket(ctx, x)
	case headBucket:
		return g.headBucket(ctx, x)
	case createBucket:
		return x.forward(ctx, g.s3)
	default:
		return s3error.NotImplemented("%s is not supported.", x.op.name)
	}
}

func (g *Gateway) refuse(x *exchange, r *http.Request, err error) {
	const clientHungUp = 499 // nginx's convention
	refused := *s3error.From(err)
	refused.RequestID = x.id
	_, isRefusal := errors.AsType[*s3error.Error](err)
	if r.Context().Err() != nil && !isRefusal {
		// The failure comes from the client's hang-up, so it is neither logged nor counted as a refusal.
		writeXML(x.w, refused.Status, refused)
		x.status = clientHungUp
		return
	}
	// The reply to a HEAD has no body to hold the code.
	x.w.Header().Set(s3error.CodeHeader, refused.Code)
	x.reply(refused.Status, refused)
	g.metrics.refusals.WithLabelValues(refused.Code).Inc()
	// The query stays out of the log: that of a presigned URL is a credential.
	if g.logLimit.Allow() {
		level := slog.LevelInfo
		if refused.Status >= http.StatusServiceUnavailable {
			level = slog.LevelWarn
		}
		const maxBucketName = 63
		bucket := x.target.Bucket[:min(len(x.target.Bucket), maxBucketName)]
		g.log.Log(r.Context(), level, "refused a request", "operation", x.op.name, "bucket", bucket,
			"request", x.id, "key", x.caller.KeyID, "client", r.RemoteAddr, "status", refused.Status, "error", err)
	}
}
