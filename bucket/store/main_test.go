package store_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

var (
	pods       = corev1.SchemeGroupVersion.WithResource("pods")
	volumes    = corev1.SchemeGroupVersion.WithResource("persistentvolumes")
	secrets    = corev1.SchemeGroupVersion.WithResource("secrets")
	namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")
	classes    = storagev1.SchemeGroupVersion.WithResource("storageclasses")
)

// site is a sandbox with a store, a bucket, and a writer that notes every acknowledged object.
type site struct {
	*sandboxtest.Space
	t *testing.T
	// system is the daemon's namespace, and global the cluster scope.
	system, global *sandboxtest.Space
	daemon         *sandbox.Daemon
	flags          []string
	bucket         *sandboxtest.Bucket
	writer         *sandboxtest.Writer
}

func newSite(t *testing.T, flags ...string) *site {
	t.Parallel()
	cluster := sandboxtest.New(t, sandbox.Options{})
	s := &site{Space: cluster.Space(t), t: t, system: cluster.In(t, daemon.DefaultNamespace), global: cluster.In(t, "")}
	s.global.Put("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: %s, allowVolumeExpansion: true}", node.Provisioner)
	// On a busy test machine a healthy replica can take longer than the default allows, which would fail writes.
	s.flags = []string{"--store-rpc-timeout=1m"}
	s.restart(flags...)
	s.awaitSettled()
	s.bucket = s.Bucket("data", "1Gi")
	s.startWriter()
	return s
}

// startWriter has the SDK's usual three tries, as any client would.
func (s *site) startWriter() {
	s.bucket = s.Open("data", "data").With(func(o *s3.Options) { o.RetryMaxAttempts = 3 })
	if s.writer == nil {
		s.writer = s.bucket.StartWriter()
	}
	s.writer.Use(s.bucket)
	s.writer.AwaitProgress()
	s.writer.Failures()
}

// stop kills the daemon, if there is one, and notes more flags for the next.
func (s *site) stop(flags ...string) {
	s.t.Helper()
	if s.daemon != nil {
		s.daemon.Kill()
		s.DropLease(s.t)
	}
	s.flags = append(s.flags, flags...)
}

// restart is stop, and then starts the next daemon.
func (s *site) restart(flags ...string) {
	s.t.Helper()
	s.stop(flags...)
	s.daemon = s.Daemon(s.t, s.daemonArgs()...)
}

func (s *site) daemonArgs() []string {
	return slices.Concat([]string{"bucket", "sts"}, sandboxtest.StoreFlags, s.flags)
}

func (s *site) module(path string) string {
	s.t.Helper()
	return s.global.Get(v1alpha1.Modules, v1alpha1.StoreName, path)
}

func (s *site) await(condition, pattern string) {
	s.t.Helper()
	s.global.Await(v1alpha1.Modules, v1alpha1.StoreName, sandbox.Condition(condition), pattern)
}

func (s *site) awaitSettled() {
	s.t.Helper()
	s.await(v1alpha1.ConditionReady, "True")
}

const members = "{range .status.cluster.members[*]}{.name}:{.phase}:{.storageClass} {end}"

// hasMembers checks for a settled store of these members, given by their numbers.
func (s *site) hasMembers(class string, numbers ...int) error {
	want := ""
	for _, number := range numbers {
		want += fmt.Sprintf("%s:Active:%s ", member(number), class)
	}
	return s.Shows(s.t.Context(), v1alpha1.Modules, "", v1alpha1.StoreName, members+sandbox.Condition(v1alpha1.ConditionReady), want+"True")
}

// awaitMembers waits until hasMembers passes. Its patience starts anew with each change of the record.
func (s *site) awaitMembers(class string, numbers ...int) {
	s.t.Helper()
	for arrived := false; !arrived; {
		revision := s.revision()
		sandboxtest.Eventually(s.t, func() error {
			err := s.hasMembers(class, numbers...)
			arrived = err == nil
			if s.revision() != revision {
				return nil
			}
			return err
		})
	}
}

func (s *site) revision() int64 {
	s.t.Helper()
	revision, err := strconv.ParseInt(s.module("{.status.cluster.revision}"), 10, 64)
	require.NoError(s.t, err)
	return revision
}

func (s *site) requireNoFailedWrite(when string) {
	s.t.Helper()
	s.writer.AwaitProgress()
	require.Empty(s.t, s.writer.Failures(), when)
}

func member(number int) string { return v1alpha1.StoreName + "-" + strconv.Itoa(number) }

// podIdentities changes when a pod is replaced or its container restarts.
func (s *site) podIdentities() (identities []string) {
	for _, pod := range s.system.List(pods) {
		identities = append(identities, s.system.Get(pods, pod.GetName(), "{.metadata.uid} {.status.containerStatuses[0].restartCount}"))
	}
	return identities
}

func (s *site) loseClaim(number int) {
	s.t.Helper()
	s.system.Delete(sandbox.Claims, member(number))
	s.system.Delete(pods, member(number)+"-0")
	s.system.AwaitGone(sandbox.Claims, member(number))
}

// destroy takes a member's pod, claim, volume and data.
func (s *site) destroy(number int) {
	s.t.Helper()
	volume := s.system.Get(sandbox.Claims, member(number), "{.spec.volumeName}")
	s.loseClaim(number)
	s.global.Delete(volumes, volume)
	require.NoError(s.t, os.RemoveAll(s.Node.VolumeDir(volume)))
}

// blocksOf lists the blocks on a member's own disk.
func (s *site) blocksOf(number int) sets.Set[string] {
	blocks := sets.New[string]()
	dir := filepath.Join(s.Node.ClaimDir(daemon.DefaultNamespace, member(number)), "blocks")
	require.NoError(s.t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if name := strings.TrimSuffix(entry.Name(), ".zst"); len(name) == 64 {
			blocks.Insert(name)
		}
		return err
	}))
	return blocks
}
