//go:build long

package faults

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

var historyRounds = flag.Int("history-rounds", 4, "how often each kind of fault strikes the conditional writes")

var pods = corev1.SchemeGroupVersion.WithResource("pods")

// member is a store pod that runs.
type member struct {
	*sandboxtest.Space
	pod             string
	gateway, garage int
	// frozenFor is the length of a freeze. Some outlast every timeout between the replicas.
	frozenFor time.Duration
}

var memberFaults = []struct {
	name   string
	strike func(member)
}{
	{"kill Garage", func(m member) { m.signal(m.garage, syscall.SIGKILL) }},
	{"kill the container", func(m member) { m.signal(-m.gateway, syscall.SIGKILL) }},
	{"delete the pod", func(m member) { m.Delete(pods, m.pod) }},
	{"freeze Garage", func(m member) { m.freeze(m.garage) }},
	{"freeze the gateway", func(m member) { m.freeze(m.gateway) }},
	{"freeze the pod", func(m member) { m.freeze(-m.gateway) }},
}

// signal takes a negative id for a process group.
func (m member) signal(pid int, signal syscall.Signal) {
	require.NoError(m.T, syscall.Kill(pid, signal))
}

// freeze lets the process wake with whatever it was about to write, unless its supervisor has killed it by then.
func (m member) freeze(pid int) {
	defer m.Node.HoldRestarts()()
	m.signal(pid, syscall.SIGSTOP)
	<-time.After(m.frozenFor)
	if err := syscall.Kill(pid, syscall.SIGCONT); !errors.Is(err, syscall.ESRCH) {
		require.NoError(m.T, err)
	}
}

func TestConditionalWritesAreLinearizableThroughKillsAndFreezes(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint("replicas=", replicas), func(t *testing.T) {
			cluster := sandboxtest.New(t, sandbox.Options{})
			cluster.Daemon(t, append([]string{"bucket", "sts", "--store-replicas=" + strconv.Itoa(replicas)}, sandboxtest.StoreFlags...)...)
			system := cluster.In(t, daemon.DefaultNamespace)
			bucket := cluster.Space(t).Bucket("locks", "2Gi")
			var gateways []*sandboxtest.Bucket
			var all []int
			for number := range replicas {
				gateways = append(gateways, cluster.Through(bucket, number))
				all = append(all, number)
			}

			random := rand.New(rand.NewPCG(*seed, uint64(replicas)))
			counts := map[int]int{}
			for round := range *historyRounds {
				// Two faults a history keep the writes with an unknown outcome few enough for the checker.
				order := random.Perm(len(memberFaults))
				for i := 0; i < len(order); i += 2 {
					h := startHistory(t, fmt.Sprint(round, "-", i), random.Uint64(), gateways...)
					h.awaitWins(all...)
					for _, kind := range order[i : i+2] {
						victim := awaitMember(system, sandboxtest.StorePod(random.IntN(replicas)))
						victim.frozenFor = time.Duration(300+random.IntN(10_000)) * time.Millisecond
						t.Logf("%s: %s", victim.pod, memberFaults[kind].name)
						memberFaults[kind].strike(victim)
						h.awaitWins(all...)
					}
					for status, count := range h.check() {
						counts[status] += count
					}
				}
			}
			t.Logf("%d faults with seed %d; operations by status, 0 for an unknown outcome: %v", *historyRounds*len(memberFaults), *seed, counts)
			require.Positive(t, counts[http.StatusPreconditionFailed])
			require.Positive(t, counts[unknown], "no fault has cut a write short")
			if replicas > 1 {
				requireLocksWithoutOne(t, awaitMember(system, sandboxtest.StorePod(0)), gateways[1:])
			}
		})
	}
}

// requireLocksWithoutOne shows that a silent member holds up only the objects that it was writing.
func requireLocksWithoutOne(t *testing.T, silent member, others []*sandboxtest.Bucket) {
	defer silent.Node.HoldRestarts()()
	silent.signal(-silent.gateway, syscall.SIGSTOP)
	defer silent.signal(-silent.gateway, syscall.SIGCONT)
	h := startHistory(t, "without-one", *seed, others...)
	h.awaitWins(0, 1)
	t.Logf("with %s frozen: %v", silent.pod, h.check())
}

// awaitMember waits for a pod that is ready and not being deleted.
func awaitMember(system *sandboxtest.Space, pod string) member {
	m := member{Space: system, pod: pod}
	sandboxtest.Eventually(system.T, func() error {
		if err := system.Shows(system.T.Context(), pods, system.Name, pod, "{.metadata.deletionTimestamp}{.status.containerStatuses[0].ready}", "true"); err != nil {
			return err
		}
		gateway, gatewayRuns := system.Node.Process(system.Name, pod)
		garage, garageRuns := system.Node.GaragePID(system.Name, pod)
		if !gatewayRuns || !garageRuns {
			return fmt.Errorf("%s does not run", pod)
		}
		m.gateway = gateway.PID()
		m.garage = garage
		return nil
	})
	return m
}
