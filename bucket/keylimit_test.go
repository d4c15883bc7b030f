package bucket_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

var pods = corev1.SchemeGroupVersion.WithResource("pods")

// podToken makes a pod that no node runs, and returns the token that a kubelet would give it.
func podToken(t *testing.T, s *sandboxtest.Space, pod, account string) string {
	t.Helper()
	s.Put("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {serviceAccountName: %s, containers: [{name: main, image: none}]}}", pod, account)
	reply, err := s.Kube.CoreV1().ServiceAccounts(s.Name).CreateToken(t.Context(), account, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			Audiences:      []string{v1alpha1.Audience},
			BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	return reply.Status.Token
}

// setKeyLimit sets the annotation, and waits until STS has this limit.
func setKeyLimit(t *testing.T, s *sandboxtest.Space, bucket, annotation string, want float64) {
	t.Helper()
	s.Patch(buckets, bucket, "metadata: {annotations: {%s: %q}}", v1alpha1.MaxLiveKeysAnnotation, annotation)
	sandboxtest.Eventually(t, func() error {
		series := fmt.Sprintf("platformd_sts_live_keys_limit{name=%q,namespace=%q}", bucket, s.Name)
		if got, _ := sandboxtest.Metric(t.Context(), s.SharedDaemon(t), series); got != want {
			return fmt.Errorf("the limit is %v", got)
		}
		return nil
	})
}

func TestACrashLoopingPodLocksNobodyOut(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("logs", "64Mi")
	s.Grant("other", "logs", "read")
	looping := podToken(t, s, "looping", "logs")
	steady := withNewKey(t, b, podToken(t, s, "steady", "logs"))
	oldest := withNewKey(t, b, looping)
	loop := func(int) error { return second(b.Exchange(looping, 1800)) }
	require.Equal(t, map[string]int{"ok": 48, "429 LimitExceeded": 12}, race(60, loop))

	ofOtherAccount := withNewKey(t, b, s.Open("logs", "other").Token())
	ofOtherPod := withNewKey(t, b, podToken(t, s, "sibling", "logs"))
	awaitRevoked(t, oldest)
	require.Equal(t, map[string]int{"429 LimitExceeded": 5}, race(5, loop), "the loop takes nothing back")
	require.Equal(t, []string{"ok", "ok", "ok"}, []string{tryKey(t, steady), tryKey(t, ofOtherAccount), tryKey(t, ofOtherPod)})
	require.Len(t, liveKeys(t, s, "logs"), 50)
	s.AwaitEvent("Warning KeyRevoked: Revoked a key of .*:logs: the bucket is at its limit")

	s.Run("bucket", "revoke", "logs", "--service-account=other")
	require.Equal(t, map[string]int{"ok": 1, "429 LimitExceeded": 4}, race(5, loop), "a revocation frees its slot")
}

func TestAtTheLimitEndedPodsLoseTheirKeys(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("logs", "64Mi")
	setKeyLimit(t, s, "logs", "4", 4)
	holders := map[string]*sandboxtest.Bucket{}
	for _, pod := range []string{"deleted", "replaced", "finished", "running"} {
		holders[pod] = withNewKey(t, b, podToken(t, s, pod, "logs"))
	}
	token := podToken(t, s, "new", "logs")
	ask := func(int) error { return second(b.Exchange(token, 1800)) }
	require.Regexp(t, "^429 LimitExceeded: .*the limit of 4 live keys", outcome(ask(0)))

	s.Delete(pods, "deleted")
	s.Delete(pods, "replaced")
	podToken(t, s, "replaced", "logs")
	s.Patch(pods, "finished", "status: {phase: Succeeded}")
	require.Equal(t, "ok", tryKey(t, holders["deleted"]), "nothing is taken back before it is needed")
	// STS reuses its last look at the pods for a moment.
	for range 3 {
		sandboxtest.Eventually(t, func() error { return ask(0) })
	}
	awaitRevoked(t, holders["deleted"], holders["replaced"], holders["finished"])
	require.Regexp(t, "^429 ", outcome(ask(0)))
	require.Equal(t, "ok", tryKey(t, holders["running"]))
}

func TestTheAnnotationRaisesTheLimitOfOneBucket(t *testing.T) {
	s := newSpace(t)
	b := s.Bucket("logs", "64Mi")
	token := b.Token()
	ask := func(int) error { return second(b.Exchange(token, 1800)) }
	setKeyLimit(t, s, "logs", "55", 55)
	require.Equal(t, map[string]int{"ok": 55, "429 LimitExceeded": 5}, race(60, ask))

	setKeyLimit(t, s, "logs", "many", 50)
	s.AwaitEvent(`Warning InvalidKeyLimit: .* is "many", so the limit stays 50`)
	require.Regexp(t, `^429 LimitExceeded: .*the limit of 50 .* is "many"`, outcome(ask(0)))
	require.Len(t, liveKeys(t, s, "logs"), 55, "a lower limit ends no key")

	setKeyLimit(t, s, "logs", "501", 500)
	s.AwaitEvent("Warning InvalidKeyLimit: .*the limit stops at 500; .*--max-live-keys-ceiling")
	require.NoError(t, ask(0))
}
