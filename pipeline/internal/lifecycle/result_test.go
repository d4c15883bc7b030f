package lifecycle

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestHowAnErrorIsRetried(t *testing.T) {
	refusedKubeconfig := &KubeconfigError{Secret: "remote", Refused: true, Cause: errors.New("exec is not allowed")}
	for name, test := range map[string]struct {
		err   error
		final bool
		want  string
	}{
		"a refusal is counted":                       {err: errForbidden, want: "counted Retrying"},
		"so is a lost reply":                         {err: errNoReply, want: "counted Retrying"},
		"a CRD may still come":                       {err: fmt.Errorf("%w Thing", ErrUnknownKind), want: "transient Waiting"},
		"so may a namespace":                         {err: errNotFound, want: "transient Waiting"},
		"an invalid manifest will not get better":    {err: invalid("spec", "no"), want: "terminal Invalid"},
		"nor will one that is too large":             {err: apierrors.NewRequestEntityTooLargeError("no"), want: "terminal Invalid"},
		"a user's check has the last word":           {err: CheckFailed(errNotFound), want: "terminal Failed"},
		"so has a drift check":                       {err: DriftCheckFailed(errNotFound), want: "terminal Failed"},
		"a missing kubeconfig Secret is counted":     {err: &KubeconfigError{Cause: errNotFound}, final: true, want: "counted BadKubeconfig"},
		"a YAML Run waits for a mended kubeconfig":   {err: refusedKubeconfig, want: "counted BadKubeconfig"},
		"a program fails at once on a forbidden one": {err: refusedKubeconfig, final: true, want: "terminal BadKubeconfig: the kubeconfig in Secret remote: exec"},
	} {
		t.Run(name, func(t *testing.T) {
			require.Regexp(t, "^"+test.want, described(classify(test.err, Policy{Final: test.final})))
		})
	}
	require.ErrorIs(t, refusedKubeconfig, refusedKubeconfig.Cause)
	require.EqualError(t, RecordError{errNoReply}, errNoReply.Error())
}

func TestHowAReconcileEnds(t *testing.T) {
	converging := func(failures int32, left time.Duration) recordStatus {
		return recordStatus{Phase: v1alpha1.RecordConverging, Failures: failures, Deadline: in(left)}
	}
	ready := recordStatus{Phase: v1alpha1.RecordReady, Failures: 9}
	replacing := recordStatus{Phase: v1alpha1.RecordConverging, Failures: 9}
	for name, test := range map[string]struct {
		status       recordStatus
		retries      int
		driftPause   time.Duration
		err          error
		want         ResultAction
		wantWait     time.Duration
		wantFailures int32
		wantFailure  string
		wantShown    string
	}{
		"a converging resource polls, and forgets its failures": {status: converging(9, time.Hour), want: ResultSave, wantWait: 5 * time.Second},
		"it wakes for its deadline":                             {status: converging(0, time.Second), want: ResultSave, wantWait: time.Second},
		"and then fails":                                        {status: converging(0, 0), want: ResultFail, wantFailure: "Timeout: not ready after 20m0s"},
		"a ready one checks for drift":                          {status: ready, want: ResultSave, wantWait: 30 * time.Second},
		"and wakes when it may repair again":                    {status: ready, driftPause: 2 * time.Second, want: ResultSave, wantWait: 2 * time.Second},

		"an error is counted, and retried soon": {status: converging(0, time.Hour), err: errForbidden, want: ResultSave, wantWait: 250 * time.Millisecond, wantFailures: 1, wantShown: "Converging/Retrying"},
		"the ninth still is, but later":         {status: converging(8, time.Hour), retries: 8, err: errForbidden, want: ResultSave, wantWait: 30 * time.Second, wantFailures: 9},
		"the tenth gives up":                    {status: converging(9, time.Hour), err: errForbidden, want: ResultGiveUp, wantFailures: 10, wantFailure: "GaveUp: gave up after 10"},
		"a bad kubeconfig keeps its reason":     {status: converging(9, time.Hour), err: &KubeconfigError{Cause: errNotFound}, want: ResultGiveUp, wantFailures: 10, wantFailure: "BadKubeconfig: gave up"},
		"a transient error is not counted":      {status: converging(9, time.Hour), retries: 99, err: errNotFound, want: ResultSave, wantWait: 5 * time.Second, wantFailures: 9, wantShown: "Converging/Waiting"},
		"but does not outlast the deadline":     {status: converging(0, 0), err: errNotFound, want: ResultGiveUp, wantFailure: "Timeout: .*not found"},
		"a terminal error fails at once":        {status: converging(0, time.Hour), err: invalid("spec", "no"), want: ResultFail, wantFailure: "Invalid"},

		"a replacement never gives up on its create":   {status: replacing, err: errForbidden, want: ResultSave, wantWait: 250 * time.Millisecond, wantFailures: 10},
		"a resource that was ready never gives up":     {status: ready, err: errForbidden, want: ResultSave, wantWait: 250 * time.Millisecond, wantFailures: 10, wantShown: "Degraded/Retrying"},
		"nor does it fail on a terminal error":         {status: ready, err: invalid("spec", "no"), want: ResultSave, wantWait: 250 * time.Millisecond, wantFailures: 9, wantShown: "Degraded/Invalid"},
		"its count stops at the limit":                 {status: recordStatus{Phase: v1alpha1.RecordDegraded, Failures: 10}, err: errForbidden, want: ResultSave, wantWait: 250 * time.Millisecond, wantFailures: 10},
		"an unwritable Record never fails a resource":  {status: converging(9, 0), err: RecordError{errForbidden}, want: ResultRecordError, wantFailures: 9},
		"a stale object is read again at once":         {status: converging(0, 0), err: ErrStale, want: ResultReread},
		"and then a little later":                      {status: converging(0, 0), retries: 9, err: ErrStale, want: ResultReread, wantWait: 90 * time.Millisecond},
		"one that is always stale counts as a failure": {status: converging(0, time.Hour), retries: 10, err: ErrStale, want: ResultSave, wantWait: 30 * time.Second, wantFailures: 1},
		"a changed declaration leaves the Record be":   {status: ready, err: ErrChanged, want: ResultReport, wantWait: Never, wantFailures: 9, wantShown: "^Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			p := progressOf(test.status)
			p.Retries = test.retries
			p.Drift.notBefore = now.Add(test.driftPause)
			decision := DecideResult(ResultInput{Progress: p, Policy: policy, Err: test.err, Now: now})
			require.Equal(t, test.want, decision.Action)
			require.Equal(t, test.wantWait, decision.Wait)
			require.Equal(t, test.wantFailures, decision.Next.Status.Failures)
			require.Regexp(t, test.wantShown, shown(decision.Next))
			require.Equal(t, test.wantFailure != "", decision.Failure != nil)
			if decision.Failure != nil {
				require.Regexp(t, "^terminal "+test.wantFailure, described(decision.Failure))
			}
			if test.err != nil {
				require.Equal(t, test.status.Failures, decision.Uncount(decision.Next).Status.Failures, "an outage takes the count back")
			}
		})
	}
}
