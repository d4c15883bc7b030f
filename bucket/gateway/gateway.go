// Package gateway is the S3 proxy of a store replica, and the only way to its
// Garage. It checks a temporary key's signature, checks a write against the
// bucket's quotas and the volumes' free space, and signs the request again
// with one of the bucket's internal keys.
//
// A request starts in Gateway.ServeHTTP. The signature code is in internal/sigv4, and the decision to admit a write in
// internal/quota. This package gathers the figures for it and talks to Garage.
package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
	"github.com/platformd/platformd/shared/accesskey"
)

// Config is what a gateway needs. Only Metrics may be left out.
type Config struct {
	Root accesskey.Root
	// S3Socket and AdminSocket are the Unix sockets that Garage listens on.
	S3Socket, AdminSocket string
	// Volume measures the filesystem that holds Garage's data.
	Volume func() (Volume, error)
	// Floor is the free space, in bytes, that writes must leave on every volume.
	Floor int64
	// StallTimeout is how long a client may send or take nothing in mid-transfer.
	StallTimeout time.Duration
	Log          *slog.Logger
	Metrics      prometheus.Registerer
}

// Gateway is an http.Handler for HTTP/1.1. It must be given the server's
// requests directly: a ServeMux would rewrite object names that hold "//" or "..".
type Gateway struct {
	root         accesskey.Root
	stallTimeout time.Duration
	log          *slog.Logger
	logLimit     *rate.Limiter
	metrics      metrics

	garage         *garage.Client
	s3             *upstream
	adminTransport *http.Transport
	admin          http.Handler
	translator     *translator
	writer         *writer
}

// New returns a gateway. Garage need not be running yet.
func New(c Config) *Gateway {
	// A client makes one call about buckets at a time. The quotas have a client of their own, so that a usage reading
	// which waits for an unreachable peer holds up no other request. The disk guard needs none: Status has its own queue.
	client := garage.NewLocal(c.AdminSocket, c.Root.AdminToken())
	quotaClient := garage.NewLocal(c.AdminSocket, c.Root.AdminToken())
	adminTransport := garage.SocketTransport(c.AdminSocket)
	s3 := newUpstream(c.S3Socket)

	quotas := newQuotaGuard(quotaClient)
	disk := newDiskGuard(c.Floor, c.Volume, client.Status)
	names := &objectNames{read: client.Bucket, exact: map[accesskey.BucketID]bool{}}
	written := newWriteLog()
	translator := &translator{names: names, garage: client}
	admin := &adminAPI{token: c.Root.AdminToken(), transport: adminTransport, quotas: quotas, disk: disk, names: names, written: written}
	return &Gateway{
		root:           c.Root,
		stallTimeout:   c.StallTimeout,
		log:            c.Log,
		logLimit:       rate.NewLimiter(2, 20),
		metrics:        newMetrics(c.Metrics, disk),
		garage:         client,
		s3:             s3,
		adminTransport: adminTransport,
		admin:          admin.handler(),
		translator:     translator,
		writer:         &writer{root: c.Root, s3: s3, translator: translator, quotas: quotas, disk: disk, written: written},
	}
}

// Ready returns nil if Garage has a layout and a quorum.
func (g *Gateway) Ready(ctx context.Context) error { return g.garage.Healthy(ctx) }

// Close drops the idle connections to Garage.
func (g *Gateway) Close() {
	g.s3.close()
	g.adminTransport.CloseIdleConnections()
}

// exchange is one S3 request on its way through the gateway.
type exchange struct {
	w       http.ResponseWriter
	control *http.ResponseController
	body    *clientBody

	target sigv4.Target
	caller caller
	op     operation
	out    garageRequest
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
	if x.caller, err = authenticate(r, &x.target, g.root, now); err != nil {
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
	if err := g.translator.translate(ctx, x); err != nil {
		return err
	}
	switch {
	case x.op == listBuckets:
		return g.listBuckets(ctx, x)
	case x.op == getObjectTagging:
		return g.emptyTags(ctx, x)
	case x.op.effect == reads:
		return x.forward(ctx, g.s3)
	case x.op.effect == removes:
		return g.writer.remove(ctx, x)
	default:
		return g.writer.write(ctx, x)
	}
}

func (g *Gateway) refuse(x *exchange, r *http.Request, err error) {
	const clientHungUp = 499 // nginx's convention
	refused := s3error.From(err)
	isRefusal := errors.Is(err, refused)
	if r.Context().Err() != nil && !isRefusal {
		// The failure comes from the client's hang-up, so it is neither logged nor counted as a refusal.
		writeXML(x.w, refused.Status, refused)
		x.status = clientHungUp
		return
	}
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
			"key", x.caller.KeyID, "client", r.RemoteAddr, "status", refused.Status, "error", err)
	}
}
