package lifecycle

import (
	"errors"
	"time"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// ResultInput is what DecideResult needs.
type ResultInput struct {
	Progress Progress
	Policy   Policy
	// Err is the error of applying and checking the object, or nil.
	Err error
	Now time.Time
}

// ResultAction is how a reconcile of a declared resource ends.
type ResultAction int

// The actions of a ResultDecision.
const (
	// ResultSave saves and reports the status, and reconciles again after Wait.
	ResultSave ResultAction = iota
	// ResultReread saves and reports nothing, and reads the object again after Wait.
	ResultReread
	// ResultReport reports State without saving it, and waits for a new declaration.
	ResultReport
	// ResultRecordError passes the error on to DecideRecordFailure.
	ResultRecordError
	// ResultFail passes Failure on to DecideFailure.
	ResultFail
	// ResultGiveUp does the same, but only if the Record can be read. If it cannot, the errors came from an outage of the
	// Run's own cluster, which must not fail a resource.
	ResultGiveUp
)

// ResultDecision is the result of DecideResult.
type ResultDecision struct {
	Action  ResultAction
	Next    Progress
	Wait    time.Duration
	State   State
	Failure *Failure
	// isCounted says that Next counts one more failure than the input did.
	isCounted bool
}

// Uncount takes back the failure that the decision counted, if any. It is for when the Record turns out to be out of reach.
func (d ResultDecision) Uncount(p Progress) Progress {
	if d.isCounted {
		p.Status.Failures--
	}
	return p
}

// DecideResult turns the outcome of applying and checking the object into a status and a wait.
func DecideResult(in ResultInput) ResultDecision {
	p := in.Progress
	_, isRecordError := errors.AsType[RecordError](in.Err)
	switch {
	case in.Err == nil:
		return decideSuccess(in)
	case isRecordError:
		return ResultDecision{Action: ResultRecordError, Next: p}
	case errors.Is(in.Err, ErrChanged):
		// The Record is not marked as failed, so that a program that declares it as before can still resume.
		refused := State{Phase: v1alpha1.RecordFailed, Reason: v1alpha1.ReasonChanged, Message: in.Err.Error()}
		return ResultDecision{Action: ResultReport, Next: p, State: refused, Wait: Never}
	case errors.Is(in.Err, ErrStale) && p.Retries < maxFailures:
		pause := time.Duration(p.Retries) * 10 * time.Millisecond
		p.Retries++
		return ResultDecision{Action: ResultReread, Next: p, Wait: pause}
	}
	return decideRetry(in, classify(in.Err, in.Policy))
}

func decideSuccess(in ResultInput) ResultDecision {
	p := in.Progress
	if p.IsConverging() && p.timeLeft(in.Now) == 0 {
		return ResultDecision{Action: ResultFail, Next: p, Failure: timeoutError(in.Policy, StateOf(p.Status).Message)}
	}
	p.resetFailures()
	interval := in.Policy.PollInterval
	if p.Status.Phase == v1alpha1.RecordReady {
		interval = in.Policy.ReconcileEvery
	}
	return ResultDecision{Action: ResultSave, Next: p, Wait: min(interval, p.timeLeft(in.Now), p.Drift.untilPauseEnds(in.Now))}
}

// decideRetry fails only a converging resource. One that has been ready is Degraded, and is retried for ever.
func decideRetry(in ResultInput, failure *Failure) ResultDecision {
	p := in.Progress
	p.Retries++
	isCounted := failure.retry == counted && p.Status.Failures < maxFailures
	if isCounted {
		p.Status.Failures++
	}
	wasLastTry := isCounted && p.Status.Failures == maxFailures && !p.isReplacing()
	switch {
	case !p.IsConverging():
		p.setPhase(in.Now, v1alpha1.RecordDegraded, failure.reason, failure.message)
	case failure.retry == terminal:
		return ResultDecision{Action: ResultFail, Next: p, Failure: failure}
	case wasLastTry || p.timeLeft(in.Now) == 0:
		return ResultDecision{Action: ResultGiveUp, Next: p, Failure: giveUpError(p, in.Policy, failure), isCounted: isCounted}
	default:
		p.setPhase(in.Now, v1alpha1.RecordConverging, failure.reason, failure.message)
	}
	longest := 6 * in.Policy.PollInterval
	if failure.retry == transient {
		longest = in.Policy.PollInterval
	}
	pause := backoff(p.Retries, in.Policy.PollInterval/20, longest)
	return ResultDecision{Action: ResultSave, Next: p, Wait: min(pause, p.timeLeft(in.Now)), isCounted: isCounted}
}

func timeoutError(policy Policy, lastMessage string) *Failure {
	return terminalError(v1alpha1.ReasonTimeout, "not ready after %s: %s", policy.Timeout, lastMessage)
}

// giveUpError is the failure once there are no more tries, or no more time.
func giveUpError(p Progress, policy Policy, last *Failure) *Failure {
	final := timeoutError(policy, last.message)
	if p.Status.Failures == maxFailures {
		final = terminalError(v1alpha1.ReasonGaveUp, "gave up after %d failures in a row: %s", maxFailures, last.message)
	}
	if last.reason == v1alpha1.ReasonBadKubeconfig {
		final.reason = last.reason
	}
	return final
}
