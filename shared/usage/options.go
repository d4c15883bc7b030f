package usage

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
)

// The places that usage can be read from.
const (
	SourceKubelet    = "kubelet"
	SourceProxy      = "proxy"
	SourcePrometheus = "prometheus"
)

// DefaultTimeout limits each read unless --usage-timeout says otherwise.
const DefaultTimeout = 15 * time.Second

// Options say where usage is read, and how often.
type Options struct {
	// Source is one of the Source constants; see [Options.Complete] for the default.
	Source   string
	Interval time.Duration
	// Timeout limits each read.
	Timeout time.Duration
	// MaxAge is the age at which a sample becomes unknown.
	MaxAge time.Duration

	KubeletInsecureTLS bool
	KubeletCAFile      string

	PrometheusURL       string
	PrometheusSelector  string
	PrometheusTokenFile string
	PrometheusCAFile    string
}

// Flags binds the options to flags and gives them their defaults.
func (o *Options) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Source, "usage-source", "", "Where to read volume usage: kubelet, proxy or prometheus (default kubelet in a cluster, proxy outside one)")
	flags.DurationVar(&o.Interval, "usage-interval", 30*time.Second, "Time between two reads of volume usage")
	flags.DurationVar(&o.Timeout, "usage-timeout", DefaultTimeout, "Time limit for one read of a node or of Prometheus")
	flags.DurationVar(&o.MaxAge, "usage-max-age", 5*time.Minute, "Age at which a usage sample counts as unknown")
	flags.BoolVar(&o.KubeletInsecureTLS, "kubelet-insecure-tls", false, "Do not verify kubelets' certificates; whoever can pose as a kubelet then gets a token that may read all nodes' stats")
	flags.StringVar(&o.KubeletCAFile, "kubelet-ca-file", "", "CA bundle that signs kubelets' certificates (default the cluster's CA)")
	flags.StringVar(&o.PrometheusURL, "prometheus-url", "", "Base URL of the Prometheus API, for --usage-source=prometheus")
	flags.StringVar(&o.PrometheusSelector, "prometheus-selector", "", `Label matchers that pick this cluster's series, such as cluster="prod"`)
	flags.StringVar(&o.PrometheusTokenFile, "prometheus-token-file", "", "File that holds a bearer token for Prometheus")
	flags.StringVar(&o.PrometheusCAFile, "prometheus-ca-file", "", "CA bundle that signs Prometheus's certificate (default the system's)")
}

// Complete picks the default source and checks the options.
func (o *Options) Complete(inCluster bool) error {
	if o.Source == "" {
		o.Source = SourceProxy
		if inCluster {
			o.Source = SourceKubelet
		}
	}
	switch {
	case o.Source != SourceKubelet && o.Source != SourceProxy && o.Source != SourcePrometheus:
		return fmt.Errorf("--usage-source is %q; use kubelet, proxy or prometheus", o.Source)
	case o.Interval <= 0 || o.Timeout <= 0:
		return errors.New("--usage-interval and --usage-timeout must be above zero")
	case o.MaxAge <= o.Interval:
		return fmt.Errorf("--usage-max-age (%s) must be longer than --usage-interval (%s), or samples expire between reads", o.MaxAge, o.Interval)
	case o.KubeletInsecureTLS && o.KubeletCAFile != "":
		return errors.New("--kubelet-insecure-tls and --kubelet-ca-file contradict each other; give one")
	case o.Source == SourcePrometheus && o.PrometheusURL == "":
		return errors.New("--usage-source=prometheus needs --prometheus-url")
	case o.Source != SourcePrometheus && o.PrometheusURL != "":
		return errors.New("--prometheus-url has no effect without --usage-source=prometheus")
	}
	return nil
}
