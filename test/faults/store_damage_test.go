//go:build long && linux

package faults

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// block is a file on a member's volume, with its right content.
type block struct {
	path    string
	content []byte
}

// findBlock waits for the file that has the end of the object. Garage's compression leaves noise as it is.
func (s *site) findBlock(v victim, o *object) (found block) {
	content := o.content(1)
	end := content[len(content)-32:]
	sandboxtest.Eventually(s.t, func() error {
		err := filepath.WalkDir(filepath.Join(s.Node.ClaimDir(s.system.Name, v.name), "blocks"), func(path string, entry fs.DirEntry, err error) error {
			const hashLength = 64
			if err != nil || len(strings.TrimSuffix(entry.Name(), ".zst")) != hashLength {
				return err
			}
			if stored, _ := os.ReadFile(path); bytes.Contains(stored, end) {
				found = block{path, stored}
				return fs.SkipAll
			}
			return nil
		})
		if err == nil && found.path == "" {
			return fmt.Errorf("%s has no block of %s", v.name, o.key)
		}
		return err
	})
	return found
}

func (s *site) flipBit() {
	s.damageBlock(func(b block) error {
		damaged := bytes.Clone(b.content)
		damaged[len(damaged)/4+s.random.IntN(len(damaged)/2)] ^= 1 << s.random.IntN(8)
		return os.WriteFile(b.path, damaged, 0o600)
	})
}

func (s *site) deleteBlock() { s.damageBlock(func(b block) error { return os.Remove(b.path) }) }

// damageBlock strikes an object that the reader goes on reading, and waits for the file to be right again.
func (s *site) damageBlock(damage func(block) error) {
	if s.replicas == 1 {
		s.damageOnlyCopy(damage)
		return
	}
	// The first fixed object has no block.
	b := s.findBlock(s.victim(), s.load.fixed[1+s.random.IntN(len(s.load.fixed)-1)])
	require.NoError(s.t, damage(b))
	s.set("store-scrub-interval", "3s", "store-poll", "3s")
	sandboxtest.Eventually(s.t, func() error {
		stored, err := os.ReadFile(b.path)
		if err == nil && !bytes.Equal(stored, b.content) {
			return errors.New("the block is still damaged")
		}
		return err
	})
	s.set("store-scrub-interval", "", "store-poll", "")
}

// damageOnlyCopy loses an object. It must be named, and never be served, and the store is well again once it is deleted.
func (s *site) damageOnlyCopy(damage func(block) error) {
	ctx, bucket := s.t.Context(), s.load.bucket.Load()
	o := s.load.put(fmt.Sprint("doomed/", s.random.Uint32()), []int{50_000, 1_100_000}[s.random.IntN(2)])
	require.NoError(s.t, damage(s.findBlock(s.victim(), o)))
	require.Error(s.t, s.load.check(ctx, bucket, o), "a lost object was served whole")
	stdout, stderr, err := s.Platformd(s.t, "bucket", "store", "verify")
	require.Error(s.t, err, stdout)
	require.Contains(s.t, stdout, o.key, stderr)
	sandboxtest.Eventually(s.t, func() error { return s.load.send(ctx, o, 0, nil) })
}

// breakDatabase does it while the pod is down, as a power cut on a disk that lies would.
func (s *site) breakDatabase(v victim) {
	m := awaitMember(s.system, v.pod)
	m.signal(groupOf(m), syscall.SIGSTOP)
	file := filepath.Join(s.Node.ClaimDir(s.system.Name, v.name), "meta", "db.sqlite")
	require.NoError(s.t, errors.Join(os.RemoveAll(file+"-wal"), os.RemoveAll(file+"-shm")))
	switch s.random.IntN(3) {
	case 0:
		require.NoError(s.t, os.WriteFile(file, sandboxtest.Noise("garbage", 1<<16), 0o600))
	case 1:
		require.NoError(s.t, os.Truncate(file, 0))
	default:
		require.NoError(s.t, os.Remove(file))
	}
	m.signal(groupOf(m), syscall.SIGKILL)
}

func (s *site) breakMetadata() {
	v := s.victim()
	if s.replicas > 1 {
		s.breakDatabase(v)
		s.awaitGone(v)
		return
	}
	// What is written after the snapshot is lost by design, so only the probes are written until the store is back.
	s.load.changing.Lock()
	defer s.load.changing.Unlock()
	held := time.Now()
	s.set("store-snapshot-interval", "3s", "store-poll", "3s")
	sandboxtest.Eventually(s.t, func() error {
		for _, member := range s.module().Status.Integrity {
			if taken := member.LastSnapshotTime; taken != nil && taken.After(held) {
				return nil
			}
		}
		return errors.New("there is no new snapshot")
	})
	s.breakDatabase(v)
	s.global.Await(storev1.Modules, storev1.StoreName, sandbox.Condition(storev1.ConditionStorageReady), "False/"+storev1.ReasonMetadataDamaged)
	s.Run("bucket", "store", "recover", "--from-snapshot")
	s.set("store-snapshot-interval", "", "store-poll", "")
	s.awaitRest()
	s.load.checkAll(recentGraves)
}
