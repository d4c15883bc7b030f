// Package faults runs two daemon replicas under a mixed load while it breaks things. `make faults` is the long run.
package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	awssts "github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/require"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/status"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the order and the lengths of the faults")
	rounds = flag.Int("rounds", defaultRounds, "how often each kind of fault is put in")
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

type arena struct {
	*sandboxtest.Space
	t        *testing.T
	random   *rand.Rand
	proxy    *sandboxtest.Proxy
	args     []string
	replicas [2]atomic.Pointer[sandbox.Daemon]
	probe    *sandboxtest.Bucket
}

type fault struct {
	name string
	// lethal faults can end a daemon process.
	lethal bool
	inject func(*arena)
}

var faults = []fault{
	{"drop replies", false, func(a *arena) { a.disturb(true, a.dropping(true)) }},
	{"drop requests", false, func(a *arena) { a.disturb(true, a.dropping(false)) }},
	{"delay replies", false, func(a *arena) { a.disturb(true, a.delaying()) }},
	{"kill Garage", false, func(a *arena) { a.replaceGarage(syscall.SIGKILL) }},
	{"freeze Garage", false, func(a *arena) { a.replaceGarage(syscall.SIGSTOP) }},
	{"kill the store's container", false, (*arena).killStoreContainer},
	{"kill the leader", true, func(a *arena) { a.depose((*sandbox.Daemon).Kill) }},
	{"freeze the leader", true, (*arena).freezeLeader},
	{"drop replies, the Lease's too", true, func(a *arena) { a.disturb(false, a.dropping(true)) }},
	{"restart the API server", true, (*arena).restartAPIServer},
}

func TestUnderLoadAndFaults(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.New(t, sandbox.Options{})
	a := &arena{Space: cluster.Space(t), t: t, random: rand.New(rand.NewPCG(*seed, 0)), proxy: cluster.Proxy(t)}
	a.args = append([]string{a.proxy.DaemonFlag(t), "--usage-interval=300ms", "--max-live-keys=50"}, sandboxtest.StoreFlags...)
	a.revive("--lease-duration=60s")
	a.probe = a.Bucket("probe", "1Mi")
	load := a.startLoad()
	count := 0
	run := func(lethal bool) {
		for range *rounds {
			for _, i := range a.random.Perm(len(faults)) {
				if f := faults[i]; f.lethal == lethal && !t.Failed() {
					count++
					t.Logf("fault %d: %s", count, f.name)
					f.inject(a)
					a.revive()
				}
			}
			load.awaitProgress()
		}
	}

	// Creep shows only in a process that lives through the faults.
	load.awaitProgress()
	leader := a.leader()
	var before footprint
	sandboxtest.Eventually(t, func() (err error) {
		before, err = footprintOf(t.Context(), leader)
		return err
	})
	run(false)
	require.False(t, leader.Exited())
	sandboxtest.Eventually(t, func() error {
		after, err := footprintOf(t.Context(), leader)
		if err != nil {
			return err
		}
		if after.goroutines > before.goroutines+20 || after.heapGoal > 1.5*before.heapGoal+8e6 {
			return fmt.Errorf("the leader went from %s to %s", before, after)
		}
		t.Logf("the leader went from %s to %s", before, after)
		return nil
	})

	for i := range a.replicas {
		a.replicas[i].Load().Stop()
	}
	a.revive()
	run(true)
	load.finish()
	t.Logf("%d faults with seed %d", count, *seed)
}

// revive starts the replicas that have ended, as a Deployment would.
func (a *arena) revive(args ...string) {
	for i := range a.replicas {
		if d := a.replicas[i].Load(); d == nil || d.Exited() {
			d, err := a.StartDaemon(slices.Concat(a.args, []string{"--lease-duration=6s"}, args)...)
			require.NoError(a.t, err)
			a.replicas[i].Store(d)
		}
	}
}

// footprint is what a leak would raise.
type footprint struct{ goroutines, heapGoal float64 }

func (f footprint) String() string {
	return fmt.Sprintf("%.0f goroutines and a heap goal of %.0f MB", f.goroutines, f.heapGoal/1e6)
}

// footprintOf fails if the daemon cannot be scraped: a figure of zero would pass for the absence of a leak.
func footprintOf(ctx context.Context, d *sandbox.Daemon) (footprint, error) {
	goroutines, hasGoroutines := sandboxtest.Metric(ctx, d, "go_goroutines")
	heapGoal, hasHeapGoal := sandboxtest.Metric(ctx, d, "go_memstats_next_gc_bytes")
	if !hasGoroutines || !hasHeapGoal {
		return footprint{}, errors.New("the daemon's metrics could not be read")
	}
	return footprint{goroutines, heapGoal}, nil
}

