package store_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/replica"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/shared/daemon"
)

const (
	restartCount     = "{.status.containerStatuses[0].restartCount}"
	containerEndedAt = "{.status.containerStatuses[0].lastState.terminated.finishedAt}"
)

// A frozen process keeps its connections open and answers nothing. How soon requests pass again depends on the
// machine, so the test logs that time and requires only that they do.
func TestAFrozenMemberIsRestartedWhileTheOthersServe(t *testing.T) {
	s := newSite(t, "--store-replicas=3", "--store-rpc-timeout="+replica.DefaultRPCTimeout.String())
	content := sandboxtest.Noise("before", 1_100_000)
	s.bucket.MustWrite("before", content)

	garageAlone := func(_, garage int) int { return garage }
	wholePod := func(gateway, _ int) int { return -gateway }
	for _, test := range []struct {
		number int
		frozen string
		// target is the argument for kill(2), where a negative id stands for a process group.
		target func(gateway, garage int) int
		// cause is what the Module gives as the reason for the restart.
		cause string
	}{
		{0, "Garage", garageAlone, "Garage is frozen"},
		{1, "the gateway", func(gateway, _ int) int { return gateway }, "failed liveness probe"},
		// A node reads from itself and its nearest peer, so only some of these freeze one that the others depend on.
		{2, "the whole pod", wholePod, "failed liveness probe"},
		{0, "the whole pod", wholePod, "failed liveness probe"},
		{1, "the whole pod", wholePod, "failed liveness probe"},
	} {
		number := test.number
		pod := member(number) + "-0"
		restarts := s.system.Get(pods, pod, restartCount)
		lastEnd := s.system.Get(pods, pod, containerEndedAt)
		gateway, runs := s.Node.Process(daemon.DefaultNamespace, pod)
		require.True(t, runs)
		garage, runs := s.Node.GaragePID(daemon.DefaultNamespace, pod)
		require.True(t, runs)
		others := []*sandboxtest.Bucket{s.Through(s.bucket, (number+1)%3), s.Through(s.bucket, (number+2)%3)}
		// A member that has just restarted holds writes back until it has heard from its peers, which is not at issue here.
		for _, other := range others {
			sandboxtest.Eventually(t, func() error { return other.Write(t.Context(), "warm", nil) })
		}

		// The others must serve without the help of a kubelet, which a lost node does not give.
		allowRestart := s.Node.HoldRestarts()
		t.Cleanup(allowRestart)
		require.NoError(t, syscall.Kill(test.target(gateway.PID(), garage), syscall.SIGSTOP))
		frozen := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), sandboxtest.Patience)
		var waits errgroup.Group
		await := func(what string, check func(context.Context) error) {
			waits.Go(func() error {
				if err := sandbox.Poll(ctx, check); err != nil {
					return fmt.Errorf("with %s frozen, %s: %w", test.frozen, what, err)
				}
				t.Logf("with %s frozen, %s after %.1f s", test.frozen, what, time.Since(frozen).Seconds())
				return nil
			})
		}
		for _, other := range others {
			await("a PUT passes", func(ctx context.Context) error { return other.Write(ctx, rand.Text(), content) })
			await("a GET passes", func(ctx context.Context) error {
				read, err := other.Read(ctx, "before")
				if err == nil && !bytes.Equal(read, content) {
					return errors.New("the object has other content")
				}
				return err
			})
		}
		await("the pod leaves the Service", func(ctx context.Context) error {
			if s.Shows(ctx, pods, daemon.DefaultNamespace, pod, "{.status.containerStatuses[0].ready} "+restartCount, "true "+restarts) == nil {
				return errors.New("it is still ready")
			}
			return nil
		})
		served := waits.Wait()
		allowRestart()
		await("the Module reports the restart", func(ctx context.Context) error {
			// A member can be frozen twice with the same cause, and only the time tells this restart from the earlier one.
			ended, err := s.Fields(ctx, pods, daemon.DefaultNamespace, pod, containerEndedAt)
			if err != nil {
				return err
			}
			if ended == lastEnd {
				return errors.New("the container has not been restarted")
			}
			return s.Shows(ctx, v1alpha1.Modules, "", v1alpha1.StoreName, sandbox.Condition(v1alpha1.ConditionReplicationReady),
				"True.*"+member(number)+" was last restarted at "+ended+": [^.]*"+test.cause)
		})
		err := waits.Wait()
		cancel()
		require.NoError(t, cmp.Or(served, err))
		s.awaitSettled()
	}
	s.In(t, metav1.NamespaceDefault).AwaitEvent("Warning ReplicaMissing")
	s.writer.Verify()
}
