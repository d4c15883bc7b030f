package lifecycle

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhenAResourceGetsANewTry(t *testing.T) {
	revision := StartRevision(progressOf(recordStatus{}), "source", "v1", policy, now).Status.Revision
	for name, test := range map[string]struct {
		phase            v1alpha1.RecordPhase
		source, manifest string
		want             bool
	}{
		"a failed resource is not tried again by a restart": {v1alpha1.RecordFailed, "source", "v1", false},
		"an edit of its declaration does that":              {v1alpha1.RecordFailed, "edited", "v1", true},
		"so does a change of a value that it reads":         {v1alpha1.RecordReady, "source", "v2", true},
		"and being declared again during its removal":       {v1alpha1.RecordRemoving, "source", "v1", true},
	} {
		t.Run(name, func(t *testing.T) {
			before := progressOf(recordStatus{Phase: test.phase, Revision: revision, UID: "object", WasReady: true, Failures: 10, Orphaned: true})
			before.Cause = errNoReply
			p := StartRevision(before, test.source, test.manifest, policy, now)
			if !test.want {
				require.Equal(t, before, p)
				return
			}
			require.NoError(t, p.Cause)
			require.Equal(t, recordStatus{
				Phase: v1alpha1.RecordConverging, Revision: p.Status.Revision, Conditions: p.Status.Conditions, Deadline: in(policy.Timeout),
				UID: "object", WasReady: true,
			}, p.Status)
		})
	}
}

func TestWhenTheTargetsNamespaceIsResolvedAgain(t *testing.T) {
	failed := progressOf(recordStatus{Untouched: true, Phase: v1alpha1.RecordFailed})
	for name, test := range map[string]struct {
		progress  Progress
		source    string
		wantFixed bool
	}{
		"it is before there is a Record":        {Progress{}, "source", false},
		"and for as long as there is no object": {progressOf(recordStatus{Untouched: true}), "source", false},
		"it is not once an object may exist":    {progressOf(recordStatus{}), "edited", true},
		"nor for a resource that stays failed":  {failed, "source", true},
		"an edit gives that one a new try":      {failed, "edited", false},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.wantFixed, IsNamespaceFixed(test.progress, test.source)) })
	}
}

func TestANewRecordHasNoObjectUnlessItReplacesOneThatHad(t *testing.T) {
	record := progressOf(recordStatus{}).Record
	require.True(t, Created(Progress{}, record).Status.Untouched)
	earlier := recordStatus{Revision: "r", UID: "object"}
	require.Equal(t, earlier, Created(Progress{Status: earlier}, record).Status)
}

func TestWhichExistingRecordIsUsedOrDeleted(t *testing.T) {
	record := progressOf(recordStatus{}).Record
	require.NoError(t, CheckReusable(record, record.Spec))
	for name, wanted := range map[string]v1alpha1.RecordSpec{
		"not one of another account": {Run: "shop", ServiceAccountName: "other"},
		"not one of another Run":     {Run: "other", ServiceAccountName: "runner"},
		"not one of another cluster": {Run: "shop", ServiceAccountName: "runner", KubeconfigSecret: "remote"},
	} {
		t.Run(name, func(t *testing.T) { require.True(t, apierrors.IsForbidden(CheckReusable(record, wanted))) })
	}
	require.True(t, IsLeftByLostCreate(record, "runner"))
	require.False(t, IsLeftByLostCreate(record, "other"))
	require.False(t, IsLeftByLostCreate(progressOf(recordStatus{Revision: "r"}).Record, "runner"), "it may have an object")
}

func TestAStatusIsSavedOnlyIfItDiffers(t *testing.T) {
	p, differs := PrepareSave(StartRevision(progressOf(recordStatus{}), "source", "v1", policy, now.Add(time.Millisecond)))
	require.True(t, differs)

	encoded, err := json.Marshal(p.Status)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &p.Record.Status))
	_, differs = PrepareSave(p)
	require.False(t, differs, "what the server has stored is equal, although it drops fractions of a second")

	p.Record.Generation++
	p, differs = PrepareSave(p)
	require.True(t, differs)
	require.Equal(t, p.Record.Generation, p.Status.Conditions[0].ObservedGeneration)
}

func TestWhatIsReportedWhenTheRecordCannotBeWritten(t *testing.T) {
	for name, test := range map[string]struct {
		err        error
		failures   int
		wantFailed bool
		wantWait   time.Duration
	}{
		"a first error is retried soon":     {errForbidden, 1, false, 50 * time.Millisecond},
		"an outage never fails a resource":  {errNoReply, 1000, false, 5 * time.Second},
		"nor does being throttled":          {apierrors.NewTooManyRequests("later", 1), 1000, false, 5 * time.Second},
		"ten refusals in a row do":          {RecordError{errForbidden}, 10, true, 30 * time.Second},
		"an invalid Record does so at once": {invalid("spec", "no"), 1, true, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			state, pause := DecideRecordFailure(test.err, test.failures)
			require.Equal(t, test.wantFailed, state.Failed())
			require.Equal(t, test.wantFailed, state.Phase != "")
			require.Equal(t, test.wantWait, pause)
		})
	}
}

func TestASaveWithoutAnAnswerMayHaveTakenEffect(t *testing.T) {
	saved, _ := PrepareSave(progressOf(recordStatus{ObservedGeneration: 3}))
	for name, test := range map[string]struct {
		progress Progress
		want     bool
	}{
		"the next save is not skipped":         {SaveFailed(saved, errNoReply), true},
		"a refusal has changed nothing":        {SaveFailed(saved, errForbidden), false},
		"but it settles no earlier doubt":      {SaveFailed(SaveFailed(saved, errNoReply), errForbidden), true},
		"any answer with the Record does that": {RecordWritten(SaveFailed(saved, errNoReply), saved.Record), false},
	} {
		t.Run(name, func(t *testing.T) {
			_, differs := PrepareSave(test.progress)
			require.Equal(t, test.want, differs)
			_, mustSave := BeforeWrite(test.progress)
			require.Equal(t, test.want, mustSave)
		})
	}
}
