package sts

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/platformd/platformd/shared/ledger"
	"github.com/platformd/platformd/shared/loop"
)

const (
	surveyTimeout = 5 * time.Second
	surveyWorkers = 8
	// surveyCostPerPod is how long a survey's result is reused, for each pod in it. However many requests are refused,
	// a bucket then costs the API server 50 reads a second at most.
	surveyCostPerPod = 20 * time.Millisecond
	maxSurveys       = 128
)

// podSurveyor finds the pods that hold keys of a full bucket and have ended. It reads them one by one, since a watch
// of every pod in the cluster would cost much memory for a rare need.
type podSurveyor struct {
	pods corev1client.PodsGetter
	// liveKeys takes a bucket's id.
	liveKeys func(string) []ledger.Entry
	clock    clock.PassiveClock
	log      *slog.Logger

	running singleflight.Group
	// surveys holds the last survey by bucket id.
	surveys *lru.Cache
}

type survey struct {
	ended     map[string]bool
	goodUntil time.Time
}

// ended returns the UIDs of those pods. A pod that cannot be read counts as running.
func (p *podSurveyor) ended(ctx context.Context, bucketID string) map[string]bool {
	result, _, _ := p.running.Do(bucketID, func() (any, error) {
		known, _ := p.surveys.Get(bucketID)
		last, _ := known.(survey)
		if p.clock.Now().Before(last.goodUntil) {
			return last, nil
		}
		// The survey serves other callers too, so it outlives this one.
		next := p.survey(context.WithoutCancel(ctx), podsOf(p.liveKeys(bucketID)))
		p.surveys.Add(bucketID, next)
		return next, nil
	})
	return result.(survey).ended
}

func (p *podSurveyor) survey(ctx context.Context, pods map[string]cache.ObjectName) survey {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	ended := map[string]bool{}
	var mu sync.Mutex
	var reads errgroup.Group
	reads.SetLimit(surveyWorkers)
	for uid, name := range pods {
		reads.Go(func() error {
			return loop.CatchPanic(func() error {
				pod, err := p.pods.Pods(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
				if apierrors.IsNotFound(err) {
					pod = nil
				} else if err != nil {
					return err
				}
				mu.Lock()
				defer mu.Unlock()
				ended[uid] = hasEnded(pod, uid)
				return nil
			})
		})
	}
	if err := reads.Wait(); err != nil {
		p.log.Warn("Cannot tell whether some pods that hold keys still run, so they keep them", "error", err)
	}
	return survey{ended: ended, goodUntil: p.clock.Now().Add(time.Duration(len(pods)) * surveyCostPerPod)}
}

// podsOf returns the pods that hold the keys, by UID.
func podsOf(keys []ledger.Entry) map[string]cache.ObjectName {
	pods := map[string]cache.ObjectName{}
	for _, key := range keys {
		if account, isAccount := ledger.AccountOf(key.Subject); isAccount && key.PodUID() != "" && key.Holder.Pod != "" {
			pods[key.PodUID()] = cache.NewObjectName(account.Namespace, key.Holder.Pod)
		}
	}
	return pods
}

// hasEnded takes the pod that now has the name of the one with this UID, or nil. A pod that is being deleted still
// runs, and may be writing its last data.
func hasEnded(pod *corev1.Pod, uid string) bool {
	return pod == nil || string(pod.UID) != uid || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
