package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

var (
	now    = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	policy = Policy{Timeout: 20 * time.Minute, RemovalTimeout: 10 * time.Minute, PollInterval: 5 * time.Second, ReconcileEvery: 30 * time.Second}

	things       = schema.GroupResource{Resource: "things"}
	errForbidden = apierrors.NewForbidden(things, "a", errors.New("no"))
	errNotFound  = apierrors.NewNotFound(things, "a")
	errConflict  = apierrors.NewConflict(things, "a", errors.New("no"))
	errNoReply   = errors.New("the connection was lost")
)

// The owner annotations of objects, as the Record of progressOf sees them.
const (
	byUs        = `{"v":1,"record":"team/rec","uid":"now","mark":"mark"}`
	adoptedByUs = `{"v":1,"record":"team/rec","uid":"now","mark":"mark","adopted":true}`
	byOurBackup = `{"v":1,"record":"team/rec","uid":"before","mark":"mark"}`
	byAnother   = `{"v":1,"record":"team/another","uid":"other","mark":"other"}`
)

type recordStatus = v1alpha1.RecordStatus

func objectOf(t *testing.T, text string) *Object {
	encoded, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	object := &Object{}
	require.NoError(t, object.UnmarshalJSON(encoded))
	return object
}

func invalid(path, detail string) error {
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Thing"}, "a", field.ErrorList{field.Invalid(field.NewPath(path), "x", detail)})
}

// progressOf has a Record that stores this status.
func progressOf(recorded recordStatus) Progress {
	return Loaded(Progress{}, &v1alpha1.Record{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "rec", UID: "now", Generation: 3},
		Spec: v1alpha1.RecordSpec{
			Run: "shop", ServiceAccountName: "runner", Mark: "mark", Source: "source",
			Target: v1alpha1.Target{APIVersion: "v1", Kind: "ConfigMap", Namespace: "team", Name: "a"},
		},
		Status: recorded,
	})
}

// liveOf is a ConfigMap with the UID "object", and this owner annotation unless it is "".
func liveOf(annotation string) *Object {
	live := &Object{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
	live.SetUID("object")
	if annotation != "" {
		live.SetAnnotations(map[string]string{v1alpha1.OwnerAnnotation: annotation})
	}
	return live
}

func terminating(live *Object, finalizers ...string) *Object {
	live.SetDeletionTimestamp(&metav1.Time{Time: now})
	live.SetFinalizers(finalizers)
	return live
}

func in(d time.Duration) *metav1.MicroTime { return &metav1.MicroTime{Time: now.Add(d)} }

// shown gives a status as in "Degraded/Missing: it was deleted".
func shown(p Progress) string {
	state := StateOf(p.Status)
	return fmt.Sprintf("%s/%s: %s", state.Phase, state.Reason, state.Message)
}

// described gives an error as in "terminal NotOurs: it exists", or "" for nil.
func described(err error) string {
	if err == nil {
		return ""
	}
	failure := classify(err, policy)
	class := map[retryClass]string{counted: "counted", transient: "transient", terminal: "terminal"}[failure.retry]
	return fmt.Sprintf("%s %s: %s", class, failure.reason, failure)
}

// requireMatch takes "" to mean that there must be no text.
func requireMatch(t *testing.T, pattern, text string) {
	t.Helper()
	require.Regexp(t, cmp.Or(pattern, "^$"), text)
}

func reasonOf(event *Event) string {
	if event == nil {
		return ""
	}
	return event.Reason
}
