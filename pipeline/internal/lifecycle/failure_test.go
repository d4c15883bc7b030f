package lifecycle

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhetherAFailureDeletesTheObject(t *testing.T) {
	cause := errors.New("it is broken")
	for name, test := range map[string]struct {
		status      recordStatus
		wantCleanUp bool
		want        string
	}{
		"one that we created and that was never ready goes": {recordStatus{UID: "object"}, true, "Failing/Failed: it is broken"},
		"so does one whose create had no reply":             {recordStatus{}, true, "Failing/Failed: it is broken"},
		"one that has been ready may hold data":             {recordStatus{UID: "object", WasReady: true}, false, "Failed/Failed: it is broken"},
		"an adopted one is not ours to delete":              {recordStatus{UID: "object", Adopted: true}, false, "Failed/Failed: it is broken"},
		"without an object there is nothing to do":          {recordStatus{Untouched: true}, false, "Failed/Failed: it is broken"},
		"the message has the last conditions":               {recordStatus{ObjectConditions: "Synced=False"}, true, "Failing/Failed: it is broken; last conditions: Synced=False"},
		"but not twice":                                     {recordStatus{ObjectConditions: "broken"}, true, "Failing/Failed: it is broken"},
	} {
		t.Run(name, func(t *testing.T) {
			test.status.Deadline = in(0)
			decision := DecideFailure(FailureInput{Progress: progressOf(test.status), Policy: policy, Failure: classify(CheckFailed(cause), policy), Now: now})
			require.Equal(t, test.wantCleanUp, decision.CleanUp)
			require.Equal(t, test.want, shown(decision.Next))
			require.Equal(t, cause, decision.Next.Cause)
			require.Equal(t, &Event{Reason: v1alpha1.EventFailed, Message: StateOf(decision.Next.Status).Message, Warning: true}, decision.Event)
			require.Equal(t, !test.status.WasReady, StateOf(decision.Next.Status).NeverReady)
			wantTimeLeft := Never
			if test.wantCleanUp {
				wantTimeLeft = policy.RemovalTimeout
			}
			require.Equal(t, wantTimeLeft, decision.Next.timeLeft(now))
		})
	}
}

func TestACleanUpEndsInFailedWithTheSameReason(t *testing.T) {
	p := DecideFailure(FailureInput{Progress: progressOf(recordStatus{}), Policy: policy, Failure: timeoutError(policy, "slow"), Now: now}).Next
	require.Equal(t, policy.PollInterval, CleanUpWait(p, policy, now))
	require.Equal(t, time.Second, CleanUpWait(p, policy, now.Add(policy.RemovalTimeout-time.Second)))
	require.Equal(t, "Failed/Timeout: not ready after 20m0s: slow", shown(CleanedUp(p, now)))
	require.Nil(t, CleanedUp(p, now).Status.Deadline)

	p, event := Orphan(p, "it is held", policy.RemovalTimeout)
	require.Equal(t, "ConfigMap team/a is left behind after 10m0s: it is held; delete it yourself", event.Message)
	require.Regexp(t, "slow; its object is orphaned$", shown(CleanedUp(p, now)))
	require.False(t, HasObjectToRemove(p), "an orphan is not waited for again")
}
