package lifecycle

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
