package store_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/pki"
)

const capacity = "{.status.capacity.storage}"

func TestThreeReplicas(t *testing.T) {
	s := newSite(t, "--store-replicas=3")
	untouched := s.podIdentities()

	t.Log("A typo and a refused bucket grow nothing")
	s.PutBucket("typo", "1Pi")
	s.PutBucket("with.dot", "100Gi")
	s.AwaitCondition(bucketv1.SystemBuckets, "typo", "Ready", "False/SizeRefused")
	s.AwaitCondition(bucketv1.SystemBuckets, "with.dot", "Ready", "False/InvalidName")

	t.Log("A class that cannot expand says so, and a resize that stalls shows as such")
	s.global.Patch(classes, node.DefaultClass, "allowVolumeExpansion: false")
	s.PutBucket("data", "4Gi")
	s.await(v1alpha1.ConditionCapacityReady, "False/CannotGrow: .*allowVolumeExpansion")
	s.AwaitCondition(bucketv1.SystemBuckets, "data", "Ready", "True")
	require.Contains(t, s.Run("status"), "store: Claim system-s3-0: StorageClass")
	s.system.Patch(sandbox.Claims, member(1), "metadata: {annotations: {%s: x}}", node.HoldResize)
	s.global.Patch(classes, node.DefaultClass, "allowVolumeExpansion: true")
	s.await(v1alpha1.ConditionCapacityReady, "False/Growing: Claim system-s3-1: the resize from 5Gi to 10Gi[^.]*\\.$")
	s.system.Patch(sandbox.Claims, member(1), "metadata: {annotations: {%s: null}}", node.HoldResize)
	s.await(v1alpha1.ConditionCapacityReady, "True")
	for number := range 3 {
		require.Equal(t, "10Gi", s.system.Get(sandbox.Claims, member(number), capacity))
	}

	t.Log("Certificates renew, and the daemon restarts, with no pod restart")
	before := s.servingCertificate()
	s.system.Delete(secrets, "system-s3-tls")
	sandboxtest.Eventually(t, func() error {
		if s.servingCertificate() == before {
			return errors.New("the old certificate is still served")
		}
		return nil
	})
	s.restart()
	s.PutBucket("later", "1Mi")
	s.AwaitCondition(bucketv1.SystemBuckets, "later", "Ready", "True")
	s.requireNoFailedWrite("through growth, a new certificate and a new daemon")
	require.Equal(t, untouched, s.podIdentities())

	t.Log("One pod is killed")
	replica, _ := s.Node.Process(daemon.DefaultNamespace, member(0)+"-0")
	replica.Kill()
	s.requireNoFailedWrite("with a pod killed")
	s.system.Await(pods, member(0)+"-0", "{.status.containerStatuses[0].restartCount} {.status.containerStatuses[0].ready}", "1 true")
	s.awaitSettled()

	t.Log("All come back on new addresses")
	for number := range 3 {
		s.system.Delete(pods, member(number)+"-0")
	}
	s.await(v1alpha1.ConditionStorageReady, "False")
	s.awaitSettled()
	s.writer.Verify()

	t.Log("Of the clients that race for a lock through all three gateways, one gets it")
	s.requireOneLockHolder(0, 1, 2)
}

// requireOneLockHolder has each client ask until it is told yes or no. One that gets 503 may hold the lock unawares, so
// the object says who does.
func (s *site) requireOneLockHolder(members ...int) {
	ctx, cancel := context.WithTimeout(s.t.Context(), sandboxtest.Patience)
	defer cancel()
	members = slices.Repeat(members, 3)
	granted := make([]bool, len(members))
	var clients errgroup.Group
	for client, number := range members {
		b := s.Through(s.bucket, number)
		clients.Go(func() error {
			return sandbox.Poll(ctx, func(ctx context.Context) error {
				_, err := b.PutObject(ctx, &s3.PutObjectInput{Bucket: b.Bucket, Key: new("lock"), Body: bytes.NewReader([]byte{byte(client)}), IfNoneMatch: new("*")})
				granted[client] = err == nil
				if err != nil && strings.Contains(err.Error(), "PreconditionFailed") {
					return nil
				}
				return err
			})
		})
	}
	require.NoError(s.t, clients.Wait())
	holder, err := s.bucket.Read(ctx, "lock")
	require.NoError(s.t, err)
	granted[holder[0]] = false
	require.NotContains(s.t, granted, true, "a client other than %d was granted the lock", holder[0])
}

