// Package sts exchanges a ServiceAccount token for a temporary S3 key, in the protocol of AWS's
// AssumeRoleWithWebIdentity. It also revokes keys, in their ledgers. It runs on every replica, and never calls the store.
package sts

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/ledger"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/pki"
)

const serviceName = "system-s3-sts"

// Part is the sts part of the daemon.
type Part struct {
	listen     string
	endpoint   endpoint
	limits     keyLimits
	autoRevoke bool
	recheck    time.Duration
}

// NewPart returns the part.
func NewPart() *Part { return &Part{} }

// Name implements daemon.Part.
func (*Part) Name() string { return "sts" }

// Flags implements daemon.Part.
func (p *Part) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&p.listen, "sts-listen", ":8443", "Address that STS serves HTTPS on")
	flags.Var(&p.endpoint, "sts-endpoint", "URL of STS that is published to clients and named in its certificate (default https://"+serviceName+".<namespace>.svc)")
	flags.IntVar(&p.limits.standard, "max-live-keys", 50, "Most unexpired keys that one bucket may have")
	flags.IntVar(&p.limits.ceiling, "max-live-keys-ceiling", 500, "Highest limit that a bucket's annotation "+v1alpha1.MaxLiveKeysAnnotation+" may set, if that is above --max-live-keys")
	flags.BoolVar(&p.autoRevoke, "auto-revoke", true, "Revoke the keys of an account that loses its grant or is deleted")
	flags.DurationVar(&p.recheck, "auto-revoke-interval", 5*time.Minute, "Most time between two reviews of a key's grants; a change of RBAC starts one at once")
}

// Endpoint is the published URL of the STS.
func (p *Part) Endpoint(namespace string) string {
	return cmp.Or(p.endpoint.url, "https://"+serviceName+"."+namespace+".svc")
}

// Setup implements daemon.Part.
func (p *Part) Setup(ctx context.Context, rt *daemon.Runtime) error {
	if err := p.limits.validate(); err != nil {
		return err
	}
	if p.recheck < time.Second {
		return fmt.Errorf("--auto-revoke-interval is %s; set at least 1s", p.recheck)
	}
	client, err := ownConnection(rt.Config)
	if err != nil {
		return err
	}
	known, err := watchBuckets(ctx, rt, client)
	if err != nil {
		return err
	}
	keys, err := pki.Start(ctx, rt)
	if err != nil {
		return err
	}
	all, err := p.watchLedgers(ctx, rt, known.cached, keys)
	if err != nil {
		return err
	}
	known.cached.OnChange(p.limits.warnOfAnnotation(rt.Events))
	handler := &exchange{
		kube:    client,
		buckets: known,
		ledger:  ledger.NewWriter(client.CoreV1().ConfigMaps(rt.Namespace), p.limits.standard, rt.Clock),
		root:    keys.Root,
		limiter: newLimiter(),
		clock:   rt.Clock,
		log:     rt.Log,
		metrics: newRequestMetrics(rt.Metrics),

		limits:      p.limits,
		pods:        &podSurveyor{pods: client.CoreV1(), liveKeys: all.liveKeys, clock: rt.Clock, log: rt.Log, surveys: lru.New(maxSurveys)},
		revocations: &revocationLog{log: rt.Log, events: rt.Events, buckets: known.cached, count: newRevokedKeysCounter(rt.Metrics)},
	}
	if p.autoRevoke {
		handler.accounts, err = startRechecks(ctx, rt, &rechecker{
			ledgers:     all,
			writer:      handler.ledger,
			kube:        client,
			revocations: handler.revocations,
			interval:    p.recheck,
			deniedSince: map[loop.Key]map[string]time.Time{},
		})
		if err != nil {
			return err
		}
	}
	cert := &certificate{keys: keys, hosts: p.hosts(rt.Namespace), clock: rt.Clock}
	rt.OnEveryReplica("sts-certificate", cert.keepFresh)

	// Listening here makes a busy port an error at start. The task listens anew only if serving has failed.
	listener, err := net.Listen("tcp", p.listen)
	if err != nil {
		return fmt.Errorf("STS cannot listen; choose another --sts-listen: %w", err)
	}
	address := listener.Addr().String()
	rt.OnEveryReplica("sts", func(ctx context.Context) (err error) {
		if listener == nil {
			if listener, err = net.Listen("tcp", address); err != nil {
				return err
			}
		}
		defer func() { listener = nil }()
		rt.Log.Info("Serving STS", "address", address, "endpoint", p.Endpoint(rt.Namespace))
		return serve(ctx, listener, handler, cert, rt.Log)
	})
	return nil
}

