package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhetherToCreateUpdateAdoptOrRefuse(t *testing.T) {
	object := liveOf("")
	applied := recordStatus{Phase: v1alpha1.RecordReady, UID: "object", Applied: "v1", WasReady: true}
	edited := recordStatus{Phase: v1alpha1.RecordConverging, UID: "object", Applied: "v0"}
	untouched := recordStatus{Untouched: true}
	for name, test := range map[string]struct {
		status                      recordStatus
		live                        *Object
		adopt, reportOnly, noValues bool
		want                        ApplyAction
		wantErr, wantEvent          string
	}{
		"an absent object is created":                    {status: untouched, want: ApplyCreate},
		"one that was deleted is made again":             {status: applied, want: ApplyCreate, wantEvent: v1alpha1.EventHealed},
		"but not if drift is only reported":              {status: applied, reportOnly: true, want: ApplyRefuse, wantErr: "terminal Missing.*only reported"},
		"unless its manifest has been edited":            {status: recordStatus{UID: "object", Applied: "v0", WasReady: true}, reportOnly: true, want: ApplyCreate},
		"a Secret is not made again without its values":  {status: applied, noValues: true, want: ApplyRefuse, wantErr: "terminal Missing.*stored nowhere"},
		"an object as declared is left alone":            {status: applied, live: liveOf(byUs), want: ApplyNothing},
		"an edited manifest is applied":                  {status: edited, live: liveOf(byUs), want: ApplyUpdate},
		"but not to an object that is being deleted":     {status: edited, live: terminating(liveOf(byUs)), want: ApplyNothing},
		"nor to a Secret whose values are not known":     {status: edited, live: liveOf(byUs), noValues: true, want: ApplyNothing},
		"a create whose reply was lost is found again":   {live: liveOf(byUs), want: ApplyUpdate},
		"someone else's object is refused":               {status: untouched, live: liveOf(""), want: ApplyRefuse, wantErr: "terminal NotOurs.*exists already"},
		"it is waited for if it is being deleted":        {status: untouched, live: terminating(liveOf("")), adopt: true, want: ApplyRefuse, wantErr: "transient Waiting"},
		"it is adopted if the declaration says so":       {status: untouched, live: liveOf(""), adopt: true, want: ApplyAdopt, wantEvent: v1alpha1.EventAdopted},
		"but not without the values to apply":            {status: untouched, live: liveOf(""), adopt: true, noValues: true, want: ApplyRefuse, wantErr: "NotOurs"},
		"another Record's object is never adopted":       {status: untouched, live: liveOf(byAnother), adopt: true, want: ApplyRefuse, wantErr: "belongs to the Record team/another"},
		"nor is a copy of ours that has taken its place": {status: recordStatus{UID: "earlier"}, live: liveOf(byUs), adopt: true, want: ApplyRefuse, wantErr: "replaced by someone else"},
	} {
		t.Run(name, func(t *testing.T) {
			input := ApplyInput{Progress: progressOf(test.status), Desired: manifest.Manifest{Object: object, Stored: object, Digest: "v1"}, Live: test.live, Now: now}
			input.Progress.Record.Spec.Adopt = test.adopt
			input.Progress.Record.Spec.ReportOnly = test.reportOnly
			if test.noValues {
				input.Desired.Object = nil
			}
			decision := DecideApply(input)
			require.Equal(t, test.want, decision.Action)
			requireMatch(t, test.wantErr, described(decision.Err))
			require.Equal(t, test.wantEvent, reasonOf(decision.Event))
			if !ownershipOf(input.Progress.Record, test.status.UID, test.live).isOurs() && test.want == ApplyRefuse {
				require.Equal(t, test.status, decision.Next.Status, "a refusal claims nothing")
			}
		})
	}
}

func TestWhatTheStatusLearnsFromTheLiveObject(t *testing.T) {
	desired := manifest.Manifest{Object: liveOf(""), Stored: liveOf(""), Digest: "v1"}
	converging := v1alpha1.RecordConverging
	for name, test := range map[string]struct {
		status, want recordStatus
		live         *Object
	}{
		"our object's UID is recorded":                    {status: recordStatus{Untouched: true}, live: liveOf(byUs), want: recordStatus{UID: "object"}},
		"an adoption that a crash hid is recorded":        {live: liveOf(adoptedByUs), want: recordStatus{UID: "object", Adopted: true}},
		"a restored object counts as having been ready":   {live: liveOf(byOurBackup), want: recordStatus{UID: "object", WasReady: true}},
		"the UID of an object that has gone is forgotten": {status: recordStatus{Phase: converging, UID: "object", Finished: true}, want: recordStatus{Phase: converging}},
		"an adoption outlasts the loss of the annotation": {status: recordStatus{UID: "object", Adopted: true}, live: liveOf(""), want: recordStatus{UID: "object", Adopted: true}},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, test.want, DecideApply(ApplyInput{Progress: progressOf(test.status), Desired: desired, Live: test.live}).Next.Status)
		})
	}
	t.Run("a ready object that has gone is Degraded until it is back", func(t *testing.T) {
		decision := DecideApply(ApplyInput{Progress: progressOf(recordStatus{Phase: v1alpha1.RecordReady, UID: "object"}), Desired: desired, Now: now})
		require.Equal(t, "Degraded/Missing: it was deleted and is being made again", shown(decision.Next))
	})
}

func TestAProgramThatResumesWithOtherSecretValuesIsRefused(t *testing.T) {
	secret := func(value, annotation string) *Object {
		object := liveOf(annotation)
		object.SetKind("Secret")
		object.Object["data"] = map[string]any{"key": value}
		return object
	}
	for name, test := range map[string]struct {
		live            *Object
		final, attached bool
		want            error
	}{
		"other values are a changed declaration":    {live: secret("old", byUs), final: true, want: ErrChanged},
		"the same values resume":                    {live: secret("new", byUs), final: true},
		"a change after it has attached is drift":   {live: secret("old", byUs), final: true, attached: true},
		"a YAML Run may be edited":                  {live: secret("old", byUs)},
		"a restored Secret gets the declared value": {live: secret("old", byOurBackup), final: true},
	} {
		t.Run(name, func(t *testing.T) {
			p := progressOf(recordStatus{})
			p.Attached = test.attached
			decision := DecideApply(ApplyInput{Progress: p, Policy: Policy{Final: test.final}, Desired: manifest.Manifest{Object: secret("new", "")}, Live: test.live})
			require.Equal(t, test.want, decision.Err)
		})
	}
}

func TestOnlyAFirstApplySkipsTheRead(t *testing.T) {
	p := progressOf(recordStatus{Untouched: true})
	require.False(t, NeedsRead(p))
	require.True(t, NeedsRead(progressOf(recordStatus{})), "an object may exist")
	require.True(t, NeedsRead(Progress{Record: p.Record, Status: p.Status, Retries: 1}), "the create has met something")
	p.Record.Spec.Adopt = true
	require.True(t, NeedsRead(p), "an object to adopt is expected")
}

func TestAnObjectIsSentWithItsOwner(t *testing.T) {
	desired := objectOf(t, "{apiVersion: v1, kind: ConfigMap, metadata: {labels: {app: shop}}}")
	sent := WithOwner(desired, progressOf(recordStatus{}).Record, true)
	require.Equal(t, map[string]string{"app": "shop", v1alpha1.RunLabel: "shop"}, sent.GetLabels())
	require.Equal(t, adoptedByUs, sent.GetAnnotations()[v1alpha1.OwnerAnnotation])
	require.Empty(t, desired.GetAnnotations(), "the manifest is shared, and stays as it is")
}
