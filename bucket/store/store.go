package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/pki"
)

// Store runs the object store while this replica leads, and tells the bucket controller how to reach it.
type Store struct {
	rt      *daemon.Runtime
	options Options
	keys    *pki.Keeper
	loop    *loop.Loop
	modules *kube.Client[*v1alpha1.Module]
	metrics *metrics
	demand  func(blank bool) Demand

	classes  *kube.Cache[*storagev1.StorageClass]
	volumes  *kube.Cache[*corev1.PersistentVolume]
	services *kube.Cache[*corev1.Service]
	budgets  *kube.Cache[*policyv1.PodDisruptionBudget]

	// Only the reconciler touches these. Losing them repeats some work and changes no outcome.
	links    map[string]*link
	fills    map[string]*fill
	refusals map[string]refusal
	// caughtUp has the members that have been seen to know every bucket, each with the time at which it last became ready.
	caughtUp map[string]time.Time

	mu        sync.Mutex
	access    access
	endpoints Endpoints
	listeners []func()
}

// access is the way into the store, as of the last pass.
type access struct {
	admin    *garage.Client
	notReady NotReadyError
	gateways []*garage.Client
	caughtUp bool
}

// Demand is what the buckets ask of the store.
type Demand struct {
	// Bytes is the sum of the admitted sizes. The volumes grow to hold it.
	Bytes int64
	// UnconfirmedBytes is the sum of further sizes, which so far only the buckets' statuses give. It is reported, but no
	// volume grows for it.
	UnconfirmedBytes int64
	// Retained lists the buckets that have no SystemBucket.
	Retained []v1alpha1.RetainedBucket
	// Complete is false while the store's own list of buckets has not been read.
	Complete bool
}

// ErrNotLookedAt is Admin's answer until the first pass of this leader has ended.
var ErrNotLookedAt = errors.New("the daemon has not looked at the store yet")

// Endpoints are the S3 URLs that consumers are given.
type Endpoints struct {
	// URL has the Service's name, or is the one set by --s3-endpoint.
	URL string
	// AddressURL has the Service's IP address, which makes SDKs choose path-style requests.
	AddressURL string
}

// NotReadyError repeats the Module's StorageReady condition.
type NotReadyError struct{ Reason, Message string }

func (e *NotReadyError) Error() string { return "the store is not ready: " + e.Message }

var storeKey = loop.Key{Name: v1alpha1.StoreName}

