//go:build long

package store_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/shared/daemon"
)

func TestThreeReplicasChangeTheirClassWhileTheLeaderIsKilled(t *testing.T) {
	s := newSite(t, "--store-replicas=3")
	original := s.blocksOf(0)
	s.stop("--store-class=fast")
	s.crashAtEachStep(steps{"LayoutApplied": 6}, "fast", 3, 4, 5)
	s.requireNoFailedWrite("while the class changed")
	for number := 3; number <= 5; number++ {
		require.True(t, s.blocksOf(number).IsSuperset(original))
	}
	s.writer.Verify()
}

func TestTwoLostReplicasAreFilledOnlyWhenAnOperatorSaysSo(t *testing.T) {
	s := newSite(t, "--store-replicas=3")
	s.daemon.Kill()
	s.destroy(0)
	s.destroy(1)
	s.restart()
	s.await(v1alpha1.ConditionStorageReady, "False/StoreLost: .*--from-survivors")
	s.Run("bucket", "store", "recover", "--from-survivors")
	s.awaitMembers(node.DefaultClass, 2, 3, 4)
	s.writer.Verify()
}

func TestTwoVolumesThatCameBackEmptyAreFilledOnlyWhenAnOperatorSaysSo(t *testing.T) {
	s := newSite(t, "--store-replicas=3")
	s.daemon.Kill()
	s.wipe(0)
	s.wipe(1)
	s.restart()
	s.await(v1alpha1.ConditionStorageReady, "False/StoreLost: .*no longer holds the data.*--from-survivors")
	require.Contains(t, s.Run("bucket", "store", "recover"), "a volume has come back empty")
	s.Run("bucket", "store", "recover", "--from-survivors")
	s.awaitMembers(node.DefaultClass, 0, 1, 2)
	s.writer.Verify()
}

// wipe leaves a member its claim and its volume, with nothing on it. No daemon may be running.
func (s *site) wipe(number int) {
	s.t.Helper()
	s.system.Delete(appsv1.SchemeGroupVersion.WithResource("statefulsets"), member(number))
	s.system.AwaitGone(pods, member(number)+"-0")
	dir := s.Node.VolumeDir(s.system.Get(sandbox.Claims, member(number), "{.spec.volumeName}"))
	require.NoError(s.t, os.RemoveAll(dir))
	require.NoError(s.t, os.Mkdir(dir, 0o700))
}

func TestANewGarageImageIsRolledOutAfterASnapshot(t *testing.T) {
	s := newSite(t, "--store-replicas=3")
	before := s.podIdentities()
	s.stop("--store-image=garage:next")
	s.crashAtEachStep(steps{"SnapshotTaken": 3, "Restarted": 3}, node.DefaultClass, 0, 1, 2)
	for number, identity := range s.podIdentities() {
		require.NotEqual(t, before[number], identity)
		require.DirExists(t, filepath.Join(s.Node.ClaimDir(daemon.DefaultNamespace, member(number)), "meta", "snapshots"))
	}
	s.requireNoFailedWrite("during the rollout")
	s.writer.Verify()
}
