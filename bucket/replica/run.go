package replica

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/platformd/platformd/bucket/gateway"
)

const (
	drainTimeout      = 20 * time.Second
	garageStopTimeout = 8 * time.Second
	// revokedWait gives a daemon time to learn of a new pod and send it the revoked keys. It is also how much later a pod
	// starts to serve while no daemon runs.
	revokedWait = 10 * time.Second
	// StopTime is the most that a replica takes to stop, after its shutdown delay.
	StopTime = drainTimeout + garageStopTimeout + 2*time.Second
)

var errRootChanged = errors.New("the root secret changed; exiting, to start again with the new one")

func (o options) run(ctx context.Context, log *slog.Logger) error {
	root, err := o.readRoot()
	if err != nil {
		return err
	}
	certificate, err := loadCertificate(o.tls, log)
	if err != nil {
		return err
	}
	if err := o.checkIsolation(time.Now()); err != nil {
		return err
	}
	newVolume := isNewVolume(o.data)
	if err := errors.Join(prepareVolume(o.data, o.factor), o.writeConfig()); err != nil {
		return err
	}
	keeper, err := o.newKeeper(root, log)
	if err != nil {
		return err
	}
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s3Gateway := gateway.New(gateway.Config{
		Root:         root,
		S3Socket:     o.s3Socket(),
		AdminSocket:  o.adminSocket(),
		Volume:       func() (gateway.Volume, error) { return gateway.MeasureVolume(o.data) },
		NewVolume:    newVolume,
		Floor:        o.floor,
		StallTimeout: o.stallTimeout,
		RevokedFile:  filepath.Join(o.data, "revoked.json"),
		RevokedWait:  revokedWait,
		PauseFile:    pauseFile(o.data),
		Log:          log,
		Metrics:      metrics,
	})
	defer s3Gateway.Close()
	health := healthServer(s3Gateway, keeper, metrics)
	health.Addr = o.listenOn(HealthPort)
	defer health.Close()
	s3 := s3Server(keeper.withRoutes(s3Gateway, root), func(hello *tls.ClientHelloInfo) *tls.Certificate {
		return cmp.Or(s3Gateway.PeerCertificate(hello), certificate.current.Load())
	}, log)
	s3.Addr = o.listenOn(GatewayPort)
	defer s3.Close()

	// Garage outlives ctx, to serve the requests that drain.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer stop()
	defer s3Gateway.CloseIdleConnections()
	// An errgroup does not fit: the first error must end the run at once, and the servers stop only when they are closed.
	failed := make(chan error, 5)
	tasks.Go(func() { failed <- o.superviseGarage(running, root, keeper) })
	tasks.Go(func() { failed <- o.followSecrets(running, root, certificate) })
	tasks.Go(func() { failed <- o.watchIsolation(running, root) })
	go func() { failed <- s3.ListenAndServeTLS("", "") }()
	go func() { failed <- health.ListenAndServe() }()
	log.Info("Started", "address", o.address, "replicationFactor", o.factor)

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// Clients move to other replicas as their next replies close their connections.
	s3.SetKeepAlivesEnabled(false)
	time.Sleep(o.shutdownDelay)
	drain, cancel := context.WithTimeout(running, drainTimeout)
	defer cancel()
	_ = s3.Shutdown(drain) // The deferred Close cuts off the requests that take longer.
	return nil
}

// listenOn takes every address, because port-forward reaches a pod on localhost. Replicas on loopback addresses, as in
// the sandbox, share one host, so each takes only its own.
func (o options) listenOn(port uint16) string {
	if o.address.IsLoopback() {
		return netip.AddrPortFrom(o.address, port).String()
	}
	return ":" + strconv.Itoa(int(port))
}

func s3Server(handler http.Handler, certificateFor func(*tls.ClientHelloInfo) *tls.Certificate, log *slog.Logger) *http.Server {
	getCertificate := func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return certificateFor(hello), nil }
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler:                      handler,
		Protocols:                    &protocols,
		TLSConfig:                    &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: getCertificate, DynamicRecordSizingDisabled: true},
		ReadHeaderTimeout:            30 * time.Second,
		IdleTimeout:                  5 * time.Minute,
		MaxHeaderBytes:               64 << 10,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     slog.NewLogLogger(log.Handler(), slog.LevelDebug), // Any client can cause a failed handshake.
	}
}

func healthServer(s3Gateway *gateway.Gateway, keeper *keeper, metrics prometheus.Gatherer) *http.Server {
	mux := http.NewServeMux()
	// Liveness is that of this process alone. A probe cannot tell a busy Garage from a frozen one, and the watchdog can.
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := cmp.Or(keeper.damageError(), s3Gateway.Ready(r.Context())); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	// A series of another Garage release that does not parse must not take the gateway's own away.
	all := prometheus.Gatherers{metrics, keeper.metrics}
	mux.Handle("GET /metrics", promhttp.HandlerFor(all, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	return &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
}
