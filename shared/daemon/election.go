package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/shared/kube"
)

// Name is that of the daemon's Lease, ServiceAccount and Deployment.
const Name = "platformd"

var errLeaseLost = errors.New("lost the Lease, so this replica stops; it follows once it is started again")

type election struct {
	rt      *Runtime
	self    candidate
	leases  coordination.LeaseInterface
	fence   *fence
	elector *leaderelection.LeaderElector
	won     chan context.Context
	// observed delivers the Lease as the elector last saw it.
	observed <-chan *coordinationv1.Lease
	metrics  electionMetrics
}

type electionMetrics struct{ leading, partsWithoutLeader prometheus.Gauge }

func newElectionMetrics(registry prometheus.Registerer) electionMetrics {
	return electionMetrics{
		leading: promauto.With(registry).NewGauge(prometheus.GaugeOpts{
			Name: "platformd_leader", Help: "1 on the replica that holds the Lease, 0 on the others.",
		}),
		partsWithoutLeader: promauto.With(registry).NewGauge(prometheus.GaugeOpts{
			Name: "platformd_parts_without_leader", Help: "Parts of this replica that do no work because the leader does not run them.",
		}),
	}
}

func newElection(ctx context.Context, rt *Runtime, duration time.Duration, self candidate, metrics electionMetrics) (*election, error) {
	// A dialer of its own gives the Lease a connection that no burst of work shares.
	config := rest.CopyConfig(rt.Config)
	config.Dial = (&net.Dialer{Timeout: duration}).DialContext
	config.Timeout = duration / 3
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if err := checkLease(ctx, rt); err != nil {
		return nil, err
	}

	holder := self.String()
	leases := client.Leases(rt.Namespace)
	observed := observeLeases(leases)
	e := &election{rt: rt, self: self, leases: leases, won: make(chan context.Context, 1), observed: observed.latest, metrics: metrics}
	e.fence = &fence{
		validFor: duration * 2 / 3,
		Interface: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: rt.Namespace, Name: Name},
			Client:     observed,
			LockConfig: resourcelock.ResourceLockConfig{Identity: holder},
		},
	}
	e.elector, err = leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:            e.fence,
		LeaseDuration:   duration,
		RenewDeadline:   e.fence.validFor,
		RetryPeriod:     min(time.Second, duration/10),
		ReleaseOnCancel: false, // It would release before the tasks have drained.
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) { e.won <- ctx },
			OnStoppedLeading: func() {},
			OnNewLeader: func(leader string) {
				if leader != holder && leader != "" {
					rt.Log.Info("Following", "leader", leader)
				}
			},
		},
	})
	return e, err
}

// checkLease turns a missing right or namespace into an error. The elector
// would retry either for ever.
func checkLease(ctx context.Context, rt *Runtime) error {
	leases := rt.Kube.CoordinationV1().Leases(rt.Namespace)
	lease, err := leases.Get(ctx, Name, metav1.GetOptions{})
	dryRun := []string{metav1.DryRunAll}
	switch {
	case apierrors.IsNotFound(err):
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: Name}}
		_, err = leases.Create(ctx, lease, metav1.CreateOptions{DryRun: dryRun})
	case err == nil:
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{DryRun: dryRun})
	}
	switch {
	case err == nil, apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return nil
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the namespace %s does not exist; apply deploy/base.yaml, or name another with --namespace", rt.Namespace)
	}
	return kube.Explain(err, coordinationv1.Resource("leases"))
}

// run follows, then leads, until ctx ends or the Lease is lost or handed over.
func (e *election) run(ctx context.Context) error {
	// The Lease is renewed while the tasks drain, so the elector outlives ctx.
	electing, stopElecting := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		e.elector.Run(klog.NewContext(electing, klog.Background().V(1)))
	}()

	var successor *Leader
	var err error
	if term, won := e.follow(ctx); won {
		successor, err = e.lead(ctx, term)
	}
	stopElecting()
	<-ended
	if err != nil {
		return err
	}
	e.release(context.WithoutCancel(ctx), successor)
	if successor != nil {
		return fmt.Errorf("handed the Lease to %s, which runs more parts, so this replica stops; it follows once it is started again", successor)
	}
	return nil
}

