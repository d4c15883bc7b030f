package store

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/pki"
)

// GatewayPods reaches every store pod from any daemon replica. Store.Gateways has only the pods that serve, and only
// on the leader.
type GatewayPods struct {
	pods    *kube.Cache[*corev1.Pod]
	clients *clientPool
}

// WatchGatewayPods has changed called when the answer of Clients may have changed. Call it during Setup.
func WatchGatewayPods(ctx context.Context, rt *daemon.Runtime, options Options, keys *pki.Keeper, changed func()) (*GatewayPods, error) {
	pods, err := daemon.Watch[*corev1.Pod](ctx, rt, corev1.SchemeGroupVersion.WithResource("pods"), kube.Scope{Namespace: rt.Namespace, Labels: storeSelector})
	if err != nil {
		return nil, err
	}
	pods.OnChange(func(_, _ *corev1.Pod) { changed() })
	keys.OnChange(changed)
	return &GatewayPods{pods: pods, clients: &clientPool{rt: rt, keys: keys, accessMode: options.access}}, nil
}

// Clients returns a client by the name of each pod, which is nil if the pod does not run. Call it from one goroutine.
func (g *GatewayPods) Clients() map[string]*garage.Client {
	pods := map[string]*corev1.Pod{}
	for _, pod := range g.pods.List() {
		// The pool leaves out a pod that is being deleted, but that one serves until it has drained.
		draining := *pod
		draining.DeletionTimestamp = nil
		pods[pod.Name] = &draining
	}
	g.clients.sync(pods)

	clients := map[string]*garage.Client{}
	for name := range pods {
		clients[name] = nil
		if known := g.clients.byMember[name]; known != nil {
			clients[name] = known.client
		}
	}
	return clients
}
