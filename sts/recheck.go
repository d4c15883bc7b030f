package sts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/ledger"
	"github.com/platformd/platformd/shared/loop"
)

const (
	// denialGrace is how long a grant must stay away. Tools delete a binding and make it again to change its role, and
	// that must not end the keys of running programs.
	denialGrace    = 1500 * time.Millisecond
	recheckTimeout = time.Minute
	// recheckWorkers is how many buckets are checked at once, and reviewWorkers how many holders of each.
	recheckWorkers = 4
	reviewWorkers  = 8
)

// rechecker revokes the keys of holders who have lost a grant, or whose account is gone. It runs on every replica, since
// its writes are ordered as all writes to a ledger are.
type rechecker struct {
	ledgers     *ledgers
	writer      *ledger.Writer
	accounts    *accounts
	kube        kubernetes.Interface
	revocations *revocationLog
	// interval is the pace for authorizers whose changes cannot be watched.
	interval time.Duration

	mu sync.Mutex
	// deniedSince has, by ledger and key id, when the present run of denials began.
	deniedSince map[loop.Key]map[string]time.Time
}

// standing is what Kubernetes says of a key's holder now. The zero value means that it did not say.
type standing struct {
	accountDeleted bool
	// lacks has a grant that the authorizer has refused. One is enough to end a key.
	lacks accesskey.Grants
}

// judgement is what to do with one bucket's keys.
type judgement struct {
	// revoke has the cause by key id.
	revoke map[string]cause
	// deniedSince has the keys that are denied, but not yet for long enough.
	deniedSince map[string]time.Time
}

// judge takes standings by key id, and deniedSince from the last judgement.
func judge(keys []ledger.Entry, standings map[string]standing, deniedSince map[string]time.Time, now time.Time) judgement {
	j := judgement{revoke: map[string]cause{}, deniedSince: map[string]time.Time{}}
	for _, key := range keys {
		holder := standings[key.KeyID]
		since, wasDenied := deniedSince[key.KeyID]
		switch {
		case holder.accountDeleted:
			j.revoke[key.KeyID] = accountDeleted
		case holder.lacks&grantsOf(key) == 0:
		case !wasDenied:
			j.deniedSince[key.KeyID] = now
		case now.Sub(since) < denialGrace:
			j.deniedSince[key.KeyID] = since
		default:
			j.revoke[key.KeyID] = grantRemoved
		}
	}
	return j
}

// grantsOf returns none for an id that does not parse.
func grantsOf(key ledger.Entry) accesskey.Grants {
	claims, _ := accesskey.Parse(key.KeyID)
	return claims.Grants
}

func (r *rechecker) reconcile(ctx context.Context, name loop.Key) error {
	ctx, cancel := context.WithTimeout(ctx, recheckTimeout)
	defer cancel()
	deniedSince := r.takeDenials(name)
	stored, exists := r.ledgers.get(name.Name)
	if !exists {
		return nil
	}
	bucket := cache.NewObjectName(stored.Bucket.Namespace, stored.Bucket.Name)
	now := r.ledgers.clock.Now()
	keys := stored.Live(r.ledgers.root().Fingerprint(), now)

	standings, askErr := r.ask(ctx, bucket, keys)
	j := judge(keys, standings, deniedSince, now)
	r.keepDenials(name, j.deniedSince)

	if len(j.revoke) > 0 {
		revoked, err := r.writer.Revoke(ctx, stored.Bucket.ID, func(key ledger.Entry) bool { return j.revoke[key.KeyID] != "" })
		if err != nil {
			return err
		}
		for _, key := range revoked {
			r.revocations.announce(bucket, key, j.revoke[key.KeyID])
		}
	}
	switch {
	case len(j.deniedSince) > 0:
		first := slices.MinFunc(slices.Collect(maps.Values(j.deniedSince)), time.Time.Compare)
		return loop.Wait(denialGrace - r.ledgers.clock.Since(first))
	case askErr != nil:
		return fmt.Errorf("some keys of bucket %s are kept, since their holders' rights could not be checked: %w", bucket, askErr)
	}
	return loop.Wait(wait.Jitter(r.interval*3/4, 1.0/3))
}

// ask returns the standings by key id, even with an error. It asks once for all keys that one token has got.
func (r *rechecker) ask(ctx context.Context, bucket cache.ObjectName, keys []ledger.Entry) (map[string]standing, error) {
	byHolder := map[string][]ledger.Entry{}
	for _, key := range keys {
		holder, _ := json.Marshal(key.Holder) // It was read from JSON.
		identity := key.Subject + " " + key.Grants + " " + string(holder)
		byHolder[identity] = append(byHolder[identity], key)
	}
	standings := map[string]standing{}
	var mu sync.Mutex
	var reviews errgroup.Group
	reviews.SetLimit(reviewWorkers)
	for _, held := range byHolder {
		reviews.Go(func() error {
			return loop.CatchPanic(func() error {
				answer, err := r.standingOf(ctx, bucket, held[0])
				mu.Lock()
				defer mu.Unlock()
				for _, key := range held {
					standings[key.KeyID] = answer
				}
				return err
			})
		})
	}
	return standings, reviews.Wait()
}

// standingOf returns as much as it could learn, even with an error.
func (r *rechecker) standingOf(ctx context.Context, bucket cache.ObjectName, key ledger.Entry) (s standing, err error) {
	user, isKnown := key.User()
	s.accountDeleted, err = r.accounts.isDeleted(ctx, key.Subject, user.UID)
	if s.accountDeleted || !isKnown {
		// A review without the holder's groups and extras could deny what the holder may still do.
		return s, err
	}
	for grant, subresource := range map[accesskey.Grants]string{accesskey.Read: v1alpha1.SubresourceRead, accesskey.Write: v1alpha1.SubresourceWrite} {
		if !grantsOf(key).Has(grant) {
			continue
		}
		refused, reviewErr := r.isRefused(ctx, user, bucket, subresource)
		err = errors.Join(err, reviewErr)
		if refused {
			s.lacks = grant
			break
		}
	}
	return s, err
}

func (r *rechecker) isRefused(ctx context.Context, user authenticationv1.UserInfo, bucket cache.ObjectName, subresource string) (bool, error) {
	status, err := reviewAccess(ctx, r.kube, user, bucket, subresource)
	if err != nil {
		return false, err
	}
	return isClearRefusal(status)
}

func (r *rechecker) takeDenials(name loop.Key) map[string]time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	deniedSince := r.deniedSince[name]
	delete(r.deniedSince, name)
	return deniedSince
}

func (r *rechecker) keepDenials(name loop.Key, deniedSince map[string]time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(deniedSince) > 0 {
		r.deniedSince[name] = deniedSince
	}
}
