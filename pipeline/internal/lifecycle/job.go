package lifecycle

import (
	"strings"

	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/internal/readiness"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// A Job with a TTL removes itself when it is done, so its absence is no reason to run it again.

// Launch notes that this process is about to apply such a Job. It returns what the Record's spec.launched must say first.
func Launch(p Progress) (next Progress, launched string) {
	p.Launching = true
	return p, p.Status.Revision + "/" + string(p.Record.UID)
}

// NeedsFinalState reports whether such a Job has gone unobserved, so that the API server must be asked how it ended. The
// answer goes into the input's Deleted.
func NeedsFinalState(in ApplyInput) bool {
	if in.Live != nil || !manifest.ExpiresWhenDone(in.Desired.Stored) {
		return false
	}
	s := in.Progress.Status
	wasRunning := s.UID != "" && s.RunningAt != "" && s.Applied == in.Desired.Digest
	return wasRunning && !s.Finished && finalState(in) == nil
}

// finalState is the Job as it was when it was deleted, or nil. An earlier Job of the same name does not count.
func finalState(in ApplyInput) *Object {
	knownUID := in.Progress.Status.UID
	if in.Deleted != nil && knownUID != "" && in.Deleted.GetUID() != knownUID {
		return nil
	}
	return in.Deleted
}

type jobOutcome int

const (
	// jobMustRun has not run yet, or was deleted before it ended.
	jobMustRun jobOutcome = iota
	jobCompleted
	// jobNotSeenToComplete failed, or went while nobody watched. Running it again could do its work twice.
	jobNotSeenToComplete
)

func outcomeOfAbsentJob(in ApplyInput) jobOutcome {
	p := in.Progress
	final := finalState(in)
	wasApplied := p.Status.Applied == in.Desired.Digest
	launchedBy, wasLaunched := strings.CutPrefix(p.Record.Spec.Launched, p.Status.Revision+"/")
	// The spec says that the Job was launched and the status does not: that was never written, or a restore has lost it.
	isUnrecorded := wasLaunched && p.Status.Applied == "" && !p.Status.Untouched
	isRestored := isUnrecorded && launchedBy != string(p.Record.UID)
	// The process that launched the Job has watched since. If it saw no deletion, its create never took effect.
	wasNeverCreated := p.Launching && final == nil
	hasExisted := wasApplied && p.Status.UID != "" || isUnrecorded && !wasNeverCreated
	switch {
	case isRestored, wasApplied && p.Status.Finished:
		return jobCompleted
	case !hasExisted:
		return jobMustRun
	case final == nil:
		return jobNotSeenToComplete
	case readiness.ConditionsOf(final).IsTrue("Complete"):
		return jobCompleted
	case readiness.ConditionsOf(final).IsTrue("Failed"):
		return jobNotSeenToComplete
	}
	return jobMustRun
}

func jobFinished(in ApplyInput) Progress {
	p := in.Progress
	p.Status.Applied = in.Desired.Digest
	p.Status.Finished = true
	p.Status.WasReady = true
	p.Status.Deadline = nil
	p.setPhase(in.Now, v1alpha1.RecordReady, v1alpha1.ReasonFinished, "it completed, and its TTL removed it")
	return p
}

// NoteJobCompletion records that a live Job with a TTL has completed, so that its removal is no surprise.
func NoteJobCompletion(p Progress, live *Object) Progress {
	if manifest.ExpiresWhenDone(live) && readiness.ConditionsOf(live).IsTrue("Complete") {
		p.Status.Finished = true
	}
	return p
}
