package daemon

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

const firstContactTimeout = 10 * time.Second

// Run runs parts until ctx ends or the Lease is lost or handed over. It logs to out.
func Run(ctx context.Context, config *rest.Config, options Options, out io.Writer, parts ...Part) error {
	if err := options.validate(); err != nil {
		return err
	}

	// Caches and events outlive ctx, to serve the tasks while they drain.
	process, exit := context.WithCancel(context.WithoutCancel(ctx))
	defer exit()
	stopEarly := context.AfterFunc(ctx, exit)

	log, err := options.logger(logUntilExit{out: out, exited: process.Done()})
	if err != nil {
		return err
	}
	klog.SetSlogLogger(log)

	metrics := prometheus.NewRegistry()
	rt, err := newRuntime(process, config, options, metrics, log)
	if err != nil {
		return err
	}
	probes, err := serveProbes(options, metrics, log)
	if err != nil {
		return err
	}
	defer func() { _ = probes.server.Close() }()

	election, err := setUp(process, rt, options, parts)
	if !stopEarly() {
		return nil
	}
	if err != nil {
		return err
	}
	debug.FreeOSMemory() // The first lists are the peak, and would stay resident for minutes.
	tuneGC()
	go manageMemory(process)
	probes.checks.Store(&rt.checks)
	defer context.AfterFunc(ctx, func() { probes.checks.Store(nil) })()
	log.Info("Started", "version", options.Version, "parts", strings.Join(names(parts), ","))

	serving, stopServing := context.WithCancel(ctx)
	var common sync.WaitGroup
	common.Go(func() { runTasks(serving, rt.commonTasks) })
	defer common.Wait()
	defer stopServing()
	if election == nil {
		<-ctx.Done()
		return nil
	}
	return election.run(ctx)
}

// logUntilExit drops what is logged once the process is exiting. client-go reports a watch that was stopped as a failure,
// which would bury the real cause of the exit.
type logUntilExit struct {
	out    io.Writer
	exited <-chan struct{}
}

func (l logUntilExit) Write(line []byte) (int, error) {
	select {
	case <-l.exited:
		return len(line), nil
	default:
		return l.out.Write(line)
	}
}

// setUp returns no election if no part needs a leader: such a process must not
// take the Lease from one that does.
func setUp(ctx context.Context, rt *Runtime, options Options, parts []Part) (*election, error) {
	contact, cancel := context.WithTimeout(ctx, firstContactTimeout)
	defer cancel()
	if err := rt.Kube.Discovery().RESTClient().Get().AbsPath("/api").Do(contact).Error(); err != nil {
		return nil, kube.Explain(err, schema.GroupResource{Resource: "core"})
	}
	self := candidate{Leader: Leader{Identity: rt.Identity, Parts: names(parts)}}
	for _, part := range parts {
		own := *rt
		own.Log = rt.Log.With("part", part.Name())
		tasksBefore := len(rt.leaderTasks)
		if err := part.Setup(ctx, &own); err != nil {
			return nil, fmt.Errorf("%s: %w", part.Name(), err)
		}
		if len(rt.leaderTasks) > tasksBefore {
			self.LeaderParts = append(self.LeaderParts, part.Name())
		}
	}
	metrics := newElectionMetrics(rt.Metrics)
	if len(self.LeaderParts) == 0 {
		return nil, nil
	}
	return newElection(ctx, rt, options.LeaseDuration, self, metrics)
}

func newRuntime(ctx context.Context, config *rest.Config, options Options, metrics *prometheus.Registry, log *slog.Logger) (*Runtime, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fencedTransport{next} })
	protobuf := rest.CopyConfig(config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	protobuf.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	client, err := kubernetes.NewForConfig(protobuf)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig is not usable: %w", err)
	}

	events := record.NewBroadcaster(record.WithContext(ctx))
	events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})

	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "platformd_build_info", Help: "Always 1. The label gives the version.",
	}, []string{"version"}).WithLabelValues(options.Version).Set(1)

	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	return &Runtime{
		Config:    config,
		Kube:      client,
		Namespace: options.Namespace,
		InCluster: options.InCluster,
		Identity:  host + "_" + strings.ToLower(rand.Text()[:8]),
		Version:   options.Version,
		Log:       log,
		Metrics:   metrics,
		Events:    events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: Name}),
		Clock:     clock.RealClock{},
		registry:  &registry{loops: loop.NewMetrics(metrics), caches: map[cacheKey]any{}},
	}, nil
}

func names(parts []Part) []string {
	list := make([]string, len(parts))
	for i, part := range parts {
		list[i] = part.Name()
	}
	return list
}