// New checks the options and registers the store's reconciler. Call it during Setup. Each pass calls demand, with
// blank set if the store holds nothing yet.
func New(ctx context.Context, rt *daemon.Runtime, options Options, keys *pki.Keeper, demand func(blank bool) Demand) (*Store, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	s := &Store{
		rt: rt, options: options, keys: keys, demand: demand,
		links: map[string]*link{}, fills: map[string]*fill{}, refusals: map[string]refusal{},
	}
	var err error
	if s.modules, err = kube.NewClient[*v1alpha1.Module](rt.Config, v1alpha1.Modules); err != nil {
		return nil, err
	}
	if s.metrics, err = newMetrics(rt.Metrics); err != nil {
		return nil, fmt.Errorf("register the store's metrics: %w", err)
	}
	s.loop = rt.Loop("store", 1, s.reconcile)
	s.loop.OnStart(storeKey)
	keys.OnChange(s.Wake)

	core := corev1.SchemeGroupVersion.WithResource
	ours := kube.Scope{Namespace: rt.Namespace, Labels: storeSelector}
	named := kube.Scope{Namespace: rt.Namespace, Fields: "metadata.name=" + v1alpha1.StoreName}
	watch[*v1alpha1.Module](ctx, s, v1alpha1.Modules, kube.Scope{}, &err)
	watch[*corev1.Pod](ctx, s, core("pods"), ours, &err)
	watch[*corev1.PersistentVolumeClaim](ctx, s, core("persistentvolumeclaims"), ours, &err)
	watch[*appsv1.StatefulSet](ctx, s, appsv1.SchemeGroupVersion.WithResource("statefulsets"), ours, &err)
	s.volumes = watch[*corev1.PersistentVolume](ctx, s, core("persistentvolumes"), kube.Scope{Labels: storeSelector}, &err)
	s.classes = watch[*storagev1.StorageClass](ctx, s, storagev1.SchemeGroupVersion.WithResource("storageclasses"), kube.Scope{}, &err)
	s.services = watch[*corev1.Service](ctx, s, core("services"), named, &err)
	s.budgets = watch[*policyv1.PodDisruptionBudget](ctx, s, policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"), named, &err)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// watch has every change in scope start a pass. It does nothing once err is set.
func watch[T kube.Object](ctx context.Context, s *Store, resource schema.GroupVersionResource, scope kube.Scope, err *error) (cache *kube.Cache[T]) {
	if *err != nil {
		return nil
	}
	if cache, *err = daemon.Watch[T](ctx, s.rt, resource, scope); *err == nil {
		loop.On(s.loop, cache, func(T) []loop.Key { return []loop.Key{storeKey} })
	}
	return cache
}

// Admin returns the one client through which buckets and keys are changed, or a *NotReadyError. It stays with one
// node for as long as that serves: the same change made through two nodes can take effect twice.
func (s *Store) Admin() (*garage.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.access.admin == nil {
		if s.access.notReady == (NotReadyError{}) {
			return nil, ErrNotLookedAt
		}
		notReady := s.access.notReady
		return nil, &notReady
	}
	return s.access.admin, nil
}

// Gateways returns a client of each pod that serves S3. A pod keeps its client for as long as it runs.
func (s *Store) Gateways() []*garage.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.access.gateways)
}

// CaughtUp reports whether the node behind Admin has learnt all that its peers know, so that its
// "no such bucket" can be believed.
func (s *Store) CaughtUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.access.caughtUp
}

// Endpoints returns the published URLs, and false until the Service exists.
func (s *Store) Endpoints() (Endpoints, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.endpoints, s.endpoints != Endpoints{}
}

// Fits says why buckets of this total size would take a volume past its limit, or returns nil.
func (s *Store) Fits(totalBytes int64) error { return s.options.sizing.fits(totalBytes) }

// Wake starts a pass, as after a change of the Demand.
func (s *Store) Wake() { s.loop.Add(storeKey) }

// OnChange has fn called when the answer of Admin, Gateways, CaughtUp or Endpoints changes. It must not block.
func (s *Store) OnChange(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, fn)
}

func (s *Store) publish(next access, endpoints Endpoints) {
	s.mu.Lock()
	last := s.access
	same := last.admin == next.admin && last.notReady == next.notReady && last.caughtUp == next.caughtUp &&
		slices.Equal(last.gateways, next.gateways) && s.endpoints == endpoints
	s.access, s.endpoints = next, endpoints
	listeners := s.listeners
	s.mu.Unlock()
	if !same {
		for _, fn := range listeners {
			fn()
		}
	}
}

// accessTo picks the admin node: the present one if it still serves, or else the one that has been ready longest.
func (s *Store) accessTo(c v1alpha1.Cluster, w *world, present *garage.Client) access {
	serving := filter(c.Members, w.isServing)
	if len(serving) == 0 {
		return access{}
	}
	var next access
	for _, m := range serving {
		next.gateways = append(next.gateways, w.of(m).node.client)
	}
	chosen := slices.MaxFunc(serving, func(a, b v1alpha1.Member) int { return int(w.readyFor(a) - w.readyFor(b)) })
	if i := slices.Index(next.gateways, present); i >= 0 {
		chosen = serving[i]
	}
	next.admin = w.of(chosen).node.client
	next.caughtUp = len(c.Members) == 1 || w.of(chosen).caughtUp
	return next
}
