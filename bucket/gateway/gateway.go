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
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

// Config is what a gateway needs. Only Metrics, NewVolume, RevokedFile, RevokedWait and PauseFile may be left out.
type Config struct {
	Root accesskey.Root
	// S3Socket and AdminSocket are the Unix sockets that Garage listens on.
	S3Socket, AdminSocket string
	// Volume measures the filesystem that holds Garage's data.
	Volume func() (Volume, error)
	// NewVolume says that Garage has not run on it before, so it holds no write that was cut short.
	NewVolume bool
	// Floor is the free space, in bytes, that writes must leave on every volume.
	Floor int64
	// StallTimeout is how long a client may send or take nothing in mid-transfer.
	StallTimeout time.Duration
	// RevokedFile is where the list of revoked keys outlasts a restart.
	RevokedFile string
	// RevokedWait is how long a new gateway holds requests back, unless a daemon sends that list sooner.
	RevokedWait time.Duration
	// PauseFile is where a sealed pause of writes outlasts a restart. Without it, none can be sealed.
	PauseFile string
	Log       *slog.Logger
	Metrics   prometheus.Registerer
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
	members        *members
	revoked        *revokedKeys
	rekeying       *rekeying
	pause          *pause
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
	revoked := newRevokedKeys(revokedFile(c.RevokedFile), c.RevokedWait, c.Log)
	locks := newLocks(c.NewVolume)
	members := followMembers(client, locks, c.Root, c.Log)
	sequencer := &sequencer{root: c.Root, s3: s3, locks: locks, members: members, translator: translator, revoked: revoked}
	pause := newPause(c.PauseFile)
	admin := &adminAPI{
		token: c.Root.AdminToken(), transport: adminTransport,
		quotas: quotas, disk: disk, names: names, locks: locks, written: written, revoked: revoked, pause: pause,
	}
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
		revoked:        revoked,
		rekeying:       &rekeying{root: c.Root, s3: s3, read: client.Bucket, known: map[accesskey.BucketID]keyCheck{}},
		members:        members,
		pause:          pause,
		writer:         &writer{root: c.Root, s3: s3, sequencer: sequencer, translator: translator, quotas: quotas, disk: disk, written: written},
	}
}

// Ready returns nil if Garage has a layout and a quorum, and the gateway no longer waits for the list of revoked keys.
func (g *Gateway) Ready(ctx context.Context) error {
	if g.revoked.isAwaited(time.Now()) {
		return errors.New("waiting for the daemon to send the list of revoked keys")
	}
	return g.garage.Healthy(ctx)
}

// Close ends the exchange with the other gateways, and drops the idle connections to Garage.
func (g *Gateway) Close() {
	g.members.close()
	g.CloseIdleConnections()
}

// CloseIdleConnections drops those to Garage, which would wait for them when it is told to stop.
func (g *Gateway) CloseIdleConnections() {
	g.s3.close()
	g.adminTransport.CloseIdleConnections()
}
