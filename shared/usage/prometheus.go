package usage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/client-go/transport"
)

const (
	seriesPrefix = "kubelet_volume_stats_"
	// figureLabel is added by the query, to say which figure a series holds.
	figureLabel = "platformd_figure"
)

// The figures of a sample. All but scrapeTime end the name of a kubelet's metric.
const (
	capacityBytes  = "capacity_bytes"
	usedBytes      = "used_bytes"
	availableBytes = "available_bytes"
	inodes         = "inodes"
	inodesUsed     = "inodes_used"
	scrapeTime     = "scrape_time"
)

// prometheusSource reads the kubelets' volume series from a Prometheus-compatible query API.
//
// It does not use client_golang's query client, which holds the whole answer in memory several times over: for 5,000
// claims that takes about 50 MiB, and streaming about 4.
type prometheusSource struct {
	endpoint endpoint
	// address is the URL of the query.
	address string
}

func newPrometheusSource(options Options) (*prometheusSource, error) {
	base, err := url.Parse(options.PrometheusURL)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("--prometheus-url must look like http://prometheus.monitoring:9090")
	}
	roundTripper, err := transport.New(&transport.Config{
		TLS:             transport.TLSConfig{CAFile: options.PrometheusCAFile},
		BearerTokenFile: options.PrometheusTokenFile,
	})
	if err != nil {
		return nil, fmt.Errorf("check --prometheus-ca-file and --prometheus-token-file: %w", err)
	}
	address := base.JoinPath("api/v1/query")
	parameters := address.Query()
	parameters.Set("query", usageQuery(strings.Trim(options.PrometheusSelector, "{} ")))
	address.RawQuery = parameters.Encode()
	return &prometheusSource{
		endpoint: endpoint{
			client: newClient(roundTripper, options.Timeout),
			name:   "Prometheus at " + base.Host,
			fixes: map[Fault]string{
				Untrusted:   "name its CA with --prometheus-ca-file",
				Forbidden:   "give a token that may query with --prometheus-token-file",
				Unreachable: "check --prometheus-url",
				BadAnswer:   "check --prometheus-url and --prometheus-selector",
			},
		},
		address: address.String(),
	}, nil
}

// usageQuery asks for all figures at once, so that no scrape can land between two of them. It names each metric in full,
// because Google's managed Prometheus refuses a regular expression for a name. `or` ignores names and would drop all
// figures but the first, so each gets a label of its own.
func usageQuery(selector string) string {
	metric := func(figure string) string { return seriesPrefix + figure + "{" + selector + "}" }
	labelled := func(expression, figure string) string {
		return fmt.Sprintf(`label_replace(%s, %q, %q, "", "")`, expression, figureLabel, figure)
	}
	// A result carries the time of the query, so that of the scrape is a figure too.
	terms := []string{labelled("timestamp("+metric(capacityBytes)+")", scrapeTime)}
	for _, figure := range []string{capacityBytes, usedBytes, availableBytes, inodes, inodesUsed} {
		terms = append(terms, labelled(metric(figure), figure))
	}
	return strings.Join(terms, " or ")
}

// originOf is the same for all figures of one claim from one kubelet, so that those of two are never mixed.
func originOf(labels model.Metric) uint64 {
	return model.SignatureWithoutLabels(labels, map[model.LabelName]struct{}{model.MetricNameLabel: {}, figureLabel: {}})
}

func claimOf(labels model.Metric) Key {
	// A scrape that does not honour the kubelet's labels renames this one.
	namespace := cmp.Or(labels["exported_namespace"], labels["namespace"])
	return Key{Namespace: string(namespace), Name: string(labels["persistentvolumeclaim"])}
}

// figures gathers samples from several series each, by their origin.
type figures map[uint64]*partialSample

// partialSample has -1 for the used or available bytes that have not come.
type partialSample struct {
	Sample
	claim Key
}

func (f figures) add(series model.Sample) {
	value := float64(series.Value)
	if math.IsNaN(value) || value < 0 {
		return
	}
	n := int64(math.MaxInt64)
	if value < math.MaxInt64 {
		n = int64(value)
	}
	origin := originOf(series.Metric)
	if f[origin] == nil {
		f[origin] = &partialSample{Sample{Used: -1, Available: -1}, claimOf(series.Metric)}
	}
	switch sample := f[origin]; series.Metric[figureLabel] {
	case capacityBytes:
		sample.Capacity = n
	case usedBytes:
		sample.Used = n
	case availableBytes:
		sample.Available = n
	case inodes:
		sample.Inodes = n
	case inodesUsed:
		sample.InodesUsed = n
	case scrapeTime:
		sample.Time = time.UnixMilli(int64(math.Round(value * 1000)))
	}
}

func (p *prometheusSource) read(ctx context.Context) (Report, error) {
	gathered := figures{}
	skew, err := p.endpoint.get(ctx, p.address, func(body io.Reader) error {
		return eachElement(json.NewDecoder(body), []string{"data", "result"}, gathered.add)
	})
	if err != nil {
		return Report{}, err
	}
	report := Report{Samples: map[Key]Sample{}}
	report.setSkew(skew)
	for _, sample := range gathered {
		if sample.Time.IsZero() || sample.Capacity == 0 || sample.Used < 0 {
			continue
		}
		if sample.Available < 0 {
			sample.Available = max(sample.Capacity-sample.Used, 0)
		}
		report.add(sample.claim, sample.Sample)
	}
	return report, nil
}
