// Package node is the sandbox's stand-in for a kubelet and a CSI driver. It
// binds claims to folders, reports their usage and runs the store's pods as
// local processes. It runs no other pod. It can play several nodes, and their outages.
package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

const (
	// Name is that of the first Node object.
	Name = "sandbox"
	// Provisioner marks the StorageClasses that the node serves.
	Provisioner = "platformd.dev/sandbox"
	// DefaultClass is the expandable default StorageClass.
	DefaultClass = "standard"
	// HoldResize is the annotation that makes a claim's resize wait.
	HoldResize = "platformd.dev/hold-resize"

	nameLabel = "app.kubernetes.io/name"
	storeName = "system-s3"
)

// Config is what a node needs from the sandbox.
type Config struct {
	API         *rest.Config
	Dir         string
	Kubelet     netip.AddrPort // Pods get the other addresses of its /24.
	Certificate tls.Certificate
	S3          net.Listener // relayed to the store's pods
	Platformd   string
	Garage      string
	Log         *slog.Logger
	// Nodes is how many nodes to play. With more than one, placing pods is left to kube-scheduler.
	Nodes int
	// PodGroups runs each pod with the group id that PodGroup gives.
	PodGroups bool
}

// Node is a running stand-in node.
type Node struct {
	config  Config
	kube    kubernetes.Interface
	scratch string // short enough for the paths of Unix sockets

	machines []*machine

	nodes      *kube.Cache[*corev1.Node]
	classes    *kube.Cache[*storagev1.StorageClass]
	claims     *kube.Cache[*corev1.PersistentVolumeClaim]
	volumes    *kube.Cache[*corev1.PersistentVolume]
	pods       *kube.Cache[*corev1.Pod]
	services   *kube.Cache[*corev1.Service]
	secrets    *kube.Cache[*corev1.Secret]
	configMaps *kube.Cache[*corev1.ConfigMap]

	// kills is held to end a container that has failed a probe, and by HoldRestarts.
	kills sync.Mutex

	cancel context.CancelFunc
	tasks  sync.WaitGroup

	mu          sync.Mutex
	containers  map[loop.Key]*container
	strays      []*container
	lastAddress byte
	lingerUntil map[*machine]time.Time
	unusedSince map[types.UID]time.Time // of the claims that wait to grow offline
}

// Start registers the node and serves until Stop.
func Start(ctx context.Context, config Config) (*Node, error) {
	client, err := kubernetes.NewForConfig(config.API)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "pd")
	if err != nil {
		return nil, err
	}
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	n := &Node{
		config: config, kube: client, scratch: scratch, cancel: cancel, machines: newMachines(config.Nodes, config.Kubelet),
		containers: map[loop.Key]*container{}, lingerUntil: map[*machine]time.Time{}, unusedSince: map[types.UID]time.Time{},
	}
	for _, step := range []func(context.Context) error{n.registerClasses, n.registerMachines, n.watch, n.serveStats} {
		if err := step(running); err != nil {
			n.Stop()
			return nil, fmt.Errorf("start the stand-in node: %w", err)
		}
	}
	metrics := loop.NewMetrics(prometheus.NewRegistry())
	for _, l := range []*loop.Loop{n.claimLoop(metrics), n.volumeLoop(metrics), n.podLoop(metrics)} {
		n.tasks.Go(func() { _ = l.Run(running) })
	}
	n.tasks.Go(func() { n.relay(running) })
	return n, nil
}

// Stop ends the node and its pods. Their volumes stay.
func (n *Node) Stop() {
	n.cancel()
	n.tasks.Wait()
	var stopping sync.WaitGroup
	for _, c := range n.allContainers() {
		stopping.Go(func() { c.stop(shutdownGrace) })
	}
	stopping.Wait()
	_ = os.RemoveAll(n.scratch)
}

func (n *Node) watch(ctx context.Context) (err error) {
	if n.classes, err = kube.StartCache[*storagev1.StorageClass](ctx, n.config.API,
		storagev1.SchemeGroupVersion.WithResource("storageclasses"), kube.Scope{}, n.config.Log); err != nil {
		return err
	}
	n.claims = watchCore[*corev1.PersistentVolumeClaim](ctx, n, "persistentvolumeclaims", kube.Scope{}, &err)
	n.volumes = watchCore[*corev1.PersistentVolume](ctx, n, "persistentvolumes", kube.Scope{}, &err)
	n.nodes = watchCore[*corev1.Node](ctx, n, "nodes", kube.Scope{}, &err)
	pods := kube.Scope{Labels: nameLabel + "=" + storeName}
	if n.several() {
		pods = kube.Scope{} // kube-scheduler binds the others too, and a bound pod needs a kubelet to end.
	}
	n.pods = watchCore[*corev1.Pod](ctx, n, "pods", pods, &err)
	n.services = watchCore[*corev1.Service](ctx, n, "services", kube.Scope{Fields: "metadata.name=" + storeName}, &err)
	n.secrets = watchCore[*corev1.Secret](ctx, n, "secrets", kube.Scope{}, &err)
	n.configMaps = watchCore[*corev1.ConfigMap](ctx, n, "configmaps", kube.Scope{}, &err)
	return err
}

// watchCore does nothing once *err is set.
func watchCore[T kube.Object](ctx context.Context, n *Node, resource string, scope kube.Scope, err *error) (cache *kube.Cache[T]) {
	if *err == nil {
		cache, *err = kube.StartCache[T](ctx, n.config.API, corev1.SchemeGroupVersion.WithResource(resource), scope, n.config.Log)
	}
	return cache
}
