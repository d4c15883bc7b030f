//go:build long && linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

const (
	// siteNodes leaves a node free beside three members, even while the placement rules one out.
	siteNodes  = 5
	bucketName = "data"
	// restPoll slows the waits down, which would otherwise be most of the API server's work.
	restPoll = 300 * time.Millisecond
)

// site is a sandbox with a store on local volumes, and a load.
type site struct {
	*sandboxtest.Space
	t *testing.T
	// system is the daemon's namespace, and global the cluster scope.
	system, global *sandboxtest.Space
	load           *storeLoad
	// filter is nil if packets cannot be dropped.
	filter *packetFilter
	// offsite is started for the first backup.
	offsite *sandboxtest.Offsite

	daemon *sandbox.Daemon
	flags  map[string]string
	// What the store is asked for.
	replicas, bucketGiB int

	// These start anew with each turn.
	random *rand.Rand
	kills  int
}

func newSite(t *testing.T, replicas int) *site {
	s := &site{t: t, replicas: replicas, bucketGiB: 1}
	if mayDropPackets() {
		s.filter = newPacketFilter(t)
	}
	cluster := sandboxtest.New(t, sandbox.Options{Nodes: siteNodes, PodGroups: s.filter != nil})
	s.Space, s.system, s.global = cluster.Space(t), cluster.In(t, daemon.DefaultNamespace), cluster.In(t, "")
	// Every call of Garage's admin API costs 25 ms of processor time, so the polls of a store at rest are slow.
	s.flags = map[string]string{
		"lease-duration": "120s", "bucket-usage-interval": "5m", "bucket-recheck": "5m",
		"store-settle": "1s", "store-shutdown-delay": "1s",
		"store-class": node.LocalClass, "store-replicas": strconv.Itoa(replicas),
	}
	s.startDaemon()
	s.awaitRest()
	s.load = newStoreLoad(t, s.Bucket(bucketName, "1Gi"))
	s.load.start()
	s.load.outages(time.Now())
	return s
}

// play puts one fault in, and waits until the store is at rest.
func (s *site) play(next turn) outcome {
	k, err := kindNamed(next.Kind)
	require.NoError(s.t, err)
	s.random, s.kills = rand.New(rand.NewPCG(next.Seed, 0)), 0
	began, before := time.Now(), s.module().Status.Cluster
	s.t.Logf("%s: %s on %d", began.UTC().Format(time.RFC3339Nano), next.Kind, s.replicas)

	k.strike(s)
	s.awaitRest()
	o := outcome{turn: next, Took: time.Since(began), Kills: s.kills}
	o.ReadsAway, o.WritesAway = s.load.outages(time.Now())
	after := s.module().Status.Cluster
	// Each member that joins in vain leaves a volume behind for the operator to pay for.
	stayed := slices.DeleteFunc(after.Members, func(m storev1.Member) bool {
		return slices.ContainsFunc(before.Members, func(old storev1.Member) bool { return old.Name == m.Name })
	})
	require.Len(s.t, stayed, int(after.NextIndex-before.NextIndex), "some members joined only to leave again")
	if after.Revision != before.Revision {
		s.load.checkAll(recentGraves)
	}
	if s.t.Failed() {
		s.t.FailNow()
	}
	return o
}

// startKills midway the daemon, if there is one, and starts the next.
func (s *site) startDaemon() {
	if s.daemon != nil {
		require.False(s.t, s.daemon.Exited(), "the daemon has ended by itself")
		s.daemon.Kill()
		s.DropLease(s.t)
	}
	args := []string{"bucket", "sts"}
	for name, value := range s.flags {
		args = append(args, "--"+name+"="+value)
	}
	var err error
	s.daemon, err = s.StartDaemon(args...)
	require.NoError(s.t, err)
	require.NoError(s.t, s.daemon.AwaitReady(s.t.Context()))
}

// set takes flags and their values, and restarts the daemon if one has changed. An empty value stands for the default.
func (s *site) set(pairs ...string) {
	before := maps.Clone(s.flags)
	for pair := range slices.Chunk(pairs, 2) {
		s.flags[pair[0]] = pair[1]
	}
	maps.DeleteFunc(s.flags, func(_, value string) bool { return value == "" })
	if !maps.Equal(before, s.flags) {
		s.startDaemon()
	}
}

func (s *site) module() *storev1.Module {
	var module storev1.Module
	sandboxtest.Eventually(s.t, func() error {
		object, err := s.global.Client(storev1.Modules).Get(s.t.Context(), storev1.StoreName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &module)
	})
	return &module
}

