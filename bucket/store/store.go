package store

import (
	"context"
	"errors"
	"slices"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/capacity"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/pki"
)

// Store runs the object store while this replica leads, and tells the bucket controller how to reach it.
type Store struct {
	loop      *loop.Loop
	sizing    capacity.Sizing
	published *accessPublisher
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

// ErrNotLookedAt is Admin's answer until the first reconcile of this leader has ended.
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

// storeKey is the only key of the store's queue.
var storeKey = loop.Key{Name: v1alpha1.StoreName}

// New checks the options and registers the store's reconciler. Call it during Setup. Each reconcile calls demand, with
// blank set if the store holds nothing yet.
func New(ctx context.Context, rt *daemon.Runtime, options Options, keys *pki.Keeper, demand func(blank bool) Demand) (*Store, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	s := &Store{sizing: options.sizing, published: &accessPublisher{}}
	// The watches need the loop and the reconciler needs their caches. The loop does not run before Setup has ended.
	var r *reconciler
	s.loop = rt.Loop("store", 1, func(ctx context.Context, _ loop.Key) error { return r.reconcile(ctx) })
	s.loop.OnStart(storeKey)
	keys.OnChange(s.Wake)

	caches, err := startWatches(ctx, rt, s.loop)
	if err != nil {
		return nil, err
	}
	r, err = newReconciler(s, rt, &options, keys, caches, demand)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Admin returns the one client through which buckets and keys are changed, or a *NotReadyError. It stays with one
// node for as long as that serves: the same change made through two nodes can take effect twice.
func (s *Store) Admin() (*garage.Client, error) {
	current := s.published.get()
	switch {
	case current.admin != nil:
		return current.admin, nil
	case current.notReady == NotReadyError{}:
		return nil, ErrNotLookedAt
	}
	return nil, new(current.notReady)
}

// Gateways returns a client of each pod that serves S3. A pod keeps its client for as long as it runs.
func (s *Store) Gateways() []*garage.Client { return slices.Clone(s.published.get().gateways) }

// CaughtUp reports whether the node behind Admin has learnt all that its peers know, so that its
// "no such bucket" can be believed.
func (s *Store) CaughtUp() bool { return s.published.get().caughtUp }

// Endpoints returns the published URLs, and false until the Service exists.
func (s *Store) Endpoints() (Endpoints, bool) {
	endpoints := s.published.get().endpoints
	return endpoints, endpoints != Endpoints{}
}

// Fits says why buckets of this total size would take a volume past its limit, or returns nil.
func (s *Store) Fits(totalBytes int64) error { return s.sizing.Fits(totalBytes) }

// Wake starts a reconcile, as after a change of the Demand.
func (s *Store) Wake() { s.loop.Add(storeKey) }

// OnChange has fn called when the answer of Admin, Gateways, CaughtUp or Endpoints changes. It must not block.
func (s *Store) OnChange(fn func()) { s.published.subscribe(fn) }