// ownConnection returns a client that shares no connection with the rest of the daemon, so that callers of STS cannot
// queue ahead of the Lease. client-go pools connections unless a configuration has its own dialer.
func ownConnection(config *rest.Config) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.ContentType = "application/vnd.kubernetes.protobuf"
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	}
	return kubernetes.NewForConfig(config)
}

func watchBuckets(ctx context.Context, rt *daemon.Runtime, client kubernetes.Interface) (b *buckets, err error) {
	b = &buckets{namespaces: client.CoreV1().Namespaces()}
	if b.client, err = kube.NewClient[*v1alpha1.SystemBucket](rt.Config, v1alpha1.SystemBuckets); err != nil {
		return nil, err
	}
	if b.cached, err = daemon.Watch[*v1alpha1.SystemBucket](ctx, rt, v1alpha1.SystemBuckets, kube.Scope{}); err != nil {
		return nil, err
	}
	b.cachedNamespaces, err = daemon.Watch[*corev1.Namespace](ctx, rt, corev1.SchemeGroupVersion.WithResource("namespaces"),
		kube.Scope{Labels: v1alpha1.NamespaceSelector})
	return b, err
}

func (p *Part) watchLedgers(ctx context.Context, rt *daemon.Runtime, buckets *kube.Cache[*v1alpha1.SystemBucket], keys *pki.Keeper) (*ledgers, error) {
	cached, err := daemon.Watch[*corev1.ConfigMap](ctx, rt, corev1.SchemeGroupVersion.WithResource("configmaps"),
		kube.Scope{Namespace: rt.Namespace, Labels: ledger.Label})
	if err != nil {
		return nil, err
	}
	all := &ledgers{
		namespace:  rt.Namespace,
		cached:     cached,
		configMaps: rt.Kube.CoreV1().ConfigMaps(rt.Namespace),
		buckets:    buckets,
		root:       keys.Root,
		limits:     p.limits,
		clock:      rt.Clock,
	}
	// The sweep deletes under a precondition, so it needs no leader. A replica that runs only STS then leaves the Lease
	// to those that have controllers.
	sweeper := rt.LoopOnEveryReplica("ledger", 1, all.sweep)
	loop.OnChange(sweeper, cached, newLedgers)
	loop.OnChange(sweeper, buckets, all.ofRemovedBucket)
	return all, rt.Metrics.Register(all)
}

func (p *Part) hosts(namespace string) []string {
	hosts := []string{serviceName, serviceName + "." + namespace, serviceName + "." + namespace + ".svc", "localhost", "127.0.0.1"}
	if p.endpoint.host != "" {
		hosts = append(hosts, p.endpoint.host)
	}
	return hosts
}

// endpoint is the value of --sts-endpoint. It is checked as it is parsed, because the bucket part publishes it even
// when this part is off.
type endpoint struct{ url, host string }

func (e *endpoint) String() string { return e.url }

// Type implements pflag.Value.
func (*endpoint) Type() string { return "url" }

// Set implements pflag.Value.
func (e *endpoint) Set(value string) error {
	if value == "" {
		*e = endpoint{}
		return nil
	}
	value = strings.TrimSuffix(value, "/")
	parsed, err := url.Parse(value)
	if err != nil || parsed.Hostname() == "" || value != "https://"+parsed.Host {
		return fmt.Errorf("use the form https://HOST[:PORT], not %q", value)
	}
	*e = endpoint{url: value, host: parsed.Hostname()}
	return nil
}
