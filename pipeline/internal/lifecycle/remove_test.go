package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhetherTheLiveObjectIsOursToDelete(t *testing.T) {
	known := recordStatus{UID: "object", Applied: "v1", WasReady: true}
	for name, test := range map[string]struct {
		status      recordStatus
		live        *Object
		justDeleted bool
		want        DeleteAction
	}{
		"the object with our UID is deleted":                   {status: known, live: liveOf(byUs), want: DeleteObject},
		"even if it has lost its annotation":                   {status: known, live: liveOf(""), want: DeleteObject},
		"so is one whose create was never recorded":            {live: liveOf(byUs), want: DeleteObject},
		"and a restored one":                                   {status: recordStatus{Phase: v1alpha1.RecordRemoving}, live: liveOf(byOurBackup), want: DeleteObject},
		"but a failure spares a restored one":                  {status: recordStatus{Phase: v1alpha1.RecordFailing}, live: liveOf(byOurBackup), want: DeleteSpare},
		"one that is on its way out is waited for":             {status: known, live: terminating(liveOf(byUs)), want: DeleteAwait},
		"one reconcile sends one delete":                       {status: known, live: liveOf(byUs), justDeleted: true, want: DeleteAwait},
		"an adopted object is released":                        {status: recordStatus{UID: "object", Adopted: true}, live: liveOf(""), want: DeleteRelease},
		"even if only the object says that it was adopted":     {live: terminating(liveOf(adoptedByUs)), want: DeleteRelease},
		"an absent object needs nothing":                       {status: known, want: DeleteNothing},
		"someone else's object is left alone":                  {live: liveOf(""), want: DeleteNothing},
		"so is another Record's":                               {live: liveOf(byAnother), want: DeleteNothing},
		"and one with another UID, whatever its annotation is": {status: recordStatus{UID: "earlier"}, live: liveOf(byUs), want: DeleteNothing},
	} {
		t.Run(name, func(t *testing.T) {
			decision := DecideDelete(DeleteInput{Progress: progressOf(test.status), Live: test.live, JustDeleted: test.justDeleted})
			require.Equal(t, test.want, decision.Action)
			switch test.want {
			case DeleteNothing:
				require.Equal(t, recordStatus{Untouched: true}, decision.Next.Status)
				require.False(t, HasObjectToRemove(decision.Next))
			case DeleteSpare:
				require.Equal(t, recordStatus{Phase: v1alpha1.RecordFailing, UID: "object", WasReady: true}, decision.Next.Status)
			default:
				require.Equal(t, test.status, decision.Next.Status)
				require.True(t, HasObjectToRemove(decision.Next))
			}
		})
	}
}

func TestWhenARemovalIsDoneOrGivenUp(t *testing.T) {
	held := terminating(liveOf(byUs), "a", "b")
	for name, test := range map[string]struct {
		input          RemovalInput
		isPastDeadline bool
		wantWaitingFor string
		wantGiveUp     bool
	}{
		"an object that has gone is done, however late":  {input: RemovalInput{Last: DeleteNothing}, isPastDeadline: true},
		"so is a released one":                           {input: RemovalInput{Last: DeleteRelease}},
		"and a spared one":                               {input: RemovalInput{Last: DeleteSpare}},
		"and one that goes with its namespace":           {input: RemovalInput{Err: errForbidden, GoesWithNamespace: true}},
		"finalizers are named":                           {input: RemovalInput{Last: DeleteAwait, Live: held}, wantWaitingFor: "finalizers a, b$"},
		"a kind may have finalizers of its own":          {input: RemovalInput{Last: DeleteAwait, Live: liveOf(byUs)}, wantWaitingFor: "of its own kind"},
		"they are given up on at the deadline":           {input: RemovalInput{Last: DeleteAwait, Live: held}, isPastDeadline: true, wantWaitingFor: "held", wantGiveUp: true},
		"an error is not taken for absence":              {input: RemovalInput{Last: DeleteNothing, Err: errNoReply}, wantWaitingFor: "cannot be removed"},
		"a chain waits for a lost cluster only one time": {input: RemovalInput{Err: errNoReply, UnreachableFor: policy.RemovalTimeout}, wantWaitingFor: "cannot be removed", wantGiveUp: true},
	} {
		t.Run(name, func(t *testing.T) {
			input := test.input
			input.Progress = RestartRemovalTimeout(progressOf(recordStatus{}), policy.RemovalTimeout, now)
			input.RemovalTimeout = policy.RemovalTimeout
			input.Now = now
			if test.isPastDeadline {
				input.Now = now.Add(policy.RemovalTimeout)
			}
			decision := DecideRemoval(input)
			requireMatch(t, test.wantWaitingFor, decision.WaitingFor)
			require.Equal(t, test.wantGiveUp, decision.GiveUp)
		})
	}
}

