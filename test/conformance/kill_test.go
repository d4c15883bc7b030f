package conformance

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

var namespacedPath = regexp.MustCompile(`^.*/namespaces/[^/]+/|shop-configmap-|-[0-9a-f]{10}`)

// stepOf names a write as in "PATCH records/first/status", the same in every run.
func stepOf(request *http.Request) string {
	return request.Method + " " + namespacedPath.ReplaceAllString(request.URL.Path, "")
}

// isSerialWrite holds for the writes that come in the same order in every run. Counting others too, such as those of the
// Run's status, would shift the count and let some step escape its kill.
func isSerialWrite(request *http.Request) bool {
	path := request.URL.Path
	return !isRunStatusWrite(request) && !strings.Contains(path, "/leases") && !strings.Contains(path, "reviews")
}

// kill is a plan to kill a process after its nth write of some sort.
type kill struct {
	nth  int
	done <-chan struct{}

	mu    sync.Mutex
	steps []string
}

func killAfter(proxy *sandboxtest.Proxy, nth int, counts func(*http.Request) bool, killProcess func()) *kill {
	k := &kill{nth: nth}
	k.done = proxy.KillAfter(nth, func(request *http.Request) bool {
		if !counts(request) {
			return false
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		k.steps = append(k.steps, stepOf(request))
		return true
	}, killProcess)
	return k
}

// step returns the write after which the process was killed, once it has been. It is "" if there were not so many.
func (k *kill) step() string {
	k.mu.Lock()
	steps := k.steps
	k.mu.Unlock()
	if len(steps) < k.nth {
		return ""
	}
	<-k.done
	return steps[k.nth-1]
}

// missedSteps returns the steps of a Run's life that no kill has followed. A retry or an event that comes early shifts
// the count, so a sweep by number can skip one, and the caller then aims at it by name. ownSteps are those that only the
// caller's front end takes.
func missedSteps(killedAfter []string, ownSteps ...string) []string {
	steps := append(ownSteps,
		"POST records", "POST events", "PATCH runs/shop", "PATCH runs/shop/status",
		"PATCH records/first/status", "PATCH configmaps/first", "DELETE configmaps/first", "DELETE records/first", "PATCH records/first",
		"PATCH records/legacy/status", "PATCH configmaps/legacy", "DELETE records/legacy", "PATCH records/legacy",
		"PATCH records/doomed/status", "PATCH configmaps/doomed", "DELETE configmaps/doomed", "DELETE records/doomed", "PATCH records/doomed",
	)
	return slices.DeleteFunc(steps, func(step string) bool { return slices.Contains(killedAfter, step) })
}

func isStep(step string) func(*http.Request) bool {
	return func(request *http.Request) bool { return stepOf(request) == step }
}
