package bucket

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/ledger"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/pki"
)

// revocations carries the revoked keys from the ledgers to the gateways, which cannot read Kubernetes. It runs on every
// replica, so that no revocation waits for an election. That is safe, because a gateway only ever adds to its list.
type revocations struct {
	log  *slog.Logger
	pods *store.GatewayPods
	// podsChanged holds one signal at most.
	podsChanged chan struct{}

	mu sync.Mutex
	// byLedger has the revoked entries of each ledger that has any, by the ConfigMap's name.
	byLedger map[string][]ledger.Entry
	// senders has one for each store pod, by the pod's name.
	senders map[string]*revocationSender
}

func deliverRevocations(ctx context.Context, rt *daemon.Runtime, options store.Options, keys *pki.Keeper) error {
	ledgers, err := daemon.Watch[*corev1.ConfigMap](ctx, rt, corev1.SchemeGroupVersion.WithResource("configmaps"),
		kube.Scope{Namespace: rt.Namespace, Labels: ledger.Label})
	if err != nil {
		return err
	}
	r := &revocations{log: rt.Log, podsChanged: make(chan struct{}, 1), byLedger: map[string][]ledger.Entry{}}
	if r.pods, err = store.WatchGatewayPods(ctx, rt, options, keys, func() { signal(r.podsChanged) }); err != nil {
		return err
	}
	// The handler runs in the background, and no gateway may be told that it has every key before all ledgers are read.
	for _, cm := range ledgers.List() {
		r.observe(nil, cm)
	}
	ledgers.OnChange(r.observe)
	rt.OnEveryReplica("revocations", r.run)

	writer := &receiptWriter{ledgers: ledgers, configMaps: rt.Kube.CoreV1().ConfigMaps(rt.Namespace), revocations: r}
	loop.OnChange(rt.LoopOnEveryReplica("revocation-receipts", receiptWorkers, writer.reconcile), ledgers, withOpenRequest)
	return nil
}

// observe takes the revoked keys of a ledger that has changed.
func (r *revocations) observe(before, after *corev1.ConfigMap) {
	var revoked []ledger.Entry
	if after != nil {
		keys, err := ledger.Decode(after)
		if err != nil {
			return // STS reports a damaged ledger. What it last held still counts.
		}
		revoked = keys.Revoked(time.Now())
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case after == nil:
		delete(r.byLedger, before.Name)
	case len(revoked) == 0:
		delete(r.byLedger, after.Name)
	default:
		r.byLedger[after.Name] = revoked
		for _, sender := range r.senders {
			signal(sender.wake)
		}
	}
}

// keyIDs returns the revoked keys of all buckets that have not expired.
func (r *revocations) keyIDs() (ids []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for _, entries := range r.byLedger {
		for _, e := range entries {
			if e.Expires.After(now) {
				ids = append(ids, e.KeyID)
			}
		}
	}
	return ids
}

// run keeps a sender for each pod. Each has a goroutine of its own, so that a frozen gateway delays no other.
func (r *revocations) run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	defer r.replaceSenders(ctx, nil, &running)
	for {
		r.replaceSenders(ctx, r.pods.Clients(), &running)
		select {
		case <-ctx.Done():
			return nil
		case <-r.podsChanged:
		}
	}
}

func (r *revocations) replaceSenders(ctx context.Context, clients map[string]*garage.Client, running *sync.WaitGroup) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := map[string]*revocationSender{}
	for pod, client := range clients {
		if known := r.senders[pod]; known != nil && known.client == client {
			// The change may be a restart of its container.
			signal(known.wake)
			next[pod] = known
			continue
		}
		sending, stop := context.WithCancel(ctx)
		sender := &revocationSender{pod: pod, client: client, keyIDs: r.keyIDs, log: r.log, stop: stop, wake: make(chan struct{}, 1)}
		next[pod] = sender
		if client != nil {
			running.Go(func() { sender.run(sending) })
		}
	}
	for pod, old := range r.senders {
		if next[pod] != old {
			old.stop()
		}
	}
	r.senders = next
}

// progress says of each gateway whether it refuses all of these keys. known is false while run has not looked at the pods.
func (r *revocations) progress(keys []ledger.Entry) (gateways []ledger.GatewayReceipt, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, pod := range slices.Sorted(maps.Keys(r.senders)) {
		gateways = append(gateways, r.senders[pod].progress(keys))
	}
	return gateways, r.senders != nil
}

// signal wakes whoever waits on a channel with room for one, and never blocks.
func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
