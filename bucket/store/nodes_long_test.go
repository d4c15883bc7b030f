//go:build long

package store_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

// deadNodeWait is --store-replace-after. It is also how close in time nodes must go to count as many.
const deadNodeWait = 5 * time.Second

var nodeObjects = corev1.SchemeGroupVersion.WithResource("nodes")

// newSiteOnLocalDisks has three replicas, each with a volume that is tied to its node.
func newSiteOnLocalDisks(t *testing.T, nodes int) *site {
	t.Parallel()
	cluster := sandboxtest.New(t, sandbox.Options{Nodes: nodes})
	s := &site{Space: cluster.Space(t), t: t, system: cluster.In(t, daemon.DefaultNamespace), global: cluster.In(t, "")}
	s.restart("--store-replicas=3", "--store-class="+node.LocalClass, "--store-replace-after="+deadNodeWait.String())
	s.awaitSettled()
	s.bucket = s.Bucket("data", "1Gi")
	s.startWriter()
	return s
}

func (s *site) nodeOf(number int) string {
	s.t.Helper()
	return s.system.Get(pods, member(number)+"-0", "{.spec.nodeName}")
}

func (s *site) freeNodes() (free []string) {
	taken := map[string]bool{s.nodeOf(0): true, s.nodeOf(1): true, s.nodeOf(2): true}
	for _, name := range s.Node.Names() {
		if !taken[name] {
			free = append(free, name)
		}
	}
	return free
}

// killNodes leaves their pods Terminating, as they are five minutes later.
func (s *site) killNodes(names ...string) {
	s.t.Helper()
	for _, name := range names {
		require.NoError(s.t, s.Node.Kill(s.t.Context(), name))
		require.NoError(s.t, s.Node.Evict(s.t.Context(), name))
	}
}

func (s *site) restoreNodes(names ...string) {
	s.t.Helper()
	for _, name := range names {
		require.NoError(s.t, s.Node.Restore(s.t.Context(), name, 0))
	}
}

// requireNoReplacement requires that the Module gives this reason, and has the same members well after the wait is over.
func (s *site) requireNoReplacement(reason string) {
	s.t.Helper()
	pattern := "False/" + v1alpha1.ReasonNodeLost + ": .*" + reason
	s.await(v1alpha1.ConditionPlacementReady, pattern)
	<-time.After(3 * deadNodeWait) // Only time can show that nothing happens.
	require.Regexp(s.t, "^"+pattern, s.module(sandbox.Condition(v1alpha1.ConditionPlacementReady)))
	require.Equal(s.t, "3 "+strings.Repeat("Active ", 3), s.module("{.status.cluster.nextIndex} {range .status.cluster.members[*]}{.phase} {end}"))
}

func TestNoMemberIsReplacedWhileThatCouldDoHarm(t *testing.T) {
	s := newSiteOnLocalDisks(t, 5)
	first, second, free := s.nodeOf(0), s.nodeOf(1), s.freeNodes()

	t.Log("Many nodes vanish at once, though the store has a quorum and a free node")
	s.killNodes(free[0], first)
	s.requireNoReplacement("Many nodes went away at once")
	s.writer.AwaitProgress()
	s.restoreNodes(first, free[0])
	s.awaitMembers(node.LocalClass, 0, 1, 2)

	t.Log("Replacing is turned off")
	s.restart("--store-replace-after=0")
	s.killNodes(first)
	s.requireNoReplacement("--store-replace-after is 0")

	t.Log("A second node goes much later, and the quorum with it")
	s.killNodes(second)
	s.restart("--store-replace-after=" + deadNodeWait.String())
	s.await(v1alpha1.ConditionStorageReady, "False/"+v1alpha1.ReasonNoQuorum)
	s.requireNoReplacement("not replaced until the other two replicas are healthy")
	s.stop()
	s.restoreNodes(first, second)
	s.restart("--store-replace-after=30m")
	s.awaitMembers(node.LocalClass, 0, 1, 2)
	s.writer.Verify()
}

func TestAMemberOnADeadNodeWaitsForAFreeOneAndLeavesItsVolume(t *testing.T) {
	s := newSiteOnLocalDisks(t, 4)
	dead, spare := s.nodeOf(1), s.freeNodes()[0]
	volume := s.system.Get(sandbox.Claims, member(1), "{.spec.volumeName}")
	s.global.Patch(nodeObjects, spare, "spec: {unschedulable: true}")
	s.killNodes(dead)
	s.requireNoReplacement("No node is free")
	blocks := s.blocksOf(1)
	require.NotEmpty(t, blocks)

	s.global.Patch(nodeObjects, spare, "spec: {unschedulable: false}")
	s.awaitMembers(node.LocalClass, 0, 2, 3)
	require.Equal(t, spare, s.nodeOf(3))
	require.True(t, s.blocksOf(3).IsSuperset(blocks))
	s.system.AwaitGone(pods, member(1)+"-0")
	s.system.AwaitGone(sandbox.Claims, member(1))

	s.restoreNodes(dead)
	s.global.Await(volumes, volume, `{.status.phase} {.spec.persistentVolumeReclaimPolicy} {.metadata.labels.platformd\.dev/released}`, "Released Retain true")
	s.writer.Verify()
	require.FileExists(t, filepath.Join(s.Node.VolumeDir(volume), "meta", "db.sqlite"))
	for block := range blocks {
		found, err := filepath.Glob(filepath.Join(s.Node.VolumeDir(volume), "blocks", block[:2], block[2:4], block+"*"))
		require.NoError(t, err)
		require.NotEmpty(t, found, block)
	}
}
