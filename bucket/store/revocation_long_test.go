//go:build long

package store_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

// fixedKey is a key that a test revokes.
type fixedKey struct{ id, secret string }

func (s *site) newKey(account string) fixedKey {
	s.t.Helper()
	key, err := s.bucket.Exchange(s.Open("data", account).Token(), 1800)
	require.NoError(s.t, err)
	return fixedKey{*key.AccessKeyId, *key.SecretAccessKey}
}

func (s *site) list(gateway *sandboxtest.Bucket, key fixedKey) error {
	_, err := gateway.WithKey(key.id, key.secret).ListObjectsV2(s.t.Context(), &s3.ListObjectsV2Input{Bucket: s.bucket.Bucket, MaxKeys: new(int32(1))})
	return err
}

// awaitRefusal waits until a member answers that the key is revoked, and returns how often it served the key first.
func (s *site) awaitRefusal(number int, key fixedKey) (served int) {
	s.t.Helper()
	gateway := s.Through(s.bucket, number)
	sandboxtest.Eventually(s.t, func() error {
		err := s.list(gateway, key)
		switch {
		case err == nil:
			served++
			return errors.New("the key works")
		case strings.Contains(err.Error(), "was revoked"):
			return nil
		}
		return err
	})
	return served
}

func (s *site) signalGateway(number int, signal syscall.Signal) {
	s.t.Helper()
	gateway, runs := s.Node.Process(daemon.DefaultNamespace, member(number)+"-0")
	require.True(s.t, runs)
	require.NoError(s.t, syscall.Kill(gateway.PID(), signal))
}

func (s *site) killGateway(number int) {
	s.t.Helper()
	gateway, runs := s.Node.Process(daemon.DefaultNamespace, member(number)+"-0")
	require.True(s.t, runs)
	gateway.Kill()
}

func (s *site) revoke(key fixedKey) (output string, err error) {
	stdout, stderr, err := s.Platformd(s.t, "bucket", "revoke", "data", "--key", key.id, "--namespace", s.Name)
	return stdout + stderr, err
}

func TestRevocationReachesThreeGatewaysThroughFaults(t *testing.T) {
	s := newSite(t, "--store-replicas=3")
	const promised = 5 * time.Second
	kept := s.newKey("data")

	key, start := s.newKey("data"), time.Now()
	output, err := s.revoke(key)
	require.NoError(t, err, output)
	t.Logf("three gateways confirmed after %.2f s", time.Since(start).Seconds())
	require.Equal(t, 3, strings.Count(output, "refuses every revoked key"), output)
	for number := range 3 {
		require.Zero(t, s.awaitRefusal(number, key))
	}

	t.Log("A frozen gateway delays no other, and the command names it")
	key = s.newKey("data")
	allowRestart := s.Node.HoldRestarts()
	t.Cleanup(allowRestart)
	s.signalGateway(0, syscall.SIGSTOP)
	failed := make(chan string, 1)
	start = time.Now()
	go func() { failed <- fmt.Sprintln(s.revoke(key)) }()
	s.awaitRefusal(1, key)
	s.awaitRefusal(2, key)
	t.Logf("the other two refused after %.2f s", time.Since(start).Seconds())
	require.Less(t, time.Since(start), promised)
	require.Regexp(t, "(?s)system-s3-0-0 has not confirmed.*may still accept the keys.*exit status 1", <-failed)
	s.signalGateway(0, syscall.SIGCONT)
	start = time.Now()
	served := s.awaitRefusal(0, key)
	t.Logf("after its thaw it refused within %.2f s, and served %d requests", time.Since(start).Seconds(), served)
	require.Less(t, time.Since(start), promised)

	t.Log("A gateway that missed a revocation, and has lost its list, never serves the key when it starts")
	key = s.newKey("data")
	s.signalGateway(1, syscall.SIGSTOP)
	output, err = s.revoke(key)
	require.Error(t, err, output)
	require.NoError(t, os.Remove(filepath.Join(s.Node.ClaimDir(daemon.DefaultNamespace, member(1)), "revoked.json")))
	s.killGateway(1)
	allowRestart()
	require.Zero(t, s.awaitRefusal(1, key))
	s.awaitSettled()

	t.Log("A follower delivers while the dead leader still has the Lease")
	key = s.newKey("data")
	follower := s.Daemon(t, s.daemonArgs()...)
	s.daemon.Kill()
	start = time.Now()
	output, err = s.revoke(key)
	require.NoError(t, err, output)
	t.Logf("with no leader, three gateways confirmed after %.2f s", time.Since(start).Seconds())
	require.Less(t, time.Since(start), promised)

	t.Log("With no daemon, a restarted gateway remembers, and serves other keys")
	follower.Kill()
	s.killGateway(2)
	start = time.Now()
	require.Zero(t, s.awaitRefusal(2, key))
	t.Logf("it answered after %.2f s", time.Since(start).Seconds())
	sandboxtest.Eventually(t, func() error { return s.list(s.Through(s.bucket, 2), kept) })

	t.Log("A revocation with no daemon says so, and takes effect when one starts")
	output, err = s.revoke(kept)
	require.Error(t, err)
	require.Contains(t, output, "no daemon has confirmed")
	s.restart()
	for number := range 3 {
		s.awaitRefusal(number, kept)
	}
}

func TestKeysAreRevokedUnaskedOnlyOnAClearAnswer(t *testing.T) {
	s := newSite(t, "--auto-revoke=false", "--auto-revoke-interval=1s")
	s.Grant("leaver", "data", "read")
	key, gateway := s.newKey("leaver"), s.Through(s.bucket, 0)
	s.Delete(rbacv1.SchemeGroupVersion.WithResource("rolebindings"), "leaver")
	require.Never(t, func() bool { return s.list(gateway, key) != nil }, 5*time.Second, 200*time.Millisecond, "the flag is off")

	// The proxy stands in for an authorizer that is down.
	proxy := s.Proxy(t)
	var reviews atomic.Int64
	answer := func(status int, body string) sandboxtest.Fault {
		return func(request *http.Request, forward func() (*http.Response, error)) (*http.Response, error) {
			if !strings.HasSuffix(request.URL.Path, "/subjectaccessreviews") {
				return forward()
			}
			reviews.Add(1)
			return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
		}
	}
	const review = `{"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "status": %s}`
	for _, fault := range []sandboxtest.Fault{
		answer(http.StatusInternalServerError, "{}"),
		answer(http.StatusCreated, fmt.Sprintf(review, `{"allowed": false, "denied": true, "evaluationError": "the webhook timed out"}`)),
	} {
		proxy.Inject(fault)
		s.restart("--auto-revoke=true", proxy.DaemonFlag(t))
		before := reviews.Load()
		require.Never(t, func() bool { return s.list(gateway, key) != nil }, 5*time.Second, 200*time.Millisecond, "the authorizer is down")
		require.Greater(t, reviews.Load(), before)
	}
	proxy.Inject(nil)
	s.awaitRefusal(0, key)

	t.Log("An authorizer whose changes cannot be watched is asked from time to time")
	key = s.newKey("data")
	proxy.Inject(answer(http.StatusCreated, fmt.Sprintf(review, `{"allowed": false, "denied": true}`)))
	s.awaitRefusal(0, key)
}