func TestWhichRefusalsMayComeFromADeletedNamespace(t *testing.T) {
	for name, test := range map[string]struct {
		namespace, kubeconfigSecret string
		err                         error
		want                        bool
	}{
		"a refusal in the Run's namespace may":          {namespace: "team", err: errForbidden, want: true},
		"a lost reply is no refusal":                    {namespace: "team", err: errNoReply},
		"an object elsewhere does not go with it":       {namespace: "other", err: errForbidden},
		"nor does one in a namesake in another cluster": {namespace: "team", kubeconfigSecret: "remote", err: errForbidden},
	} {
		t.Run(name, func(t *testing.T) {
			p := progressOf(recordStatus{})
			p.Record.Spec.Target.Namespace = test.namespace
			p.Record.Spec.KubeconfigSecret = test.kubeconfigSecret
			require.Equal(t, test.want, MayGoWithNamespace(p, test.err))
		})
	}
}

func TestTheDeadlineOfARemoval(t *testing.T) {
	for name, test := range map[string]struct {
		phase v1alpha1.RecordPhase
		want  time.Duration
	}{
		"a removal gets its full time":                 {v1alpha1.RecordConverging, policy.RemovalTimeout},
		"a failing resource has been waiting already":  {v1alpha1.RecordFailing, time.Minute},
		"a removal that resumes keeps what it had got": {v1alpha1.RecordRemoving, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			p := StartRemoval(progressOf(recordStatus{Phase: test.phase, Deadline: in(time.Minute)}), policy.RemovalTimeout, now)
			require.Equal(t, v1alpha1.RecordRemoving, p.Status.Phase)
			require.Equal(t, test.want, p.timeLeft(now))
		})
	}
}

func TestARemovalThatWaitsBacksOff(t *testing.T) {
	p := progressOf(recordStatus{Deadline: in(time.Minute)})
	var pauses []time.Duration
	for range 8 {
		var pause time.Duration
		p, pause = AwaitRemoval(p, "it is held", now)
		pauses = append(pauses, pause/time.Millisecond)
	}
	require.Equal(t, []time.Duration{100, 200, 400, 800, 1600, 3200, 5000, 5000}, pauses)
	require.Equal(t, "Removing/Removing: it is held", shown(p))
	require.Equal(t, Progress{Retries: 8}, RecordDeleted(p))
}

func TestWhatIsDoneAboutAKeptResource(t *testing.T) {
	until := now.Add(time.Hour)
	p := progressOf(recordStatus{})
	require.Equal(t, KeepNothing, DecideKeep(Progress{}, until, now), "it never got a Record")
	require.Equal(t, KeepStart, DecideKeep(p, until, now))
	require.Equal(t, "ConfigMap team/a is kept until 2026-01-01T13:00:00Z", KeptEvent(p, until).Message)
	p.Record.Spec.KeptUntil = &metav1.Time{Time: until}
	require.Equal(t, KeepHeal, DecideKeep(p, until, until.Add(-1)))
	require.Equal(t, KeepExpire, DecideKeep(p, until, until))
}
