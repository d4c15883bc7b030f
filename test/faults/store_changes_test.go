//go:build long && linux

package faults

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

var classes = storagev1.SchemeGroupVersion.WithResource("storageclasses")

func (s *site) changeReplicas(replicas int) {
	s.replicas = replicas
	s.set("store-replicas", strconv.Itoa(replicas))
	s.awaitChange(func(module *storev1.Module) error {
		if factor := module.Status.Cluster.ReplicationFactor; int(factor) != replicas {
			return fmt.Errorf("the replication factor is %d", factor)
		}
		return nil
	})
}

// rollOut changes Garage's image, so each member takes a snapshot and restarts.
func (s *site) rollOut() {
	image := fmt.Sprint("garage:", s.random.Uint32())
	s.set("store-image", image)
	s.awaitChange(func(*storev1.Module) error {
		if slices.ContainsFunc(s.pods(), func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image != image }) {
			return fmt.Errorf("not every pod has the image %s", image)
		}
		return nil
	})
}

// putClass makes a class of local volumes that also behaves like another of the sandbox's classes.
func (s *site) putClass(name, model string) {
	s.global.Put(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: %s, allowVolumeExpansion: true,
volumeBindingMode: WaitForFirstConsumer, parameters: {%s: "true", %s: "true"}}`, name, node.Provisioner, node.LocalClass, model)
}

func (s *site) changeClass() {
	members, class := s.members(), fmt.Sprint("local-", s.random.Uint32())
	s.putClass(class, node.WholeGiBClass)
	s.set("store-class", class)
	s.awaitGone(members...)
}

// grow gives the store's class another driver, and asks for more than one step of room.
func (s *site) grow(model string) {
	class, before := s.flags["store-class"], s.module().Status.ProvisionedBytes
	s.set("store-resize-wait", "3s")
	s.global.Delete(classes, class)
	s.putClass(class, model)
	s.bucketGiB += 5
	s.PutBucket(bucketName, fmt.Sprint(s.bucketGiB, "Gi"))
	s.awaitChange(func(module *storev1.Module) error {
		if module.Status.ProvisionedBytes <= before {
			return fmt.Errorf("the smallest volume still has %d bytes", before)
		}
		return nil
	})
}

func (s *site) growOffline()   { s.grow(node.OfflineClass) }
func (s *site) growByRestart() { s.grow(node.RestartClass) }

// rotateCA requires that a client which read the CA before can still connect, and then restarts the load's client.
func (s *site) rotateCA() {
	s.Run("bucket", "rotate-ca", "--overlap=2s")
	s.pause(4 * time.Second)
	s.kills++
	s.startDaemon()
	s.Run("bucket", "rotate-ca", "--status", "--wait")

	old, restarted := s.load.bucket.Load(), s.Open(bucketName, bucketName)
	require.NotEqual(s.t, old.Env[bucketv1.KeyCACert], restarted.Env[bucketv1.KeyCACert])
	// A new client has neither a connection nor a key.
	reconnected := old.With(func(o *s3.Options) { *o = old.S3().Options() })
	sandboxtest.Eventually(s.t, func() error { return s.load.check(s.t.Context(), reconnected, s.load.fixed[0]) })
	s.load.bucket.Store(restarted)
}
