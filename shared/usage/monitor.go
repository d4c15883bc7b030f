package usage

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

// Consumer is who a Monitor works for. Its methods are called from many goroutines.
type Consumer interface {
	// Watches reports whether the claim is of interest. Nodes that hold no such claim are read less often.
	Watches(claim Key) bool
	// Sampled tells that a claim's figures have changed, or that it has lost its last sample.
	Sampled(claim Key)
}

// Nodes is a cache of the cluster's nodes.
type Nodes interface {
	List() []*corev1.Node
	OnChange(func(before, after *corev1.Node)) (stop func())
}

// Monitor keeps the newest sample of every claim. It is a prometheus.Collector of how its reads go.
type Monitor struct {
	options    Options
	consumer   Consumer
	log        *slog.Logger
	readNode   func(context.Context, *corev1.Node) (Report, error)
	prometheus *prometheusSource
	reads      *prometheus.CounterVec

	mu      sync.RWMutex
	claims  map[Key]*claimUsage
	sources map[string]*source
	// unread counts the sources of the start that have yet to be tried; it is -1 before the start.
	unread    int
	seekUntil time.Time
}

// NewMonitor returns a Monitor that has not started. The options must be complete.
func NewMonitor(config *rest.Config, options Options, consumer Consumer, log *slog.Logger) (*Monitor, error) {
	m := newMonitor(options, consumer, log)
	if options.Source == SourcePrometheus {
		var err error
		m.prometheus, err = newPrometheusSource(options)
		return m, err
	}
	kubelets, err := NewKubelets(config, options)
	if err != nil {
		return nil, err
	}
	m.readNode = kubelets.Read
	return m, nil
}

func newMonitor(options Options, consumer Consumer, log *slog.Logger) *Monitor {
	reads := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "platformd_usage_reads_total", Help: "Reads of a kubelet or of Prometheus, by result: OK or the kind of fault.",
	}, []string{"result"})
	for _, result := range []Fault{readOK, Untrusted, Forbidden, Unreachable, BadAnswer} {
		reads.WithLabelValues(string(result))
	}
	return &Monitor{
		options: options, consumer: consumer, log: log, reads: reads,
		claims: map[Key]*claimUsage{}, sources: map[string]*source{}, unread: -1,
	}
}

// Run reads usage until ctx ends. Each node has a goroutine, so one that hangs delays no other.
// With Prometheus as the source, nodes may be nil.
func (m *Monitor) Run(ctx context.Context, nodes Nodes) {
	var polls sync.WaitGroup
	defer polls.Wait()
	// follow starts or updates a source. The caller holds the lock.
	follow := func(name string, read readFunc) {
		if known := m.sources[name]; known != nil {
			known.read = read
		} else if ctx.Err() == nil {
			ctx, stop := context.WithCancel(ctx)
			s := &source{name: name, read: read, stop: stop, wake: make(chan struct{}, 1), initial: m.unread < 0}
			m.sources[name] = s
			polls.Go(func() { m.poll(ctx, s) })
		}
	}
	followNode := func(node *corev1.Node) {
		follow(node.Name, func(ctx context.Context) (Report, error) { return m.readNode(ctx, node) })
	}

	m.mu.Lock()
	m.unread = -1
	if m.prometheus != nil {
		follow(SourcePrometheus, m.prometheus.read)
	} else {
		for _, node := range nodes.List() {
			followNode(node)
		}
	}
	m.unread = len(m.sources)
	m.mu.Unlock()

	if m.prometheus == nil {
		defer nodes.OnChange(func(before, after *corev1.Node) {
			m.mu.Lock()
			defer m.mu.Unlock()
			if after != nil {
				followNode(after)
			} else if s := m.sources[before.Name]; s != nil {
				delete(m.sources, before.Name)
				s.stop()
			}
		})()
	}
	<-ctx.Done()
	// A handler that is still adding a source must finish before the wait begins.
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.sources)
}

// Get returns the claim's newest sample, unless it is too old.
func (m *Monitor) Get(claim Key) (Sample, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	known := m.claims[claim]
	if known == nil {
		return Sample{}, false
	}
	sample := known.newest().sample
	if time.Since(sample.Time) >= m.options.MaxAge {
		return Sample{}, false
	}
	sample.Trend = known.trend()
	return sample, true
}

// Trouble returns the failing read that may be why a claim has no sample: that of the node that last
// reported it or, if none did, of any node. It is nil if all is well.
func (m *Monitor) Trouble(claim Key) *Error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if known := m.claims[claim]; known != nil {
		return known.newest().source.failure
	}
	var first *source
	for _, s := range m.sources {
		if s.failure != nil && (first == nil || s.name < first.name) {
			first = s
		}
	}
	if first == nil {
		return nil
	}
	return first.failure
}

// Warm reports whether every source has been tried once. Until then a missing sample means nothing.
func (m *Monitor) Warm() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.unread == 0
}

// Seek has all nodes read at the full pace for a while. Call it when a watched claim turns out to
// have no sample: its pod may be starting on any node.
func (m *Monitor) Seek() {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if now.After(m.seekUntil) {
		for _, s := range m.sources {
			select {
			case s.wake <- struct{}{}:
			default:
			}
		}
	}
	m.seekUntil = now.Add(seekRounds * m.options.Interval)
}

var failingSources = prometheus.NewDesc("platformd_usage_failing_sources", "Kubelets, or Prometheus servers, whose last read failed.", nil, nil)

// Describe implements prometheus.Collector.
func (m *Monitor) Describe(descriptions chan<- *prometheus.Desc) {
	m.reads.Describe(descriptions)
	descriptions <- failingSources
}

// Collect implements prometheus.Collector.
func (m *Monitor) Collect(metrics chan<- prometheus.Metric) {
	m.reads.Collect(metrics)
	failing := 0
	m.mu.RLock()
	for _, s := range m.sources {
		if s.failure != nil {
			failing++
		}
	}
	m.mu.RUnlock()
	metrics <- prometheus.MustNewConstMetric(failingSources, prometheus.GaugeValue, float64(failing))
}

// asError returns nil only for nil. An error of another type is a bug, such as a panic, and must not pass for a success.
func asError(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok || err == nil {
		return failure
	}
	return &Error{Fault: BadAnswer, Summary: "platformd failed while it read usage", Fix: "see its log", Cause: err}
}
