package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// key is a temporary key.
type key struct {
	id      string
	secret  string
	renewAt time.Time
	expires time.Time

	// users counts the requests that are under way with this key. The keyring's mutex guards it.
	users int
}

// issuer is STS.
type issuer interface {
	issue(context.Context) (*key, error)
	giveBack(context.Context, *key) error
}

// keyring keeps one key for all requests. Only run talks to STS, so there is one exchange at a time.
type keyring struct {
	sts issuer
	log *slog.Logger
	// wake tells run that the current key was refused, or that a replaced one has lost its last user.
	wake chan struct{}

	mu      sync.Mutex
	current *key
	// replaced keys are given back after their last request, which giving them back would cut off.
	replaced []*key
	// changed is closed and replaced after each exchange, and failure is that exchange's error.
	changed chan struct{}
	failure error
	// setbacks counts failed exchanges and refused keys since the store last accepted a key.
	setbacks  int
	notBefore time.Time
}

func newKeyring(sts issuer, log *slog.Logger) *keyring {
	return &keyring{sts: sts, log: log, wake: make(chan struct{}, 1), changed: make(chan struct{})}
}

// acquire returns the current key, and waits for one until the deadline. The caller must release it.
func (r *keyring) acquire(ctx context.Context, deadline time.Time) (*key, error) {
	for {
		r.mu.Lock()
		current, changed, failure := r.current, r.changed, r.failure
		usable := current != nil && time.Now().Before(current.expires)
		if usable {
			current.users++
		}
		r.mu.Unlock()

		switch {
		case usable:
			return current, nil
		case isDenial(failure):
			return nil, s3error.AccessDenied("The agent has no key. %v.", failure)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Until(deadline)):
			return nil, s3error.Unavailable("The agent has no key: %v. Try again.", cmp.Or(failure, errors.New("it is waiting for a new one")))
		}
	}
}

func (r *keyring) release(k *key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	k.users--
	if k.users == 0 && k != r.current {
		r.notify()
	}
}

// accepted notes that the store took a key, so that the next one that it refuses is replaced with no delay.
func (r *keyring) accepted(k *key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if k == r.current && r.failure == nil {
		r.setbacks = 0
	}
}

// refused drops a key that the store no longer takes. New keys can be refused too, while STS already has a new root
// secret and the store does not, so this counts towards the backoff.
func (r *keyring) refused(k *key, code string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if k != r.current {
		return
	}
	r.log.Info("The store refused the key", "keyID", k.id, "code", code)
	r.replace(nil)
	r.backOff()
	r.notify()
}

func (r *keyring) notify() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// replace and backOff need the mutex.
func (r *keyring) replace(next *key) {
	if r.current != nil {
		r.replaced = append(r.replaced, r.current)
	}
	r.current = next
}

func (r *keyring) backOff() {
	delay := exchangeBackoff(r.setbacks)
	r.setbacks++
	// The jitter spreads the agents that lost their keys at the same moment.
	r.notBefore = time.Now().Add(delay - rand.N(delay/4+1))
}

// exchangeBackoff is the wait before the next exchange, after a setback that follows this many others.
func exchangeBackoff(earlierSetbacks int) time.Duration {
	const first, longest = 250 * time.Millisecond, 8 * time.Second
	if earlierSetbacks == 0 {
		return 0
	}
	return min(first<<min(earlierSetbacks-1, 10), longest)
}

// run renews the key until ctx ends, and then gives back every key that it has.
func (r *keyring) run(ctx context.Context) {
	var givingBack sync.WaitGroup
	defer givingBack.Wait()
	for {
		stopping := ctx.Err() != nil
		for _, k := range r.takeUnused(stopping) {
			givingBack.Go(func() { r.giveBack(context.WithoutCancel(ctx), k) })
		}
		if stopping {
			return
		}
		wait := time.Until(r.nextExchange())
		if wait <= 0 {
			r.exchange(ctx)
			continue
		}
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-time.After(wait):
		}
	}
}

func (r *keyring) nextExchange() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current != nil && r.current.renewAt.After(r.notBefore) {
		return r.current.renewAt
	}
	return r.notBefore
}

// exchange keeps the current key if it gets no new one.
func (r *keyring) exchange(ctx context.Context) {
	issued, err := r.sts.issue(ctx)

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil:
		r.log.Info("Got a key", "keyID", issued.id, "expires", issued.expires.UTC().Truncate(time.Second))
		r.replace(issued)
	case ctx.Err() == nil:
		if r.failure == nil || r.failure.Error() != err.Error() {
			r.log.Warn("Could not get a key; trying again", "error", err)
		}
		r.backOff()
	}
	r.failure = err
	close(r.changed)
	r.changed = make(chan struct{})
}

// takeUnused removes the replaced keys that no request uses, or else all keys.
func (r *keyring) takeUnused(all bool) (unused []*key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if all {
		r.replace(nil)
	}
	var inUse []*key
	for _, k := range r.replaced {
		if k.users > 0 && !all {
			inUse = append(inUse, k)
		} else {
			unused = append(unused, k)
		}
	}
	r.replaced = inUse
	return unused
}

// giveBack frees the key's place among the bucket's live keys. It tries once: the key ends by itself anyway.
func (r *keyring) giveBack(ctx context.Context, k *key) {
	if time.Now().After(k.expires) {
		return
	}
	if err := r.sts.giveBack(ctx, k); err != nil {
		r.log.Warn("Could not give a key back; it will expire", "keyID", k.id, "error", err)
		return
	}
	r.log.Info("Gave a key back", "keyID", k.id)
}