// follow returns when this replica has won the Lease, or ctx has ended. term ends when the Lease is lost.
func (e *election) follow(ctx context.Context) (term context.Context, won bool) {
	defer e.metrics.partsWithoutLeader.Set(0)
	var reported []string
	for {
		select {
		case <-ctx.Done():
			return nil, false
		case term := <-e.won:
			return term, true
		case lease := <-e.observed:
			leader, held := holderOf(lease)
			if !held {
				continue
			}
			missing := e.self.partsMissingFrom(leader)
			if len(missing) > 0 && !slices.Equal(missing, reported) {
				e.rt.Log.Warn("The leader does not run all of this replica's parts; unless it hands over, give all replicas the same parts",
					"leader", leader.String(), "missing", strings.Join(missing, ","))
			}
			reported = missing
			e.metrics.partsWithoutLeader.Set(float64(len(missing)))
			if needsListing(e.self, lease) {
				e.listAsCandidate(ctx)
			}
		}
	}
}

// listAsCandidate only logs a failure, because the next read of the Lease leads to another try.
func (e *election) listAsCandidate(ctx context.Context) {
	err := e.editLease(ctx, func(lease *coordinationv1.Lease) {
		entry := e.self
		entry.Seen = renewTime(lease)
		setCandidates(lease, append(without(candidatesOf(lease), entry.Identity), entry))
	})
	if err != nil {
		e.rt.Log.Debug("Could not ask for the Lease", "error", err)
	}
}

// lead returns once the leader's tasks have drained. The successor is nil unless they stopped for a handover.
func (e *election) lead(ctx, term context.Context) (successor *Leader, _ error) {
	e.rt.Log.Info("Leading", "identity", e.fence.Identity())
	e.metrics.leading.Set(1)
	defer e.metrics.leading.Set(0)

	work, stop := context.WithCancel(e.fence.guard(ctx))
	defer context.AfterFunc(term, stop)()
	var tasks sync.WaitGroup
	tasks.Go(func() { runTasks(work, e.rt.leaderTasks) })
	successor = e.awaitSuccessor(work)
	stop()
	tasks.Wait()
	if term.Err() != nil {
		return nil, errLeaseLost
	}
	return successor, nil
}

// awaitSuccessor returns nil if ctx ends first.
func (e *election) awaitSuccessor(ctx context.Context) *Leader {
	for {
		select {
		case <-ctx.Done():
			return nil
		case lease := <-e.observed:
			if successor, found := chooseSuccessor(e.self, candidatesOf(lease)); found {
				return &successor
			}
		}
	}
}

// release takes this replica off the Lease, as its holder and as a candidate. A successor is written in as the holder,
// so that no replica with fewer parts can win the Lease first.
func (e *election) release(ctx context.Context, successor *Leader) {
	e.fence.until.Store(nil)
	var held bool
	err := e.editLease(ctx, func(lease *coordinationv1.Lease) {
		candidates := without(candidatesOf(lease), e.self.Identity)
		held = ptr.Deref(lease.Spec.HolderIdentity, "") == e.self.String()
		switch {
		case held && successor != nil:
			lease.Spec.HolderIdentity = new(successor.String())
			lease.Spec.RenewTime = new(metav1.NowMicro())
			candidates = without(candidates, successor.Identity)
		case held:
			lease.Spec.HolderIdentity = new("")
			lease.Spec.LeaseDurationSeconds = new(int32(1))
		}
		setCandidates(lease, candidates)
	})
	if err != nil {
		e.rt.Log.Debug("Could not release the Lease", "error", err)
	} else if held {
		e.rt.Log.Info("Released the Lease")
	}
}

// editLease writes the Lease if edit changes it. A renewal may land at any moment, even one that was cancelled.
func (e *election) editLease(ctx context.Context, edit func(*coordinationv1.Lease)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := e.leases.Get(ctx, Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edited := current.DeepCopy()
		edit(edited)
		if equality.Semantic.DeepEqual(current, edited) {
			return nil
		}
		_, err = e.leases.Update(ctx, edited, metav1.UpdateOptions{})
		return err
	})
}
