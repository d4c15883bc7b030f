package autoexpand

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/loop"
	"github.com/platformd/platformd/shared/usage"
)

const (
	patchTimeout = 30 * time.Second
	// lookAgain is the wait for something that is about to happen: a cache update, or the first samples.
	lookAgain = time.Second
	// A failed patch is retried after one of these, and then ever more slowly.
	retryAfterError   = time.Second
	retryAfterRefusal = 5 * time.Second
)

type controller struct {
	options options
	rt      *daemon.Runtime
	targets *targets
	usage   *usage.Monitor
	notes   *notes
	metrics *metrics
	reports *reporter
	loop    *loop.Loop
}

func (c *controller) reconcile(ctx context.Context, key loop.Key) error {
	p, ok := c.targets.policies.Get(key.Namespace, key.Name)
	if !ok || p.DeletionTimestamp != nil {
		return nil
	}
	found := c.gather(p)
	result := assess(found)
	if result.growing() {
		if err := c.grow(ctx, p, result.verdicts); err != nil {
			return err
		}
		// The next pass reports. A changed claim brings it at once; a failed patch needs this wait.
		return loop.Wait(lookAgain / 4)
	}
	if result.awaitingSamples {
		// Write no status yet, or every restart would briefly report UsageUnavailable.
		return loop.Wait(lookAgain)
	}
	c.reports.submit(p, statusOf(p, result))
	if result.recheck.IsZero() {
		return nil
	}
	return loop.Wait(result.recheck.Sub(found.now))
}

func (c *controller) gather(p *policy) facts {
	// Warm is asked first: if it holds, the samples read after it are all that there are.
	found := facts{policy: p, options: c.options, now: c.rt.Clock.Now(), warm: c.usage.Warm()}
	var members []member
	members, found.noTarget = c.targets.membersOf(p)
	found.claims = make([]claimFacts, len(members))
	for i, m := range members {
		key := cache.MetaObjectToName(m.claim)
		claim := claimFacts{member: m, olderPolicy: c.targets.olderThan(p, m.claim)}
		claim.class, _ = c.targets.classes.Get("", growth.ClassName(m.claim))
		if sample, ok := c.usage.Get(key); ok {
			claim.sample = &sample
		} else {
			claim.readError = c.usage.Trouble(key)
		}

		missing := found.warm && claim.sample == nil && m.claim.Status.Phase == corev1.ClaimBound
		var seek bool
		claim.note = c.notes.update(m.claim, func(n *note) {
			n.seen = n.seen.Update(m.claim, found.now)
			seek = missing && !n.sought
			n.sought = missing
		})
		if seek {
			c.usage.Seek()
		}
		found.claims[i] = claim
	}
	return found
}

// grow fails only if a patch panics.
func (c *controller) grow(ctx context.Context, p *policy, verdicts []verdict) error {
	c.reports.patching.Add(1)
	defer c.reports.patching.Add(-1)
	var patches errgroup.Group
	patches.SetLimit(growWorkers)
	for _, v := range verdicts {
		if v.Action != growth.Grow {
			continue
		}
		patches.Go(func() error {
			return loop.CatchPanic(func() error {
				c.growClaim(ctx, p, v.claim, v.Decision)
				return nil
			})
		})
	}
	return patches.Wait()
}

// growClaim puts a failure in the claim's note, so that it stops no other claim.
func (c *controller) growClaim(ctx context.Context, p *policy, claim *corev1.PersistentVolumeClaim, decision growth.Decision) {
	limited, cancel := context.WithTimeout(ctx, patchTimeout)
	defer cancel()
	_, err := growth.Apply(limited, c.rt.Kube.CoreV1(), claim, decision)
	if errors.Is(err, growth.ErrChanged) || (err != nil && ctx.Err() != nil) {
		return
	}
	c.notes.update(claim, func(n *note) { n.failure = nextFailure(n.failure, err, decision.To, c.rt.Clock.Now(), c.options.retry) })

	log := c.rt.Log.With("policy", cache.MetaObjectToName(p).String(), "claim", claim.Name)
	if err != nil {
		log.Warn("Cannot grow a claim", "error", err)
		return
	}
	from, to := growth.Format(growth.Request(claim)), growth.Format(decision.To)
	log.Info("Grew a claim", "from", from, "to", to, "reason", decision.Reason)
	c.metrics.grew(decision.Reason, decision.To-growth.Request(claim))
	c.rt.Events.Eventf(p, corev1.EventTypeNormal, "Grown", "Raised the request of claim %s from %s to %s: %s", claim.Name, from, to, decision.Message)
}

// nextFailure is what to remember after a patch that ended in err.
func nextFailure(last *failure, err error, to int64, now time.Time, longest time.Duration) *failure {
	if err == nil {
		return nil
	}
	delay := retryAfterError
	if errors.Is(err, growth.ErrRefused) {
		delay = retryAfterRefusal
	}
	if last != nil && last.to == to {
		delay = max(delay, 2*last.delay)
	}
	delay = min(delay, longest)
	return &failure{err: err, to: to, delay: delay, retryAt: now.Add(delay)}
}

// Watches implements usage.Consumer.
func (c *controller) Watches(key usage.Key) bool {
	claim, ok := c.targets.claims.Get(key.Namespace, key.Name)
	return ok && len(c.targets.covering(claim)) > 0
}

// Sampled implements usage.Consumer.
func (c *controller) Sampled(key usage.Key) {
	if claim, ok := c.targets.claims.Get(key.Namespace, key.Name); ok {
		c.loop.Add(keysOf(c.targets.covering(claim))...)
	}
}
