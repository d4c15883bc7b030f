package store

import (
	"slices"
	"sync"

	"github.com/platformd/platformd/bucket/garage"
)

// access is how the bucket controller reaches the store, as of the last reconcile.
type access struct {
	endpoints Endpoints
	// admin is nil while the store does not serve, and notReady then says why.
	admin    *garage.Client
	notReady NotReadyError
	gateways []*garage.Client
	caughtUp bool
}

func (a access) equal(b access) bool {
	return a.endpoints == b.endpoints &&
		a.admin == b.admin &&
		a.notReady == b.notReady &&
		slices.Equal(a.gateways, b.gateways) &&
		a.caughtUp == b.caughtUp
}

// accessPublisher hands the access from the reconciler to other goroutines.
type accessPublisher struct {
	mu        sync.Mutex
	current   access
	listeners []func()
}

func (p *accessPublisher) get() access {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

func (p *accessPublisher) subscribe(listener func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listeners = append(p.listeners, listener)
}

// publish calls the listeners if anything has changed. It does so outside the lock, so that they can call get.
func (p *accessPublisher) publish(next access) {
	p.mu.Lock()
	changed := !p.current.equal(next)
	p.current = next
	listeners := p.listeners
	p.mu.Unlock()
	if !changed {
		return
	}
	for _, listener := range listeners {
		listener()
	}
}
