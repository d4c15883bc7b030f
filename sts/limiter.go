package sts

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/utils/lru"
)

const (
	// The reviews that may run at once: of all unknown tokens, of all known ones, and of one caller.
	unknownTokenSlots = 16
	knownTokenSlots   = 32
	callerSlots       = 4
	// maxWaiting is how many requests of one caller may wait. More are refused at once.
	maxWaiting = 512
	// penalty keeps a caller's slot taken after a rejection, which holds one address to 80 bad tokens a second.
	penalty = 50 * time.Millisecond
	// maxKnownTokens take a few megabytes.
	maxKnownTokens = 16384
)

var errQueueFull = errors.New("too many requests are waiting")

// limiter bounds the reviews that run at once, and shares them out so that a flood of bad tokens delays little but itself.
//
// A token is known if its last review granted something. Known tokens have a pool of slots that unknown ones cannot use,
// and a queue each. Unknown tokens share one queue for each source address. This only orders the work; every request is
// still reviewed.
type limiter struct {
	unknownTokens *semaphore.Weighted
	knownTokens   *semaphore.Weighted
	// knownDigests holds the SHA-256 of each known token.
	knownDigests *lru.Cache

	mu     sync.Mutex
	queues map[caller]*queue
}

// caller is a known token, or the source address of unknown ones. Only one of its fields is set.
type caller struct {
	source string
	token  [sha256.Size]byte
}

// queue holds one caller's requests.
type queue struct {
	slots *semaphore.Weighted
	// length counts those that have a slot and those that wait.
	length int
}

// outcome is what the reviews made of a token.
type outcome int

const (
	undecided outcome = iota
	granted
	rejected
)

func newLimiter() *limiter {
	return &limiter{
		unknownTokens: semaphore.NewWeighted(unknownTokenSlots),
		knownTokens:   semaphore.NewWeighted(knownTokenSlots),
		knownDigests:  lru.New(maxKnownTokens),
		queues:        map[caller]*queue{},
	}
}

// acquire waits for a slot of the caller, and then for one of the pool. Call release with the outcome of the review.
func (l *limiter) acquire(ctx context.Context, source, token string) (release func(outcome), err error) {
	digest := sha256.Sum256([]byte(token))
	who := caller{source: source}
	pool := l.unknownTokens
	if _, known := l.knownDigests.Get(digest); known {
		who = caller{token: digest}
		pool = l.knownTokens
	}

	releaseCaller, err := l.acquireFor(ctx, who)
	if err != nil {
		return nil, err
	}
	if err := pool.Acquire(ctx, 1); err != nil {
		releaseCaller()
		return nil, err
	}
	return func(result outcome) {
		pool.Release(1)
		switch result {
		case granted:
			l.knownDigests.Add(digest, struct{}{})
			releaseCaller()
		case rejected:
			l.knownDigests.Remove(digest)
			time.AfterFunc(penalty, releaseCaller)
		case undecided:
			releaseCaller()
		}
	}, nil
}

func (l *limiter) acquireFor(ctx context.Context, who caller) (release func(), err error) {
	q, err := l.enqueue(who)
	if err != nil {
		return nil, err
	}
	if err := q.slots.Acquire(ctx, 1); err != nil {
		l.dequeue(who, q)
		return nil, err
	}
	return func() {
		q.slots.Release(1)
		l.dequeue(who, q)
	}, nil
}

func (l *limiter) enqueue(who caller) (*queue, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	q := l.queues[who]
	if q == nil {
		q = &queue{slots: semaphore.NewWeighted(callerSlots)}
		l.queues[who] = q
	}
	if q.length >= callerSlots+maxWaiting {
		return nil, errQueueFull
	}
	q.length++
	return q, nil
}

func (l *limiter) dequeue(who caller, q *queue) {
	l.mu.Lock()
	defer l.mu.Unlock()
	q.length--
	if q.length == 0 {
		delete(l.queues, who)
	}
}
