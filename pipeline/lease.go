package pipeline

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/internal/panics"
	"github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/kube"
)

// lease is a program's right to drive its Run. It compares no clocks across machines.
type lease struct {
	api      *engine.Home
	run      *v1alpha1.Run
	holder   string
	duration time.Duration
	// renewed is when the last renewal that succeeded was sent.
	renewed  atomic.Pointer[time.Time]
	released bool
}

// acquire takes a Run's Lease, unless a live process holds it.
func acquire(ctx context.Context, api *engine.Home, run *v1alpha1.Run, duration time.Duration) (*lease, error) {
	host, _ := os.Hostname() // It only helps a person to find the holder.
	l := &lease{api: api, run: run, duration: duration, holder: host + "_" + strings.ToLower(cryptorand.Text()[:8])}
	seen, err := l.awaitFree(ctx)
	if err != nil {
		return nil, err
	}
	err = l.renew(ctx, seen)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("%w; wait for it, or use another id", ErrBusy)
	}
	return l, explainLeaseError(err)
}

// awaitFree returns the Lease, or nil if there is none, once it may be taken. It tells a live holder from a dead one by
// watching the Lease for as long as that lasts.
func (l *lease) awaitFree(ctx context.Context) (*coordinationv1.Lease, error) {
	first, err := l.api.Lease(ctx, l.run.Namespace, l.run.Name)
	seen := first
	expiry := time.Now().Add(engine.LeaseDuration(first))
	// Only a read that was sent after the expiry shows that the holder was silent until then. A late reply does not.
	readAfterExpiry := false
	for {
		switch holder := engine.Holder(seen); {
		case err != nil:
			return nil, explainLeaseError(err)
		case holder == "":
			return seen, nil
		case holder == engine.DaemonHolder:
			return nil, errTornDown
		case seen.ResourceVersion != first.ResourceVersion:
			return nil, fmt.Errorf("%w: %s; wait for it, or use another id", ErrBusy, holder)
		case readAfterExpiry:
			return seen, nil
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(engine.LeaseDuration(first) / 15):
		}
		readAfterExpiry = !time.Now().Before(expiry)
		seen, err = l.api.Lease(ctx, l.run.Namespace, l.run.Name)
	}
}

func explainLeaseError(err error) error { return kube.Explain(err, coordinationv1.Resource("leases")) }

func (l *lease) renew(ctx context.Context, seen *coordinationv1.Lease) error {
	sent := time.Now()
	_, err := l.api.TakeLease(ctx, l.run.Namespace, l.run.Name, seen, l.holder, l.duration)
	if err == nil {
		l.renewed.Store(&sent)
	}
	return err
}

// keepRenewing renews the Lease, and returns why it no longer does. An outage only pauses the writes: nobody else can take the
// Lease during one, and the daemon starts its wait again after it. A server that refuses this process for as long as the
// Lease lasts is no outage, since it serves others.
func (l *lease) keepRenewing(ctx context.Context, log *slog.Logger, giveUpAfter time.Duration, checkRun func(context.Context) error) error {
	notRefused := time.Now()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(l.duration / 5):
		}
		err := panics.Catch(log, "renewing the Lease", func() error { return l.renewIfOurs(ctx, checkRun) })
		if !kube.IsRefusal(err) && !apierrors.IsUnauthorized(err) {
			notRefused = time.Now()
		}
		silence := time.Since(*l.renewed.Load())
		isAbandoned := silence > max(giveUpAfter, engine.DefaultAbandonAfter)
		isLockedOut := min(silence, time.Since(notRefused)) > l.duration
		switch {
		case errors.Is(err, ErrLeaseLost) || errors.Is(err, ErrEnded):
			return err
		case err != nil && (isAbandoned || isLockedOut):
			return fmt.Errorf("%w: it could not be renewed for %s: %w", ErrLeaseLost, silence.Round(time.Second), explainLeaseError(err))
		}
	}
}

func (l *lease) renewIfOurs(ctx context.Context, checkRun func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, max(l.duration, 5*time.Second))
	defer cancel()
	seen, err := l.api.Lease(ctx, l.run.Namespace, l.run.Name)
	switch holder := engine.Holder(seen); {
	case err != nil:
		return err
	case holder != l.holder:
		l.renewed.Store(&time.Time{})
		return fmt.Errorf("%w to %s", ErrLeaseLost, cmp.Or(holder, "a deletion"))
	}
	if err := l.renew(ctx, seen); err != nil {
		return err
	}
	return checkRun(ctx)
}

var errNotRenewed = errors.New("the run's Lease was not renewed in time")

// mayWrite leaves a third of the Lease for requests that are on their way.
func (l *lease) mayWrite() error {
	if time.Since(*l.renewed.Load()) > l.duration*2/3 {
		return errNotRenewed
	}
	return nil
}

func (l *lease) fence(next http.RoundTripper) http.RoundTripper { return fence{l, next} }

// fence fails every request while the Lease may be another process's.
type fence struct {
	lease *lease
	next  http.RoundTripper
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := f.lease.mayWrite(); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return f.next.RoundTrip(request)
}

func (l *lease) release(ctx context.Context) {
	if l.released {
		return
	}
	l.released = true
	ctx, cancel := context.WithTimeout(ctx, l.duration)
	defer cancel()
	// A renewal that was cut short may land in between. A Lease that stays only makes the next holder wait.
	_ = retry.RetryOnConflict(retry.DefaultRetry, func() error { return l.api.DropLease(ctx, l.run.Namespace, l.run.Name, l.holder) })
}
