//go:build long

package store_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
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