func (s *site) servingCertificate() string {
	conn, err := tls.Dial("tcp", strings.TrimPrefix(s.S3Endpoint(), "https://"), s.bucket.HTTP().Transport.(*http.Transport).TLSClientConfig)
	require.NoError(s.t, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].SerialNumber.String()
}

func TestOneReplicaMovesAndBecomesThreeWhileItsLeaderIsKilled(t *testing.T) {
	s := newSite(t)
	original := s.blocksOf(0)
	require.NotEmpty(t, original)

	t.Log("The StorageClass changes")
	s.stop("--store-class=fast")
	s.crashAtEachStep(steps{"LayoutApplied": 2}, "fast", 1)
	s.requireNoFailedWrite("while the class changed")
	require.True(t, s.blocksOf(1).IsSuperset(original))

	t.Log("One replica becomes three")
	original = s.blocksOf(1)
	s.stop("--store-replicas=3")
	s.crashAtEachStep(steps{"SnapshotTaken": 1, "Restarted": 1, "LayoutApplied": 1}, "fast", 1, 2, 3)
	require.True(t, s.blocksOf(2).IsSuperset(original) && s.blocksOf(3).IsSuperset(original))
	s.writer.AwaitProgress()
	s.writer.Failures()

	t.Log("The first one's volume is destroyed, and it is filled again")
	s.stop()
	s.destroy(1)
	s.crashAtEachStep(steps{"LayoutApplied": 1}, "fast", 2, 3, 4)
	s.requireNoFailedWrite("while a replica was refilled")
	require.True(t, s.blocksOf(4).IsSuperset(original))

	s.requireOneLockHolder(2, 3, 4)

	t.Log("Three become one again")
	original = s.blocksOf(2).Union(s.blocksOf(3))
	s.stop("--store-replicas=1")
	s.crashAtEachStep(steps{"Restarted": 1, "LayoutApplied": 1}, "fast", 4)
	require.True(t, s.blocksOf(4).IsSuperset(original))
	s.writer.Verify()
}

func TestLosingTheRootSecretOrTheNamespaceLosesNoObject(t *testing.T) {
	s := newSite(t)

	t.Log("The root secret is deleted")
	s.system.Delete(secrets, pki.RootSecretName)
	s.In(t, metav1.NamespaceDefault).AwaitEvent("Warning RootSecretChanged")
	sandboxtest.Eventually(t, func() error {
		if _, err := s.bucket.Read(t.Context(), "any"); err == nil || !strings.Contains(err.Error(), "SignatureDoesNotMatch") {
			return fmt.Errorf("a key of the old secret is not refused: %w", err)
		}
		return nil
	})
	s.startWriter()

	t.Log("The namespace is deleted")
	require.Contains(t, s.Refused("bucket", "store", "reset", "--yes"), "the store is not lost")
	s.daemon.Kill()
	s.global.Delete(namespaces, daemon.DefaultNamespace)
	s.global.AwaitGone(namespaces, daemon.DefaultNamespace)
	require.NoError(t, s.Install(t.Context()))
	s.restart()
	s.await(v1alpha1.ConditionStorageReady, "False/StoreLost: .*platformd bucket store recover")
	s.AwaitCondition(bucketv1.SystemBuckets, "data", "Ready", "False/WaitingForStore")
	require.Empty(t, slices.Concat(s.system.List(sandbox.Claims), s.system.List(pods)))
	require.Contains(t, s.Run("bucket", "store", "recover"), "is bound to claim system-s3-0 again")
	s.awaitSettled()
	s.AwaitCondition(bucketv1.SystemBuckets, "data", "Ready", "True")
	s.startWriter()
	s.writer.Verify()

	t.Log("A loss is accepted")
	volume := s.module("{.status.cluster.members[0].volume}")
	s.Put("{apiVersion: storage.deckhouse.io/v1alpha1, kind: SystemBucket, metadata: {name: large, annotations: {platformd.dev/retain: 'true'}}, spec: {size: 50Gi}}")
	s.AwaitCondition(bucketv1.SystemBuckets, "large", "Ready", "True")
	s.Delete(bucketv1.SystemBuckets, "large")
	s.AwaitGone(bucketv1.SystemBuckets, "large")
	s.loseClaim(0)
	s.await(v1alpha1.ConditionStorageReady, "False/StoreLost")
	s.Run("bucket", "store", "reset", "--yes")
	s.awaitMembers(node.DefaultClass, 1)
	s.AwaitEvent("Warning BucketRecreated")
	require.Equal(t, "5Gi", s.system.Get(sandbox.Claims, member(1), capacity), "a retained bucket that was lost needs no room")
	require.DirExists(t, filepath.Join(s.Node.VolumeDir(volume), "blocks"))
}
