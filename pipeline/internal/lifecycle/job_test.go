package lifecycle

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/pipeline/internal/manifest"
)

// jobOf is a Job with a TTL, and with this condition True unless it is "".
func jobOf(t *testing.T, uid, condition string) *Object {
	return objectOf(t, fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {uid: %s, resourceVersion: "7"},
spec: {ttlSecondsAfterFinished: 0}, status: {conditions: [{type: %q, status: "True"}]}}`, uid, condition))
}

func TestWhatTheAbsenceOfAJobWithATTLMeans(t *testing.T) {
	job := jobOf(t, "object", "")
	running := recordStatus{Revision: "r", UID: "object", Applied: "v1", RunningAt: "7"}
	unsaved := recordStatus{Revision: "r"}
	for name, test := range map[string]struct {
		status         recordStatus
		launched       string
		launching      bool
		deleted        *Object
		want           ApplyAction
		wantFinalState bool
	}{
		"one that never ran is created":                     {status: recordStatus{Revision: "r", Untouched: true}, want: ApplyCreate},
		"so is one whose create was refused":                {status: recordStatus{Revision: "r", Untouched: true}, launched: "r/now", want: ApplyCreate},
		"one recorded as finished is not run again":         {status: recordStatus{UID: "object", Applied: "v1", RunningAt: "7", Finished: true}, want: ApplyFinished},
		"unless its manifest has changed":                   {status: recordStatus{Revision: "r", UID: "object", Applied: "v0", Finished: true}, launched: "q/now", want: ApplyCreate},
		"one seen to complete is finished":                  {status: running, deleted: jobOf(t, "object", "Complete"), want: ApplyFinished},
		"one seen to fail is not run again":                 {status: running, deleted: jobOf(t, "object", "Failed"), want: ApplyRefuse},
		"one deleted before it ended is run again":          {status: running, deleted: job, want: ApplyCreate},
		"one that went unobserved is not run again":         {status: running, want: ApplyRefuse, wantFinalState: true},
		"the end of an earlier Job proves nothing":          {status: running, deleted: jobOf(t, "earlier", "Complete"), want: ApplyRefuse, wantFinalState: true},
		"a launch by a process that died may have run":      {status: unsaved, launched: "r/now", want: ApplyRefuse},
		"a launch that this process watched never happened": {status: unsaved, launched: "r/now", launching: true, want: ApplyCreate},
		"unless it saw the Job complete":                    {status: unsaved, launched: "r/now", launching: true, deleted: jobOf(t, "object", "Complete"), want: ApplyFinished},
		"a restored Record does not run its Job again":      {status: unsaved, launched: "r/before", want: ApplyFinished},
	} {
		t.Run(name, func(t *testing.T) {
			p := progressOf(test.status)
			p.Record.Spec.Launched = test.launched
			p.Launching = test.launching
			input := ApplyInput{Progress: p, Desired: manifest.Manifest{Object: job, Stored: job, Digest: "v1"}, Deleted: test.deleted, Now: now}
			require.Equal(t, test.wantFinalState, NeedsFinalState(input))
			decision := DecideApply(input)
			require.Equal(t, test.want, decision.Action)
			if test.want == ApplyFinished {
				require.Regexp(t, "^Ready/Finished", shown(decision.Next))
				require.Equal(t, ApplyFinished, DecideApply(ApplyInput{Progress: decision.Next, Desired: input.Desired}).Action, "it stays finished")
			}
			input.Live = job
			require.False(t, NeedsFinalState(input))
		})
	}
}

func TestALaunchNamesTheRevisionAndTheRecord(t *testing.T) {
	p, launched := Launch(progressOf(recordStatus{Revision: "r"}))
	require.Equal(t, "r/now", launched)
	require.True(t, p.Launching)
}

func TestAJobThatItsTTLIsRemovingStaysReady(t *testing.T) {
	p := progressOf(recordStatus{})
	running := terminating(jobOf(t, "object", ""))
	require.True(t, IsTerminating(NoteJobCompletion(p, running), running))
	complete := terminating(jobOf(t, "object", "Complete"))
	require.False(t, IsTerminating(NoteJobCompletion(p, complete), complete))
}
