package replica

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/singleflight"

	"github.com/platformd/platformd/bucket/garage"
)

const (
	// scrapeWait is how long a scrape waits for Garage. The gateway's own series must not depend on it.
	scrapeWait = 3 * time.Second
	// metricsTimeout allows for counting the rows of large tables.
	metricsTimeout = 2 * time.Minute
)

// families are metrics by their names.
type families map[string]*dto.MetricFamily

// value returns that of a counter or a gauge without labels. A counter is absent until it has counted something.
func (f families) value(name string) int64 {
	var sum float64
	for _, series := range f[name].GetMetric() {
		sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
	}
	return int64(sum)
}

// garageMetrics is a prometheus.Gatherer of Garage's own metrics, under their own names. Garage counts the rows of every
// table for a reading, and anyone may scrape, so a reading is used for ten times as long as it took.
type garageMetrics struct {
	client  *garage.Client
	reading singleflight.Group

	mu         sync.Mutex
	last       []byte
	freshUntil time.Time
}

// read always asks Garage.
func (m *garageMetrics) read(ctx context.Context) (families, error) {
	began := time.Now()
	text, err := m.client.MetricsText(ctx)
	m.mu.Lock()
	m.last = text
	m.freshUntil = time.Now().Add(restAfter(began, time.Second))
	if err != nil {
		m.freshUntil = time.Time{}
	}
	m.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return parseMetrics(text)
}

func parseMetrics(text []byte) (families, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	parsed, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("garage metrics: %w", err)
	}
	return parsed, nil
}

func (m *garageMetrics) cached() (text []byte, fresh bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last, time.Now().Before(m.freshUntil)
}

// Gather returns the last reading if Garage is slow, and nothing if it is down.
func (m *garageMetrics) Gather() ([]*dto.MetricFamily, error) {
	if _, fresh := m.cached(); !fresh {
		select {
		case <-time.After(scrapeWait):
		case <-m.reading.DoChan("", func() (any, error) {
			ctx, cancel := context.WithTimeout(context.Background(), metricsTimeout)
			defer cancel()
			return m.read(ctx)
		}):
		}
	}
	// Each scrape gets families of its own, since the caller sorts them in place.
	text, _ := m.cached()
	parsed, err := parseMetrics(text)
	return slices.Collect(maps.Values(parsed)), err
}
