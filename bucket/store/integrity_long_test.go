//go:build long

package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/pki"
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

func TestThreeDamagedReplicasAreRestoredFromTheirSnapshots(t *testing.T) {
	s := newQuietSite(t, "--store-replicas=3", "--store-snapshot-interval=3s")
	content := sandboxtest.Noise("kept", 5000)
	s.bucket.MustWrite("kept", content)
	for number := range 3 {
		s.awaitNewTime(number, "lastSnapshotTime")
	}
	s.stop()
	for number := range 3 {
		require.NoError(t, os.Remove(filepath.Join(s.volumeOf(number), "meta", "db.sqlite")))
	}
	for number := range 3 {
		s.system.Await(pods, member(number)+"-0", sandbox.Condition("Ready"), "False")
	}
	s.restart()
	s.await(v1alpha1.ConditionStorageReady, "False/MetadataDamaged.*system-s3-0 .*system-s3-1 .*system-s3-2 .*--from-snapshot")
	require.Contains(t, s.Refused("bucket", "store", "recover", "--from-survivors"), "no replica has a whole copy")
	require.Equal(t, 3, strings.Count(s.Run("bucket", "store", "recover", "--from-snapshot"), "restored the snapshot"))
	s.awaitSettled()
	s.Open("data", "data").Requires("kept", content)
}

func TestALoneReplicaIsRestoredFromItsSnapshot(t *testing.T) {
	s := newQuietSite(t, "--store-snapshot-interval=1s")
	kept, freed := sandboxtest.Noise("kept", 5000), sandboxtest.Noise("freed", 5000)
	s.bucket.MustWrite("kept", kept)
	s.bucket.MustWrite("freed", freed)
	s.awaitNewTime(0, "lastSnapshotTime")
	require.Contains(t, s.Refused("bucket", "store", "recover", "--from-snapshot"), "nothing is rolled back")
	pod := s.podIdentities()
	s.restart("--store-snapshot-interval=6h")
	s.awaitSnapshotInterval(0, 6*time.Hour)
	require.Equal(t, pod, s.podIdentities(), "a pod does not restart for an interval")

	// All of this comes after the snapshot. Garage frees a block ten minutes after its object, so the test does that.
	require.NoError(t, os.Remove(s.blockFile(0, freed, 0)))
	later := sandboxtest.Noise("later", 5000)
	s.bucket.MustWrite("later", later)
	orphan := s.blockFile(0, later, 0)
	s.Bucket("newer", "64Mi").MustWrite("object", later)
	newerID := s.Get(bucketv1.SystemBuckets, "newer", "{.status.bucketID}")
	s.PutBucket("data", "2Gi")
	s.system.Delete(secrets, pki.RootSecretName)
	sandboxtest.Eventually(t, func() error {
		if s.podIdentities() == nil || s.podIdentities()[0] == pod[0] {
			return errors.New("the pod has the old root secret")
		}
		_, err := s.Open("data", "data").Read(t.Context(), "later")
		return err
	})

	require.NoError(t, os.Remove(filepath.Join(s.volumeOf(0), "meta", "db.sqlite")))
	s.await(v1alpha1.ConditionStorageReady, `False/MetadataDamaged.*system-s3-0 .*; its last snapshot is of .*Z, and was \w+ old .*recover --from-snapshot`)
	require.Contains(t, s.Refused("bucket", "store", "recover"), "--from-snapshot")
	require.Contains(t, s.Refused("bucket", "store", "verify"), "does not serve")

	told := s.Run("bucket", "store", "recover", "--from-snapshot")
	require.Regexp(t, `(?s)restored the snapshot of .* kept on its volume, in meta/damaged-.* made again, empty.*: `+s.Name+"/newer\n", told)
	s.await(v1alpha1.ConditionReady, "False/ObjectsLost.* 0 corrupt and 1 missing")
	sandboxtest.Eventually(t, func() error {
		s.bucket = s.Open("data", "data")
		_, err := s.bucket.Read(t.Context(), "kept")
		return err
	})
	s.bucket.Requires("kept", kept)
	_, err := s.bucket.Read(t.Context(), "later")
	require.ErrorContains(t, err, "NoSuchKey")
	require.Equal(t, []string{"freed"}, s.verify("--known"))
	require.NoFileExists(t, orphan)
	sandboxtest.Eventually(t, func() error {
		stored, err := s.Garage(t).BucketByAlias(t.Context(), *s.bucket.Bucket)
		if err == nil && *stored.Quotas.MaxSize != 2<<30 {
			return errors.New("the bucket has the snapshot's quota")
		}
		return err
	})
	sandboxtest.Eventually(t, func() error {
		if s.Get(bucketv1.SystemBuckets, "newer", "{.status.bucketID}") == newerID {
			return errors.New("the newer bucket has not been made again")
		}
		return s.Open("newer", "newer").Write(t.Context(), "object", later)
	})
}

// awaitSnapshotInterval waits until a member has stored that interval.
func (s *site) awaitSnapshotInterval(number int, interval time.Duration) {
	sandboxtest.Eventually(s.t, func() error {
		state, err := os.ReadFile(filepath.Join(s.volumeOf(number), "integrity.json"))
		if !bytes.Contains(state, fmt.Appendf(nil, `"snapshotInterval":%d,`, interval)) {
			return errors.Join(err, fmt.Errorf("the member's state is %s", state))
		}
		return nil
	})
}

// awaitNewTime waits until a field of the member's integrity has a time after the call.
func (s *site) awaitNewTime(number int, field string) {
	s.t.Helper()
	now := time.Now()
	sandboxtest.Eventually(s.t, func() error {
		if at, err := time.Parse(time.RFC3339, s.module(integrityOf(number, field))); err != nil || !at.After(now) {
			return fmt.Errorf("%s of %s is %s", field, member(number), at)
		}
		return nil
	})
}
