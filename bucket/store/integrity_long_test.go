//go:build long

package store_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

func TestThreeReplicasRepairBlocksUnasked(t *testing.T) {
	s := newQuietSite(t, "--store-replicas=3")
	content := map[string][]byte{}
	for _, key := range []string{"read", "unread", "missing", "everywhere"} {
		content[key] = sandboxtest.Noise(key, blockSize+5000)
		s.bucket.MustWrite(key, content[key])
	}
	flipBit(t, s.blockFile(0, content["read"], 0))
	flipBit(t, s.blockFile(1, content["read"], 1))
	for number := range 3 {
		s.Through(s.bucket, number).Requires("read", content["read"])
	}
	s.awaitIntegrity(0, "corruptionsFound", "1$")
	s.awaitIntegrity(1, "corruptionsFound", "1$")

	flipBit(t, s.blockFile(2, content["unread"], 1))
	require.NoError(t, os.Remove(s.blockFile(1, content["missing"], 0)))
	s.restart("--store-scrub-interval=6s")
	sandboxtest.Eventually(t, func() error {
		fields := s.module("{.status.integrity[*].scrubbing} {.status.integrity[*].lastScrubTime}")
		require.LessOrEqual(t, strings.Count(fields, "true"), 1, "two members scrub at once")
		if strings.Count(fields, "Z") < 3 {
			return fmt.Errorf("not all have finished a scrub: %s", fields)
		}
		return nil
	})
	s.awaitIntegrity(2, "corruptionsFound", "1$")
	s.blockFile(2, content["unread"], 1)
	s.blockFile(1, content["missing"], 0)
	s.awaitSettled()

	t.Log("The schedule is on the volumes, so nothing is due after a restart of everything.")
	s.restart("--store-scrub-interval=1h")
	s.global.Await(v1alpha1.Modules, v1alpha1.StoreName, "{.status.integrity[*].scrubbing}|{.status.integrity[*].scrubDeadline}", `\|`)
	require.Empty(t, s.verify())
	s.global.Await(v1alpha1.Modules, v1alpha1.StoreName, "{.status.integrity[*].scrubbing}", "$")
	scrubs := s.module("{.status.integrity[*].lastScrubTime}")
	s.stop()
	s.system.Delete(pods, member(1)+"-0")
	s.restart()
	s.await(v1alpha1.ConditionReady, "False")
	s.awaitSettled()
	require.Equal(t, scrubs, s.module("{.status.integrity[*].lastScrubTime}{.status.integrity[*].scrubbing}"))

	for number := range 3 {
		flipBit(t, s.blockFile(number, content["everywhere"], 1))
	}
	require.Equal(t, []string{"everywhere"}, s.verify())
	s.await(v1alpha1.ConditionReady, "False/ObjectsLost")
	s.bucket.MustWrite("everywhere", content["everywhere"])
	s.awaitSettled()
}

func (s *site) garbleDatabase(number int) {
	for _, name := range []string{"db.sqlite", "db.sqlite-wal"} {
		path := filepath.Join(s.volumeOf(number), "meta", name)
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		require.NoError(s.t, err)
		_, err = file.Write(sandboxtest.Noise(name, 8<<20))
		require.NoError(s.t, err)
		require.NoError(s.t, file.Close())
	}
}

func TestAMemberWithDamagedMetadataIsRefilled(t *testing.T) {
	s := newSite(t, "--store-replicas=3")
	s.writer.Use(s.Through(s.bucket, 2))
	volume := s.system.Get(sandbox.Claims, member(1), "{.spec.volumeName}")
	s.garbleDatabase(1)
	s.await(v1alpha1.ConditionIntegrityReady, "False/MetadataDamaged.*system-s3-1 is corrupt")
	require.Contains(t, s.Refused("bucket", "store", "recover", "--from-snapshot"), "nothing is rolled back")
	s.awaitMembers(node.DefaultClass, 0, 2, 3)
	s.global.Await(volumes, volume, "{.metadata.labels}", ".*platformd.dev/released")
	require.FileExists(t, filepath.Join(s.Node.VolumeDir(volume), "meta", "db.sqlite"))

	t.Log("With two at once, the last writes may be on neither of the others.")
	s.writer.AwaitProgress()
	s.stop()
	for _, number := range []int{0, 3} {
		require.NoError(t, os.Remove(filepath.Join(s.volumeOf(number), "meta", "db.sqlite")))
	}
	for _, number := range []int{0, 3} {
		s.system.Await(pods, member(number)+"-0", sandbox.Condition("Ready"), "False")
	}
	s.restart()
	s.await(v1alpha1.ConditionStorageReady, "False/MetadataDamaged.*system-s3-0 is gone.*system-s3-3 is gone.*--from-survivors")
	require.Contains(t, s.Refused("bucket", "store", "recover", "--from-snapshot"), "a replica has a whole copy")
	s.Run("bucket", "store", "recover", "--from-survivors")
	s.awaitMembers(node.DefaultClass, 2, 4, 5)
	s.startWriter()
	s.writer.Verify()
}
