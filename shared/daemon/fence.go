package daemon

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var errNotLeading = errors.New("the Lease was not renewed in time, so another replica may lead")

// fence is the Lease's lock, and remembers how long the last renewal is good
// for. client-go notices a lost Lease only after retrying for its whole deadline;
// a leader that wakes from a freeze would write beside its successor until then.
type fence struct {
	resourcelock.Interface
	validFor time.Duration
	until    atomic.Pointer[time.Time]
}

type fenceKey struct{}

// MayWrite fails if ctx is a leader task's and the Lease may have passed to
// another replica. Calls through Runtime.Config ask by themselves; ask before
// changing anything outside Kubernetes.
func MayWrite(ctx context.Context) error {
	f, ok := ctx.Value(fenceKey{}).(*fence)
	if !ok {
		return nil
	}
	until := f.until.Load()
	// Round(0) drops the monotonic reading, which leaves the wall clock's.
	if until == nil || hasExpired(time.Until(*until), time.Until(until.Round(0))) {
		return errNotLeading
	}
	return nil
}

// hasExpired takes the time that a renewal has left by each clock. Neither is enough: the monotonic one stands still
// while a machine sleeps, and the wall clock can be set back.
func hasExpired(leftByMonotonic, leftByWall time.Duration) bool {
	return leftByMonotonic < 0 || leftByWall < 0
}

func (f *fence) guard(ctx context.Context) context.Context {
	return context.WithValue(ctx, fenceKey{}, f)
}

func (f *fence) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(func() error { return f.Interface.Create(ctx, record) })
}

func (f *fence) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(func() error { return f.Interface.Update(ctx, record) })
}

func (f *fence) renew(write func() error) error {
	until := time.Now().Add(f.validFor)
	if err := write(); err != nil {
		return err
	}
	f.until.Store(&until)
	return nil
}

type fencedTransport struct{ next http.RoundTripper }

func (t fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := MayWrite(request.Context()); err != nil {
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, err
		}
	}
	return t.next.RoundTrip(request)
}

func (t fencedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
