//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const oneConfigMap = "[{name: settings, manifest: {apiVersion: v1, kind: ConfigMap, data: {color: blue}}}]"

// ownRight holds, for each part, a right that no other part has.
var ownRight = map[string]authorizationv1.ResourceAttributes{
	"autoexpand": {Verb: "create", Resource: "serviceaccounts", Subresource: "token", Name: "platformd-kubelet-stats", Namespace: systemNamespace},
	"bucket":     {Verb: "create", Group: "apps", Resource: "statefulsets", Namespace: systemNamespace},
	"pipeline":   {Verb: "impersonate", Resource: "serviceaccounts", Namespace: "default"},
	"sts":        {Verb: "create", Group: "authentication.k8s.io", Resource: "tokenreviews"},
}

func only(part string) []string {
	settings := []string{"replicas=1"}
	for other := range ownRight {
		settings = append(settings, fmt.Sprintf("%s.enabled=%t", other, other == part))
	}
	return settings
}

func TestEachPartRunsAloneWithOnlyItsOwnRights(t *testing.T) {
	freshInstall(t, only("pipeline")...)
	namespace := newNamespace(t)
	startRun(t, namespace, oneConfigMap)
	kubectl(t, namespace, "delete", "runs.platformd.dev/shop", timeoutFlag)
	requireOnlyRightsOf(t, "pipeline")
	requireAsWorksInAPod(t)

	upgrade(t, only("autoexpand")...)
	fillAndGrow(t, namespace)
	requireOnlyRightsOf(t, "autoexpand")

	upgrade(t, only("bucket")...)
	createBucket(t, namespace, "media", "64Mi")
	requireOnlyRightsOf(t, "bucket")

	// The store and the bucket outlive the part that made them.
	upgrade(t, only("sts")...)
	require.NoError(t, openBucket(t, namespace, "media").put(t.Context(), "key", []byte("content")))
	requireOnlyRightsOf(t, "sts")
}

func requireOnlyRightsOf(t *testing.T, part string) {
	t.Helper()
	for owner, right := range ownRight {
		review, err := kube.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + systemNamespace + ":platformd", ResourceAttributes: &right},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		require.Equal(t, owner == part, review.Status.Allowed, "%s alone, and a right of %s", part, owner)
	}
	log := kubectl(t, systemNamespace, "logs", "deployment/platformd")
	require.NotContains(t, strings.ToLower(log), "forbidden")
}

// client-go ignores --as with a pod's credentials, and the command would succeed with the pod's own rights.
func requireAsWorksInAPod(t *testing.T) {
	t.Helper()
	out, err := tryKubectl("--namespace", systemNamespace, "exec", "deployment/platformd", "--", "/platformd", "status", "--as=nobody")
	require.Error(t, err, out)
	require.Contains(t, out+err.Error(), `cannot impersonate resource "users"`)
}

func TestDaemonRunsOutsideTheCluster(t *testing.T) {
	freshInstall(t, "replicas=0")
	args := []string{"run", "--http-listen=127.0.0.1:0", "--sts-listen=127.0.0.1:0", "--usage-interval=2s", "--store-helper-image=" + repository + ":" + tag}
	if storeImage != "" {
		args = append(args, "--store-image="+storeImage)
	}
	var log bytes.Buffer
	daemon := exec.Command(platformd, args...)
	daemon.Stdout, daemon.Stderr = &log, &log
	require.NoError(t, daemon.Start())
	t.Cleanup(func() {
		_ = daemon.Process.Signal(syscall.SIGTERM)
		if err := daemon.Wait(); err != nil || t.Failed() {
			t.Errorf("platformd run ended with %v:\n%s", err, &log)
		}
	})

	namespace := newNamespace(t)
	fillAndGrow(t, namespace)
	createBucket(t, namespace, "media", "64Mi")
	require.Equal(t, "67108864", field(t, namespace, "systembucket/media", "{.status.quotaBytes}"))
}
