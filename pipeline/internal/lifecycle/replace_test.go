package lifecycle

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhatADryRunMustAnswerBeforeAReplace(t *testing.T) {
	resource := schema.GroupResource{Resource: "configmaps"}
	for name, test := range map[string]struct {
		answer error
		want   bool
	}{
		"only the name is taken":              {apierrors.NewAlreadyExists(resource, "a"), true},
		"the object has gone meanwhile":       {nil, true},
		"a right or room in a quota is short": {apierrors.NewForbidden(resource, "a", errors.New("no")), false},
		"a webhook refuses dry runs":          {apierrors.NewBadRequest("does not support dry run"), false},
		"the server does not answer":          {context.DeadlineExceeded, false},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, allowsCreate(test.answer)) })
	}
}

func TestWhenAnObjectMayBeReplaced(t *testing.T) {
	refusal := invalid("spec", "field is immutable")
	for name, test := range map[string]struct {
		replace, adopted bool
		wantErr          string
	}{
		"the declaration allows it":          {replace: true},
		"it is not done unasked":             {wantErr: "terminal Invalid.*immutable.*replace: true"},
		"an adopted object is never deleted": {replace: true, adopted: true, wantErr: "terminal Invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			err := CheckReplaceAllowed(progressOf(recordStatus{Adopted: test.adopted}), Policy{Replace: test.replace}, refusal)
			requireMatch(t, test.wantErr, described(err))
		})
	}
	require.True(t, IsImmutable(refusal))
	require.False(t, IsImmutable(invalid("spec", "must be positive")))
	require.False(t, IsImmutable(errors.New("immutable")))
	require.NoError(t, CheckReplaceDryRun(progressOf(recordStatus{}), nil))
	require.Regexp(t, "counted Retrying.*is not replaced", described(CheckReplaceDryRun(progressOf(recordStatus{}), errForbidden)))
}

func TestAReplacementHasNoDeadlineUntilItsSuccessorExists(t *testing.T) {
	p, event := DeletedForReplace(progressOf(recordStatus{Phase: v1alpha1.RecordConverging, Deadline: in(time.Second)}))
	require.Equal(t, v1alpha1.EventReplaced, event.Reason)
	p = Attach(p, terminating(liveOf(byUs)), policy, now)
	require.Nil(t, p.Status.Deadline, "the old object is still there")
	p = Attach(p, liveOf(byUs), policy, now)
	require.Equal(t, in(policy.Timeout), p.Status.Deadline)
	p = Attach(p, liveOf(byUs), policy, now.Add(time.Minute))
	require.Equal(t, in(policy.Timeout), p.Status.Deadline, "it is set only once")
	require.True(t, p.Attached)
}
