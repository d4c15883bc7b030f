package records

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

func TestWhichErrorsSayThatARecordIsGone(t *testing.T) {
	resource := v1alpha1.Records.GroupResource()
	invalidField := field.ErrorList{field.Invalid(field.NewPath("spec"), "", "no")}
	for name, test := range map[string]struct {
		err  error
		want bool
	}{
		"it is not found":                {apierrors.NewNotFound(resource, "a"), true},
		"the test of its UID has failed": {apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", resource, "", "", 0, false), true},
		"its content is refused":         {apierrors.NewInvalid(schema.GroupKind{}, "a", invalidField), false},
		"the server does not answer":     {context.DeadlineExceeded, false},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.want, IsGone(test.err)) })
	}
}
