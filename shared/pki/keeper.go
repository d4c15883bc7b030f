package pki

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"

	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
)

const (
	// recheckInterval is how often the Secrets are read unasked. Changes to them are seen at once.
	recheckInterval = time.Hour
	retryInterval   = 2 * time.Second
	callTimeout     = 30 * time.Second
)

// Keeper creates the root secret and the CA when they are absent, and follows their Secrets. Any number of Keepers may
// run at once: the first creation wins and all of them adopt it.
type Keeper struct {
	secrets corev1client.SecretInterface
	clock   clock.Clock
	log     *slog.Logger
	expiry  *prometheus.GaugeVec

	mu        sync.RWMutex
	root      accesskey.Root
	ca        *Authority
	listeners []func()
}

// Start loads or creates both Secrets, and has the runtime follow them on every replica. Call it during Setup.
func Start(ctx context.Context, rt *daemon.Runtime) (*Keeper, error) {
	expiry, err := registerExpiry(rt.Metrics)
	if err != nil {
		return nil, err
	}
	k := &Keeper{secrets: rt.Kube.CoreV1().Secrets(rt.Namespace), clock: rt.Clock, log: rt.Log, expiry: expiry}
	if err := k.refresh(ctx); err != nil {
		return nil, kube.Explain(err, corev1.Resource("secrets"))
	}
	changed := make(chan struct{}, 1)
	// Each Secret is watched by name, so that RBAC can grant these two alone.
	for _, name := range []string{RootSecretName, CASecretName} {
		scope := kube.Scope{Namespace: rt.Namespace, Fields: "metadata.name=" + name}
		secrets, err := daemon.Watch[*corev1.Secret](ctx, rt, corev1.SchemeGroupVersion.WithResource("secrets"), scope)
		if err != nil {
			return nil, err
		}
		secrets.OnChange(func(_, _ *corev1.Secret) {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	}
	rt.OnEveryReplica("pki", func(ctx context.Context) error { return k.follow(ctx, changed) })
	return k, nil
}

// registerExpiry returns the one gauge that the Keepers of all parts share.
func registerExpiry(metrics prometheus.Registerer) (*prometheus.GaugeVec, error) {
	expiry := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "platformd_certificate_expiry_timestamp_seconds",
		Help: "When the CA or a serving certificate expires.",
	}, []string{"certificate"})
	err := metrics.Register(expiry)
	if taken, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		if shared, ok := taken.ExistingCollector.(*prometheus.GaugeVec); ok {
			return shared, nil
		}
	}
	return expiry, err
}

// ReportExpiry publishes when a certificate in use expires. EnsureServing does so by itself.
func (k *Keeper) ReportExpiry(certificate string, notAfter time.Time) {
	k.expiry.WithLabelValues(certificate).Set(float64(notAfter.Unix()))
}

// Root returns the current root secret.
func (k *Keeper) Root() accesskey.Root {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.root
}

// CA returns the current CA.
func (k *Keeper) CA() *Authority {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.ca
}

// OnChange has fn called after the root secret or the CA changes. It must not block.
func (k *Keeper) OnChange(fn func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.listeners = append(k.listeners, fn)
}

// follow keeps the last good value of a Secret in use while that is damaged or cannot be read.
func (k *Keeper) follow(ctx context.Context, changed <-chan struct{}) error {
	wait, lastFault := recheckInterval, ""
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-k.clock.After(wait):
		}
		err := k.refresh(ctx)
		if err == nil || ctx.Err() != nil {
			wait, lastFault = recheckInterval, ""
			continue
		}
		if err.Error() != lastFault {
			k.log.Error("Keeping the last good root secret and CA", "error", err)
		}
		wait, lastFault = retryInterval, err.Error()
	}
}

func (k *Keeper) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	root, rootErr := k.loadRoot(ctx)
	ca, caErr := k.loadCA(ctx)

	k.mu.Lock()
	started := k.ca != nil
	newRoot := rootErr == nil && (k.root.IsZero() || root.Fingerprint() != k.root.Fingerprint())
	newCA := caErr == nil && (!started || !bytes.Equal(ca.PEM(), k.ca.PEM()))
	if newRoot {
		k.root = root
	}
	if newCA {
		k.ca = ca
		k.ReportExpiry(CASecretName, ca.NotAfter())
	}
	listeners := k.listeners
	k.mu.Unlock()

	if started && newRoot {
		k.log.Warn("The root secret changed, so every live key is now void", "secret", RootSecretName)
	}
	if started && newCA {
		k.log.Warn("The CA certificates changed; clients get them from their connection ConfigMaps", "secret", CASecretName)
	}
	if newRoot || newCA {
		for _, fn := range listeners {
			fn()
		}
	}
	return cmp.Or(rootErr, caErr)
}
