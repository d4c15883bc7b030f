package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

// Session is what the Go library's packages share about the run that a context belongs to.
type Session struct {
	Driver *Driver

	mu       sync.Mutex
	declared []*Declared
}

// Declared is one call of k8slib.Resource. It has either a resource or the reason why there is none.
type Declared struct {
	ID       string
	Resource *Resource
	Refusal  error
	// Read is set once the program has been given the outcome.
	Read atomic.Bool
}

// Note adds a declaration to those whose failure can fail the run.
func (s *Session) Note(declared *Declared) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.declared = append(s.declared, declared)
}

// Declared returns the declarations in the order in which they were made.
func (s *Session) Declared() []*Declared {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.declared)
}

type (
	sessionKey       struct{}
	fakeDiscoveryKey struct{}
)

// WithSession marks ctx as belonging to a run.
func WithSession(ctx context.Context, s *Session) context.Context {
	return context.WithValue(ctx, sessionKey{}, s)
}

// SessionOf returns the run that ctx belongs to.
func SessionOf(ctx context.Context) (*Session, error) {
	if s, ok := ctx.Value(sessionKey{}).(*Session); ok {
		return s, nil
	}
	return nil, errors.New("the context does not come from pipeline.Run; pass the one that the function was given")
}

// WithStandIn has the runs under ctx use a test harness's kinds in place of discovery. See NewAccess.
func WithStandIn(ctx context.Context, kinds KindResolver) context.Context {
	return context.WithValue(ctx, fakeDiscoveryKey{}, kinds)
}

// StandInOf returns what WithStandIn was given, or nil outside a test harness.
func StandInOf(ctx context.Context) KindResolver {
	kinds, _ := ctx.Value(fakeDiscoveryKey{}).(KindResolver)
	return kinds
}
