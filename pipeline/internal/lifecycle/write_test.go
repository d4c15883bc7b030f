package lifecycle

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestWhatMustBeSavedBeforeAWrite(t *testing.T) {
	for name, test := range map[string]struct {
		stored, wanted recordStatus
		want           bool
	}{
		"a Record that says that there is no object would leak it":  {stored: recordStatus{Untouched: true}, wanted: recordStatus{Untouched: true}, want: true},
		"one that names an earlier object would disown the new one": {stored: recordStatus{UID: "earlier"}, want: true},
		"one that hides a restored object's past would delete it":   {wanted: recordStatus{UID: "object", WasReady: true}, want: true},
		"a new Record has no status, which claims nothing":          {wanted: recordStatus{Untouched: true}},
		"an update of the recorded object needs no save":            {stored: recordStatus{UID: "object"}, wanted: recordStatus{UID: "object"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := progressOf(test.stored)
			p.Status = test.wanted
			next, mustSave := BeforeWrite(p)
			require.Equal(t, test.want, mustSave)
			require.False(t, next.Status.Untouched)
			require.Equal(t, test.wanted, WriteNotSent(next, test.wanted.Untouched).Status)
		})
	}
}

func TestWhatAFailedWriteMayHaveLeft(t *testing.T) {
	for name, test := range map[string]struct {
		err                      error
		hadObject                bool
		wantUntouched, wantStale bool
	}{
		"a refused create has made nothing":             {err: errForbidden, wantUntouched: true},
		"nor has one with an unknown field":             {err: apierrors.NewInternalError(errors.New("failed to create typed patch object")), wantUntouched: true},
		"a create without a reply may have worked":      {err: errNoReply},
		"so may one that the server failed on":          {err: apierrors.NewInternalError(errNoReply)},
		"a refusal does not undo an earlier create":     {err: errForbidden, hadObject: true},
		"a name that is taken calls for a read":         {err: errConflict, wantUntouched: true, wantStale: true},
		"so does a replaced object":                     {err: invalid("metadata.uid", "field is immutable"), hadObject: true, wantStale: true},
		"an adoption that was not sent has left no one": {err: ErrStale, wantUntouched: true, wantStale: true},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := WriteFailed(progressOf(recordStatus{}), !test.hadObject, test.err)
			require.Equal(t, test.wantUntouched, p.Status.Untouched)
			require.Equal(t, test.wantStale, errors.Is(err, ErrStale))
			require.Error(t, err)
		})
	}
}

func TestAWriteThatSucceededIsRecorded(t *testing.T) {
	write := Write{Object: liveOf(byUs), Adopted: true, ManifestDigest: "manifest", Fields: "fields", AppliedFields: "v1:{}"}
	require.Equal(t, recordStatus{UID: "object", Adopted: true, Applied: "manifest", Fields: "fields", AppliedFields: "v1:{}"},
		WriteSucceeded(progressOf(recordStatus{}), write).Status)
	require.Equal(t, "7", WriteSucceeded(progressOf(recordStatus{}), Write{Object: jobOf(t, "object", "")}).Status.RunningAt)
}

func TestWhenAnEditIsPinnedToTheVersionThatWasSeen(t *testing.T) {
	claim := objectOf(t, "{apiVersion: v1, kind: PersistentVolumeClaim}")
	for name, test := range map[string]struct {
		status  recordStatus
		live    *Object
		want    bool
		wantErr string
	}{
		"our own object may have changed meanwhile":       {status: recordStatus{UID: "object"}, live: liveOf(byUs)},
		"an object to adopt may have found another owner": {live: liveOf(""), want: true},
		"a claim may have grown":                          {status: recordStatus{UID: "object"}, live: claim, want: true},
		"fields in a later format stop the edit":          {status: recordStatus{UID: "object", AppliedFields: "v2:"}, live: liveOf(byUs), wantErr: "status.appliedFields of the Record rec"},
	} {
		t.Run(name, func(t *testing.T) {
			edit, err := PlanEdit(progressOf(test.status), test.live, test.live)
			requireMatch(t, test.wantErr, described(err))
			require.Equal(t, test.want, edit.PinVersion)
		})
	}
}