func (s *site) pods() []corev1.Pod {
	list, err := s.Kube.CoreV1().Pods(s.system.Name).List(s.t.Context(), metav1.ListOptions{})
	require.NoError(s.t, err)
	return list.Items
}

// victim is a member of a store at rest.
type victim struct {
	name, pod, host string
	address         netip.Addr
}

// members returns them in a random order.
func (s *site) members() (members []victim) {
	for _, pod := range s.pods() {
		address, err := netip.ParseAddr(pod.Status.PodIP)
		require.NoError(s.t, err, "%s has no address, though the store was at rest", pod.Name)
		members = append(members, victim{strings.TrimSuffix(pod.Name, "-0"), pod.Name, pod.Spec.NodeName, address})
	}
	require.Len(s.t, members, s.replicas)
	s.random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members
}

func (s *site) victim() victim { return s.members()[0] }

// pause is the length of a fault, from a tenth of the given time to all of it.
func (s *site) pause(atMost time.Duration) {
	<-time.After(atMost/10 + time.Duration(s.random.Int64N(int64(atMost)*9/10)))
}

func (s *site) awaitRest() { s.await(s.atRest, false) }

// awaitChange waits until done passes and the store is at rest. In two changes of three it kills the daemon, at about every
// third step that the record shows.
func (s *site) awaitChange(done func(*storev1.Module) error) {
	s.await(func(module *storev1.Module) error {
		if err := done(module); err != nil {
			return err
		}
		return s.atRest(module)
	}, s.random.IntN(3) > 0)
}

// await starts its patience anew with each step: a new revision of the record, or a new pod.
func (s *site) await(check func(*storev1.Module) error, withKills bool) {
	step := func(module *storev1.Module) string {
		text := fmt.Sprint(module.Status.Cluster.Revision)
		for _, pod := range s.pods() {
			text += string(pod.UID)
		}
		return text
	}
	const maxSteps = 200
	last := step(s.module())
	for range maxSteps {
		var failure error
		sandboxtest.Eventually(s.t, func() error {
			module := s.module()
			if failure = check(module); failure == nil {
				return nil
			}
			if now := step(module); now != last {
				last = now
				return nil
			}
			<-time.After(restPoll)
			return fmt.Errorf("%w; the members are %+v, and the conditions %+v", failure, module.Status.Cluster.Members, module.Status.Conditions)
		})
		if failure == nil {
			return
		}
		if withKills && (s.kills == 0 || s.random.IntN(3) == 0) {
			s.kills++
			s.startDaemon()
		}
	}
	s.t.Fatalf("the store is not at rest after %d steps", maxSteps)
}

// atRest also asks the pods and each Garage, since the Module may not have seen the fault yet.
func (s *site) atRest(module *storev1.Module) error {
	members := module.Status.Cluster.Members
	isBusy := func(m storev1.Member) bool { return m.Phase != storev1.MemberActive }
	if !meta.IsStatusConditionTrue(module.Status.Conditions, storev1.ConditionReady) || len(members) != s.replicas || slices.ContainsFunc(members, isBusy) {
		return errors.New("the Module is not at rest")
	}
	pods := s.pods()
	if len(pods) != s.replicas {
		return fmt.Errorf("there are %d pods", len(pods))
	}
	for _, pod := range pods {
		isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
		if pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.Conditions, isReady) {
			return fmt.Errorf("%s is not ready", pod.Name)
		}
		if err := s.seesAllPeers(pod.Name); err != nil {
			return fmt.Errorf("the Garage of %s: %w", pod.Name, err)
		}
	}
	return nil
}

var scratchFlag = regexp.MustCompile("--scratch=([^\x00]+)")

// seesAllPeers asks Garage's /health, which needs no token and so costs nothing.
func (s *site) seesAllPeers(pod string) error {
	gateway, runs := s.Node.Process(s.system.Name, pod)
	if !runs {
		return errors.New("it does not run")
	}
	args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", gateway.PID()))
	scratch := scratchFlag.FindSubmatch(args)
	if scratch == nil {
		return errors.New("it is just starting or ending")
	}
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(string(scratch[1]), "admin.sock"))
		},
	}}
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://garage/health", nil)
	require.NoError(s.t, err)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	health, err := io.ReadAll(response.Body)
	if err == nil && !strings.Contains(string(health), "fully operational") {
		return errors.New(string(health))
	}
	return err
}
