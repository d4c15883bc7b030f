package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// removalLog is what the removals of one Run share. Its zero value is ready to use.
type removalLog struct {
	mu sync.Mutex
	// failingSince is when removals began to fail in each cluster, by the name of its kubeconfig Secret. The resources share
	// that time, or a chain of them would wait out the timeout one after another.
	failingSince map[string]time.Time
	orphans      []string
}

// noteAttempt takes the error of one try, or nil, and returns how long removals have been failing in that cluster.
func (l *removalLog) noteAttempt(kubeconfigSecret string, err error, now time.Time) time.Duration {
	if err == nil {
		l.resetCluster(kubeconfigSecret)
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if since, isFailing := l.failingSince[kubeconfigSecret]; isFailing {
		return now.Sub(since)
	}
	if l.failingSince == nil {
		l.failingSince = map[string]time.Time{}
	}
	l.failingSince[kubeconfigSecret] = now
	return 0
}

func (l *removalLog) resetCluster(kubeconfigSecret string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.failingSince, kubeconfigSecret)
}

func (l *removalLog) resetAllClusters() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.failingSince)
}

func (l *removalLog) addOrphan(target v1alpha1.Target) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.orphans = append(l.orphans, target.String())
}

func (l *removalLog) listOrphans() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.orphans)
}
