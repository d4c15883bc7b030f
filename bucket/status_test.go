package bucket_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	storev1 "github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

func TestTheRightToWriteAStatusDoesNotCoverWhatTheDaemonActsOn(t *testing.T) {
	s := newSpace(t)
	s.Bucket("logs", "64Mi")
	s.Account("writer", "{apiGroups: [storage.deckhouse.io], resources: [systembuckets/status], verbs: [patch]}")
	s.In(t, "").Put(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s}, rules: [{apiGroups: [platformd.dev], resources: [modules/status], verbs: [patch]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, name: writer, namespace: %[1]s}]`, s.Name)
	s.AwaitRight("writer", authorizationv1.ResourceAttributes{Verb: "patch", Group: storev1.Modules.Group, Resource: "modules", Subresource: "status"}, true)
	writer := dynamic.NewForConfigOrDie(s.As("writer"))
	patch := func(resource schema.GroupVersionResource, namespace, name, status string) error {
		return second(writer.Resource(resource).Namespace(namespace).Patch(t.Context(), name, types.MergePatchType,
			fmt.Appendf(nil, `{"status": %s}`, status), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status"))
	}

	require.NoError(t, patch(buckets, s.Name, "logs", `{"objects": 7}`))
	for _, status := range []string{`{"quotaBytes": 5497558138880}`, `{"quotaBytes": null}`, `{"refusedSize": "64Mi"}`, `{"bucketID": "00"}`} {
		require.ErrorContains(t, patch(buckets, s.Name, "logs", status), "set by platformd", status)
	}
	for _, status := range []string{
		`{"cluster": {"replicationFactor": 3}}`,
		`{"retained": [{"bucketName": "a", "bucketID": "00", "quotaBytes": 1, "usedBytes": 1}]}`,
	} {
		require.ErrorContains(t, patch(storev1.Modules, "", storev1.StoreName, status), "set by platformd", status)
	}
}

// forgedQuotas writes as an administrator, whom the admission policy lets through.
func forgedQuotas(t *testing.T, s *sandboxtest.Space, start starter) {
	const forged = "status: {quotaBytes: 5497558138880}"
	// Buckets of up to 7,123Mi in all fit into volumes of 10Gi. So "refused" would get its size if it were the only one.
	const limit = "--store-max-size=10Gi"
	first := start(t, limit)
	s.Bucket("logs", "64Mi")
	s.Bucket("refused", "64Mi")
	s.PutBucket("refused", "7100Mi")
	s.AwaitCondition(buckets, "refused", "SizeUpToDate", "False/QuotaPending")
	s.PutBucket("never", "1Pi")
	s.AwaitCondition(buckets, "never", "Ready", "False/SizeRefused")
	volumeSize := func() string {
		return s.In(t, daemon.DefaultNamespace).Get(sandbox.Claims, storev1.StoreName+"-0", "{.spec.resources.requests.storage}")
	}
	before := volumeSize()
	forge := func() {
		for _, name := range []string{"logs", "refused", "never"} {
			s.Patch(buckets, name, forged)
		}
	}
	requireRepair := func() {
		s.Await(buckets, "logs", "{.status.quotaBytes}", "67108864$")
		s.Await(buckets, "refused", "{.status.quotaBytes}", "67108864$")
		s.Await(buckets, "never", "{.status.phase} {.status.quotaBytes}", "Error $")
		require.Equal(t, before, volumeSize())
	}

	t.Log("While the daemon runs")
	forge()
	requireRepair()

	t.Log("Before a new leader has read the buckets")
	first.Stop()
	forge()
	start(t, limit)
	requireRepair()
	s.PutBucket("refused", "64Mi")
}
