// Package daemon is the runtime that the parts share: clients, informers, one
// leader election, health, metrics and shutdown.
package daemon

import (
	"context"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
)

// Part is one of the daemon's jobs.
type Part interface {
	// Name is the word that turns the part on in `platformd run`.
	Name() string
	// Flags declares the part's flags. It is called for parts that are off, too.
	Flags(*pflag.FlagSet)
	// Setup checks the flags, starts caches and registers tasks, on every
	// replica. Its error ends the process. ctx lasts as long as the process.
	Setup(ctx context.Context, rt *Runtime) error
}

// Task runs until ctx ends. One that fails or panics is logged and started
// again, so that it cannot stop another part. One that returns nil is done.
type Task func(ctx context.Context) error

// Runtime is what a part is given. Register tasks and checks during Setup only.
type Runtime struct {
	// Config reaches the API server as the daemon. It has no client-side rate
	// limit: worker counts bound the load.
	Config *rest.Config
	// Kube is the client for built-in kinds. It speaks protobuf.
	Kube kubernetes.Interface
	// Namespace is the daemon's own.
	Namespace string
	// InCluster is true if the process runs in a pod, on that pod's credentials.
	InCluster bool
	// Identity is unique to this process.
	Identity string
	// Version is the version of this build.
	Version string

	Log     *slog.Logger
	Metrics prometheus.Registerer
	Events  record.EventRecorder
	Clock   clock.WithTickerAndDelayedExecution

	*registry
}

// registry is the state that all parts' Runtimes share.
type registry struct {
	loops       *loop.Metrics
	leaderTasks []namedTask
	commonTasks []namedTask
	checks      []func() error

	cachesMu sync.Mutex
	caches   map[cacheKey]any // Each value is a *kube.Cache of its resource's type.
}

type cacheKey struct {
	resource schema.GroupVersionResource
	scope    kube.Scope
}

// OnLeader runs task while this replica leads. A process leads at most once.
func (rt *Runtime) OnLeader(name string, task Task) {
	rt.leaderTasks = append(rt.leaderTasks, namedTask{task, rt.Log.With("task", name)})
}

// OnEveryReplica runs task whether or not this replica leads.
func (rt *Runtime) OnEveryReplica(name string, task Task) {
	rt.commonTasks = append(rt.commonTasks, namedTask{task, rt.Log.With("task", name)})
}

// ReadyWhen makes /readyz fail while check does.
func (rt *Runtime) ReadyWhen(check func() error) { rt.checks = append(rt.checks, check) }

// Loop returns a reconcile loop that runs while this replica leads.
func (rt *Runtime) Loop(name string, workers int, reconcile loop.Reconcile) *loop.Loop {
	l := loop.New(name, workers, reconcile, rt.Log, rt.loops)
	rt.OnLeader(name, l.Run)
	return l
}

// LoopOnEveryReplica returns a reconcile loop that runs whether or not this replica leads. Its writes must be safe
// beside those of the other replicas.
func (rt *Runtime) LoopOnEveryReplica(name string, workers int, reconcile loop.Reconcile) *loop.Loop {
	l := loop.New(name, workers, reconcile, rt.Log, rt.loops)
	rt.OnEveryReplica(name, l.Run)
	return l
}

// Watch returns a filled cache of resource, shared with every part that asks
// for the same scope. Pass the context of Setup.
func Watch[T kube.Object](ctx context.Context, rt *Runtime, resource schema.GroupVersionResource, scope kube.Scope) (*kube.Cache[T], error) {
	rt.cachesMu.Lock()
	defer rt.cachesMu.Unlock()
	key := cacheKey{resource, scope}
	if shared, ok := rt.caches[key].(*kube.Cache[T]); ok {
		return shared, nil
	}
	started, err := kube.StartCache[T](ctx, rt.Config, resource, scope, rt.Log)
	if err != nil {
		return nil, err
	}
	rt.caches[key] = started
	return started, nil
}