func (a *arena) leads(d *sandbox.Daemon) bool {
	value, found := sandboxtest.Metric(a.t.Context(), d, "platformd_leader")
	return found && value == 1
}

// leader waits until both replicas are ready and one leads.
func (a *arena) leader() (leader *sandbox.Daemon) {
	sandboxtest.Eventually(a.t, func() error {
		a.revive()
		leader = nil
		for i := range a.replicas {
			d := a.replicas[i].Load()
			if _, err := d.Get(a.t.Context(), "/readyz"); err != nil {
				return err
			} else if a.leads(d) {
				leader = d
			}
		}
		if leader == nil {
			return errors.New("nobody leads")
		}
		return nil
	})
	return leader
}

// depose also checks that STS answers every request until the other replica leads.
func (a *arena) depose(strike func(*sandbox.Daemon)) {
	// An earlier fault may have left the store, and so the bucket, not Ready.
	a.In(a.t, "").Await(storev1.Modules, storev1.StoreName, sandbox.Condition(storev1.ConditionStorageReady), "True")
	a.AwaitCondition(bucketv1.SystemBuckets, "probe", status.Ready, "True")
	leader, follower := a.leader(), a.replicas[0].Load()
	if follower == leader {
		follower = a.replicas[1].Load()
	}
	strike(leader)
	sandboxtest.Eventually(a.t, func() error {
		_, err := a.probe.Exchange(a.probe.Token(), 1, func(o *awssts.Options) { o.BaseEndpoint = &follower.STSEndpoint })
		require.NoError(a.t, err, "STS during a handover")
		if !a.leads(follower) {
			return errors.New("the follower does not lead yet")
		}
		return nil
	})
}

// freezeLeader wakes it when its successor is at work. It must exit by itself, having harmed nothing.
func (a *arena) freezeLeader() {
	var frozen *sandbox.Daemon
	a.depose(func(d *sandbox.Daemon) { frozen = d; d.Signal(syscall.SIGSTOP) })
	frozen.Signal(syscall.SIGCONT)
	require.Error(a.t, frozen.Wait())
}

func (a *arena) restartAPIServer() {
	a.KillAPIServer()
	require.NoError(a.t, a.StartAPIServer(a.t.Context()))
	a.leader()
}

const storePod = storev1.StoreName + "-0-0"

// awaitGarage returns the id of the store's Garage process, once there is one with another id than not.
func (a *arena) awaitGarage(not int) (pid int) {
	sandboxtest.Eventually(a.t, func() error {
		var runs bool
		if pid, runs = a.Node.GaragePID(daemon.DefaultNamespace, storePod); !runs || pid == not {
			return errors.New("no new Garage runs")
		}
		return nil
	})
	return pid
}

// replaceGarage signals Garage alone, and waits until its supervisor has seen to it that another runs.
func (a *arena) replaceGarage(signal syscall.Signal) {
	pid := a.awaitGarage(0)
	require.NoError(a.t, syscall.Kill(pid, signal))
	a.awaitGarage(pid)
}

// killStoreContainer ends the gateway, Garage and its supervisor at once.
func (a *arena) killStoreContainer() {
	pid := a.awaitGarage(0)
	replica, runs := a.Node.Process(daemon.DefaultNamespace, storePod)
	require.True(a.t, runs)
	replica.Kill()
	a.awaitGarage(pid)
}

// disturb applies a fault to the next few dozen of the daemons' requests.
func (a *arena) disturb(spareLease bool, fault sandboxtest.Fault) {
	a.leader()
	var left atomic.Int32
	left.Store(40 + a.random.Int32N(60))
	a.proxy.Inject(func(r *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
		if spareLease && strings.Contains(r.URL.Path, "/leases") || left.Add(-1) < 0 {
			return forward()
		}
		return fault(r, forward)
	})
	sandboxtest.Eventually(a.t, func() error {
		if left.Load() > 0 {
			return errors.New("the daemons make no requests")
		}
		return nil
	})
	a.proxy.Inject(nil)
}

// dice returns seeded numbers below n to any goroutine.
func (a *arena) dice() func(n int) int {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(a.random.Uint64(), 0))
	return func(n int) int {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(n)
	}
}

// dropping loses a third of the requests, before or after they have taken effect.
func (a *arena) dropping(afterEffect bool) sandboxtest.Fault {
	roll := a.dice()
	return func(_ *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
		if roll(3) > 0 {
			return forward()
		}
		if afterEffect {
			if response, err := forward(); err == nil {
				_ = response.Body.Close()
			}
		}
		return nil, sandboxtest.ErrDropped
	}
}

func (a *arena) delaying() sandboxtest.Fault {
	roll := a.dice()
	return func(_ *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
		defer time.Sleep(time.Duration(roll(600)) * time.Millisecond)
		return forward()
	}
}
